"""How a CUDA fits a machine's driver."""

from functools import lru_cache
from typing import NamedTuple, Self

from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.model.machine import Card, Machine
from gpucombo_server.engine.rules.cuda import driver_range, dropped
from gpucombo_server.engine.versions import older, parts


class Driver(NamedTuple):
    """The machine's driver, and what all of its cards together need of one."""

    version: str | None
    windows: bool
    limits: Card

    @classmethod
    def of(cls, catalog: Catalog, machine: Machine) -> Self:
        return cls._of(catalog, machine.cards, machine.known_driver(catalog), machine.windows_driver)

    @classmethod
    @lru_cache(maxsize=1024)  # One answer asks five times.
    def _of(cls, catalog: Catalog, cards: tuple[Card, ...], version: str | None, windows: bool) -> Self:
        limits = Card(
            "GPUs",
            (),
            max([card.first_branch or 0 for card in cards], default=0) or None,
            max([card.listed_branch or card.first_branch or 0 for card in cards], default=0) or None,
            min([card.last_branch for card in cards if card.last_branch], default=None),
        )
        # A driver that has dropped the GPU must be replaced anyway, so it limits nothing.
        return cls(None if version and dropped(catalog, limits, version) else version, windows, limits)


class Fit(NamedTuple):
    needs: str | None = None
    """The lowest driver that will do, when the user's is too old."""
    partial: bool = False
    """The user's driver is not known to support this CUDA in full."""
    uncommon: bool = False
    """The driver is not known, and many machines have one that is too old for it."""
    order: int = 0
    """Of the CUDAs that the driver supports in full the newest comes first; of the others, the oldest."""
    lowest: str | None = None


# Every answer asks this of a dozen CUDAs, and machines share a few hundred drivers.
@lru_cache(maxsize=16384)
def fit(catalog: Catalog, driver: Driver, cuda: str, in_full_only: bool) -> Fit | None:
    """None when no driver for these GPUs can run it."""
    if not cuda[:1].isdecimal():
        return Fit(order=-_place(cuda.removeprefix("rocm")))
    if not (limits := driver_range(catalog, cuda, driver.windows)):
        return None
    (lowest, full), card = limits, driver.limits
    lowest = full if in_full_only else lowest
    needed = max(lowest, str(card.listed_branch or card.first_branch or 0), key=parts)
    if dropped(catalog, card, needed):
        return None
    if not driver.version:
        usual = max(catalog.assumed.driver, str(card.listed_branch or 0), key=parts)
        uncommon = older(usual, full if "." in cuda else lowest)
        return Fit(None, True, uncommon, _place(cuda), needed)
    runs = not older(driver.version, lowest) and parts(driver.version)[0] >= (card.first_branch or 0)
    partial = older(driver.version, full)
    return Fit(None if runs else needed, partial, False, _place(cuda) if partial else -_place(cuda), needed)


def _place(version: str) -> int:
    major, minor, *_ = (*parts(version), 0, 0)
    return major * 100 + minor

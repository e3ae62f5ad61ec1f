"""How each CUDA fits a machine's driver."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from app.core.catalog import Catalog
from app.core.rules.drivers import driver_range, dropped
from app.core.rules.machine import Card, Machine
from app.core.versions import older, parts


class DriverFit(NamedTuple):
    needs: str | None
    """The lowest driver that will do, when the user's is too old."""
    partial: bool
    """The user's driver is not known to support this CUDA in full."""
    order: int
    """Of the CUDAs that the driver supports in full the newest comes first; of the others, the oldest."""
    notes: tuple[str, ...] = ()


class DriverFits(NamedTuple):
    by_cuda: Mapping[str, DriverFit]
    possible: frozenset[str]
    """The CUDAs that some driver for these GPUs can run."""
    as_it_is: frozenset[str]
    """Those that need no other driver than the user's."""


class _Reach(NamedTuple):
    """All that matters of a driver's version. Hundreds of drivers share a few of these."""

    runs: frozenset[str]
    in_full: frozenset[str]


def driver_fits(catalog: Catalog, machine: Machine, in_full_only: bool) -> DriverFits:
    card, driver, windows = machine.driver_limits, machine.driver, machine.windows_driver
    # A driver that has dropped the GPU must be replaced anyway, so it limits nothing.
    if not driver or dropped(catalog, card, driver):
        return _fits(catalog, card, None, windows, in_full_only)
    reach = _reach(catalog, driver, windows)
    if parts(driver)[0] < (card.first_branch or 0):
        reach = _Reach(frozenset(), reach.in_full)
    elif in_full_only:
        reach = _Reach(reach.in_full, reach.in_full)
    return _fits(catalog, card, reach, windows, in_full_only)


@lru_cache(maxsize=512)
def _reach(catalog: Catalog, driver: str, windows: bool) -> _Reach:
    ranges = {cuda: driver_range(catalog, cuda, windows) or ("", "") for cuda in catalog.build_cudas}
    return _Reach(
        _shared(*(cuda for cuda, (lowest, _) in ranges.items() if not older(driver, lowest))),
        _shared(*(cuda for cuda, (_, full) in ranges.items() if not older(driver, full))),
    )


@lru_cache(maxsize=512)
def _fits(catalog: Catalog, card: Card, reach: _Reach | None, windows: bool, in_full_only: bool) -> DriverFits:
    fits = {}
    for place, cuda in enumerate(catalog.build_cudas):
        lowest, full = driver_range(catalog, cuda, windows) or ("", "")
        needed = max(full if in_full_only else lowest, str(card.listed_branch or card.first_branch or 0), key=parts)
        if dropped(catalog, card, needed):
            continue
        if reach is None:
            limit = f", up to branch {card.last_branch}, the last for this GPU" if card.last_branch else ""
            fits[cuda] = DriverFit(None, True, place, (f"It needs driver {needed} or newer{limit}.",))
        else:
            partial = cuda not in reach.in_full
            fits[cuda] = DriverFit(None if cuda in reach.runs else needed, partial, place if partial else -place)
    return DriverFits(fits, _shared(*fits), _shared(*(cuda for cuda, fit in fits.items() if not fit.needs)))


@lru_cache(maxsize=256)
def _shared(*cudas: str) -> frozenset[str]:
    """Equal sets are one object, which a cache then finds without comparing their members."""
    return frozenset(cudas)

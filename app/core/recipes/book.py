"""Ranks the builds that run on a machine, the smallest change first, and writes the best as recipes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from app.core.answer import Recipe
from app.core.catalog import Catalog
from app.core.crowd.view import BuildKey
from app.core.fingerprint import Framework, Installer
from app.core.recipes.commands import Install, commands, verify_command
from app.core.recipes.driver_fit import DriverFit, driver_fits
from app.core.recipes.notes import build_notes
from app.core.recipes.options import Option, options
from app.core.recipes.stock import Stock, Subset
from app.core.rules.machine import Machine
from app.core.versions import major_minor, older, parts

BEST = 3


class Wish(NamedTuple):
    """Everything that the choice of recipes depends on."""

    framework: Framework
    platform: str
    machine: Machine
    python: str | None
    glibc: str | None
    version: str | None
    """The installed version."""
    installed: BuildKey | None
    """The installed build, when it is a released one and nothing speaks against it."""
    confirmed: Collection[BuildKey]
    failing: Collection[BuildKey]
    cuda_below: str | None
    """The driver has refused this CUDA, and its own version is unknown or should have done."""
    without_caveats: bool
    """What a caveat warns of has already happened on this machine."""
    needs_full_driver: bool
    """Minor-version compatibility has already failed on this machine."""


class RecipeBook:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._stock = lru_cache(maxsize=64)(self._take_stock)
        self._texts = lru_cache(maxsize=2048)(self._write)

    def options(self, wish: Wish) -> Sequence[Option]:
        """Oldest first, whatever the driver and Python."""
        return self._stock(wish.framework, wish.platform, wish.machine.capabilities).options

    def recipes(self, wish: Wish) -> tuple[Recipe, ...]:
        """The best few, and the newest build that needs nothing else changed."""
        stock = self._stock(wish.framework, wish.platform, wish.machine.capabilities)
        fits = driver_fits(self._catalog, wish.machine, wish.needs_full_driver)
        installed = stock.among([wish.installed]) if wish.installed else 0
        offered = own_driver = 0
        for cuda, subset in stock.by_cuda.items():
            if (fit := fits.get(cuda)) and (not wish.cuda_below or older(cuda, wish.cuda_below)):
                offered |= subset
                own_driver |= 0 if fit.needs else subset
        offered &= ~stock.among(wish.failing) & (~stock.troublesome | installed)
        if wish.without_caveats:
            offered &= ~stock.with_caveats
        if wish.glibc:
            offered &= ~stock.beyond_glibc(wish.glibc)

        own_python = stock.by_python.get(wish.python, 0) if wish.python else offered
        preferences = [own_driver, own_python, installed, stock.among(wish.confirmed), *_least_risk(stock, wish)]
        chosen = list(islice(_ranked(stock, offered, preferences, wish.version, fits), BEST))
        if sound := offered & own_driver & own_python & ~stock.with_caveats:
            newest = next(_ranked(stock, stock.newest_release(sound), preferences, None, fits))
            chosen += [newest] * (newest not in chosen)
        return tuple([self._recipe(wish, option, fits[option.key[1]]) for option in chosen])

    def _take_stock(self, framework: Framework, platform: str, capabilities: frozenset[str]) -> Stock:
        return Stock(options(self._catalog, framework, platform, capabilities))

    def _recipe(self, wish: Wish, option: Option, fit: DriverFit) -> Recipe:
        version, cuda = option.key
        python = wish.python if wish.python in option.pythons else _other_python(option, wish.python)
        new_environment = wish.python not in (None, python)
        same_version_present = not wish.version or major_minor(wish.version) == major_minor(version)
        cudnn, forms, verify, notes = self._texts(
            Install(option.build, wish.platform, python, option.pins, new_environment, same_version_present)
        )
        return Recipe(
            framework=wish.framework,
            framework_version=version,
            cuda=cuda,
            cudnn=cudnn,
            python=python,
            needs_driver=fit.needs,
            standing="confirmed" if option.key in wish.confirmed else "catalog",
            installed=option.key == wish.installed,
            commands=forms,
            verify=verify,
            notes=fit.notes + option.caveats + notes,
        )

    def _write(self, install: Install) -> tuple[str | None, dict[Installer, str], str, tuple[str, ...]]:
        build = install.build
        return build.cudnn, commands(install), verify_command(build), tuple(build_notes(self._catalog, install))


def _least_risk(stock: Stock, wish: Wish) -> list[Subset]:
    """Each holds the one before it and the builds of the next risk."""
    doubtless, doubtful, with_caveats = (stock.by_risk.get(risk, 0) for risk in range(3))
    well_known = ~stock.thinly_known | stock.by_version.get(wish.version or "", 0)
    return [doubtless & well_known, doubtless | doubtful, doubtless | doubtful | with_caveats]


def _ranked(
    stock: Stock, pool: Subset, preferences: Sequence[Subset], version: str | None, fits: Mapping[str, DriverFit]
) -> Iterator[Option]:
    """By each preference in turn, then by nearness to the version, and within a release by the driver's support."""

    def within_release(option: Option) -> tuple[int, ...]:
        fit = fits[option.key[1]]
        return fit.partial, option.unusual, fit.order

    for place, preferred in enumerate(preferences):
        if pool & preferred and pool & ~preferred:
            yield from _ranked(stock, pool & preferred, preferences[place + 1 :], version, fits)
            pool &= ~preferred
    for release in filter(pool.__and__, stock.releases_nearest(version)):
        yield from sorted(stock.members(pool & release), key=within_release)


@lru_cache(maxsize=2048)
def _other_python(option: Option, current: str | None) -> str:
    """The nearest to the user's, or with none given the newest, that has wheels for the companions too."""
    usual = [p for p in option.pythons if not p.endswith("t") and f"torch-only-python:{p}" not in option.build.notes]
    target = parts(current)[1] if current and parts(current)[0] == 3 else 99
    return min(reversed(usual or option.pythons), key=lambda python: abs(parts(python)[1] - target))

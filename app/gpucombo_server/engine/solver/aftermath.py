"""What a repair does to the installed packages that it does not choose: which move, and which are left wanting."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpucombo_server.engine.catalog import Build, Catalog
from gpucombo_server.engine.catalog.assembly import exclude_each_other, specifiers
from gpucombo_server.engine.catalog.libraries import pinned_version
from gpucombo_server.engine.model.environment import Environment
from gpucombo_server.engine.solver.fixes import Repair


class Move(NamedTuple):
    name: str
    installed: str
    versions: str
    """What it must then meet, such as ==3.3.0 or <2."""
    required_by: Build | None
    """None where the command names it."""

    @property
    def version(self) -> str:
        """Or else its range."""
        return pinned_version(self.versions) or self.versions


def moves(environment: Environment, repair: Repair) -> list[Move]:
    """The listed packages that the installer replaces, beside those that were chosen."""
    if not environment.listed:
        return []
    named = {each.name for each in repair.fix.install}
    wishes: list[tuple[str, str, Build | None]] = [(each.name, each.versions, None) for each in repair.fix.install]
    for build in (choice.build for choice in repair.choices if choice.build.distribution in named):
        wishes += [(name, versions, build) for name, versions in _requirements_of(build).items()]
    found: dict[str, Move] = {}
    for name, versions, required_by in wishes:
        installed = environment.listed.get(name)
        if installed and name not in repair.packages and _is_outside(versions, installed):
            found.setdefault(name, Move(name, installed, versions, required_by))
    return list(found.values())


def complaints(
    catalog: Catalog, environment: Environment, repair: Repair, pins: Mapping[str, Iterable[str]]
) -> Iterator[str]:
    """What `pip check` will say that it does not say now. `pins` are the installed packages' own requirements."""
    fix = repair.fix
    if not (environment.listed or repair.limits):
        return
    after = _new_versions(environment, repair)
    gone = set(fix.remove) - {each.name for each in fix.install} - set(repair.brought_back)
    if not (after or gone):
        return
    own: dict[str, tuple[str, ...]] = {canonicalize_name(name): tuple(texts) for name, texts in pins.items()}
    staying = {name: version for name, version in environment.listed.items() if name not in {*after, *fix.remove}}
    needs = [
        (f"{name} {version}".strip(), own.get(name) or _listed_needs(catalog, environment, name))
        for name, version in staying.items()
    ]
    for package, texts in (*needs, *_overruled(repair, staying)):
        for requirement in _parsed(texts):
            name = requirement.name
            if name in gone or (name in after and exclude_each_other(str(requirement.specifier), after[name])):
                yield f"{package} requires {name}{requirement.specifier}"


def _new_versions(environment: Environment, repair: Repair) -> dict[str, str]:
    """As requirements, of the packages that change."""
    changed = {choice.build.distribution for choice in repair.choices if not choice.kept}
    after = {name: f"=={version}" for name, version in repair.packages.items() if version and name in changed}
    after |= {each.name: each.versions for each in repair.fix.install if each.name not in repair.packages}
    return after | {move.name: move.versions for move in moves(environment, repair)}


def _overruled(repair: Repair, staying: Mapping[str, str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The builds that it installs, each with those of its requirements that a cure goes against."""
    against = {each.name for each in repair.fix.install if each.against_pins}
    for build in (choice.build for choice in repair.choices if choice.build.distribution not in staying):
        stated = _requirements_of(build).items()
        yield f"{build.distribution} {build.version}", tuple(name + v for name, v in stated if name in against)


def _listed_needs(catalog: Catalog, environment: Environment, name: str) -> tuple[str, ...]:
    for item in environment.installed:
        if item.name == name and (build := item.build or next(iter(item.builds), None)) and not item.by_conda:
            return tuple(other + versions for other, versions in _requirements_of(build).items())
    return catalog.dependents.requirements(name, environment.listed[name])


@lru_cache(maxsize=4096)
def _requirements_of(build: Build) -> Mapping[str, str]:
    """Those that an installer sees."""
    return {**{name: str(versions) for name, versions in (build.declared or {}).items()}, **build.other_requires}


def _parsed(texts: Iterable[str]) -> Iterator[Requirement]:
    return filter(None, map(_requirement, texts))


# Parsing them afresh takes a fifth of a lookup of five packages.
@lru_cache(maxsize=4096)
def _requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None  # pip leaves such a requirement out of its check too.


@lru_cache(maxsize=8192)
def _is_outside(versions: str, version: str) -> bool:
    return bool(versions) and version[:1].isdecimal() and not specifiers(versions).contains(version, prereleases=True)

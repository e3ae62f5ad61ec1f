"""The builds of a package that can run on a set of GPUs, whatever the driver, the Python and the other packages."""

from dataclasses import dataclass, replace
from functools import lru_cache

from gpucombo_server.engine.catalog import Build, Catalog, Package
from gpucombo_server.engine.catalog.advisories import within
from gpucombo_server.engine.catalog.assembly import is_about
from gpucombo_server.engine.catalog.builds import Pip
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules import cuda, pairs, rocm
from gpucombo_server.engine.rules.advisories import on_these_gpus, ways_round
from gpucombo_server.engine.rules.pairs import allows
from gpucombo_server.engine.versions import parts

OLDEST_PYTHON = (3, 6)


@dataclass(frozen=True, eq=False, slots=True)
class Candidate:
    build: Build
    position: float
    """Its version's place among the package's releases, to measure how near two versions are."""
    pythons: frozenset[str]
    caveats: tuple[str, ...] = ()
    """What is known to fail on these GPUs, or must be set for them, though most code runs."""
    troublesome: bool = False
    """Its install often goes wrong, so it is named only to someone who already has it."""
    risk: int = 0
    """0, or 1 when a fact about it is in doubt, or 2 and up with caveats."""
    thinly_known: bool = False
    """Its cuDNN is unknown, or only users have seen it. That counts as a doubt unless it keeps the user's version."""
    unusual: int = 0
    """Among the builds of one version, those with every companion come first, and of those the default one."""
    companion: bool = False
    """Its framework's publisher releases it."""
    fails_in_part: bool = False
    is_patched: bool = False
    """A later release of its own series is free of one of its advisories."""


# Judging every build takes a hundred times as long as choosing among the ones that pass.
@lru_cache(maxsize=512)
def candidates(
    catalog: Catalog, package: Package, platform: str, capabilities: frozenset[str]
) -> tuple[Candidate, ...]:
    """Oldest first."""
    amd = any(capability.startswith("gfx") for capability in capabilities)
    builds = [b for b in catalog.builds_of(package) if platform in b.platforms and _for_this_maker(b, amd)]
    positions = {version: place for place, version in enumerate(dict.fromkeys(build.version for build in builds))}
    found = (candidate(catalog, build, positions[build.version], capabilities) for build in builds)
    return tuple(filter(None, found))


def candidate(catalog: Catalog, build: Build, position: float, capabilities: frozenset[str]) -> Candidate | None:
    findings = [finding for level in sorted(capabilities) for finding in _findings(catalog, build, level)]
    pythons = frozenset(python for python in build.pythons if parts(python) >= OLDEST_PYTHON)
    if not pythons or any(f.weight != "caveat" and f.rule != "needs-override" for f in findings):
        return None
    faults = [] if build.package.optional_binaries else list(on_these_gpus(catalog, build, capabilities))
    if any(advisory.effect != "fails_in_part" for advisory in faults):
        return None
    caveats = (
        *(finding.explanation for finding in findings),
        *(" ".join([f"{build} has a known fault on this GPU. {a.description}", *ways_round(a)]) for a in faults),
    )
    option = Candidate(build, position, pythons, caveats, is_patched=_is_patched(catalog, build))
    if build.package.kind == "framework":
        return _as_a_framework(catalog, option, capabilities)
    companion = build.package.name in catalog.packages[build.package.extends or build.package.name].companions
    # Nothing rules such a build out beside any framework, which does not show that it loads there.
    is_unpaired = not (build.pairing_known or build.package.optional_binaries)
    return replace(
        option, risk=build.origin == "source" or is_unpaired, companion=companion, fails_in_part=bool(faults)
    )


def _as_a_framework(catalog: Catalog, option: Candidate, capabilities: frozenset[str]) -> Candidate | None:
    build = option.build
    lacks_a_companion = any(name in build.unconfirmed for name in build.package.companions[-1:])
    on_cuda = not build.cuda.startswith("rocm")
    if not build.pip or (on_cuda and min(map(parts, capabilities)) < cuda.OLDEST_CAPABILITY):
        return None
    return replace(
        option,
        troublesome=is_hard_to_install(catalog, build),
        risk=(2 if option.caveats else 0) + _in_doubt(catalog, build, capabilities),
        thinly_known=(on_cuda and not build.cudnn) or build.only_reported,
        unusual=(2 if lacks_a_companion else 0) + (not build.is_default),
    )


def _is_patched(catalog: Catalog, build: Build) -> bool:
    faults = [a for a in catalog.advisories_by_package.get(build.package.name, ()) if a.fixed and is_about(a, build)]
    faults = [advisory for advisory in faults if advisory.effect != "limitation" and not advisory.second]
    later = (other for other in catalog.builds_of(build.package) if other.series == build.series) if faults else ()
    return any(within(advisory.fixed, other.version) for other in later for advisory in faults if advisory.fixed)


def is_hard_to_install(catalog: Catalog, build: Build) -> bool:
    return any(is_about(advisory, build) for advisory in catalog.install_faults)


def compiled_here(catalog: Catalog, package: Package, version: str | None) -> Build | None:
    """A build from the publisher's sources. `version` is the one to compile where the sources are chosen by one."""
    if not package.from_source:
        return None
    releases = [build for build in catalog.builds_of(package) if build.pip and not build.broken]
    like = next((build for build in releases if build.version == version), releases[-1] if releases else None)
    requirement = package.from_source.requirement
    if not like and "{version}" in requirement:
        return None
    pip = Pip(requirement.format(version=like and like.version), package.from_source.options)
    build = Build(
        package, like.version if like else "0", "source", None, (), tuple(catalog.pythons), package.name, pip=pip
    )
    facts = catalog.assembler.with_facts(build)
    return replace(facts, distribution=like.distribution if like else package.name)


@lru_cache(maxsize=8192)
def partners(catalog: Catalog, anchor: Build, package: Package, platform: str) -> tuple[Build, ...]:
    """The package's builds that can share an environment with it. A search asks this for each of its anchors."""
    builds = (build for build in catalog.builds_of(package) if platform in build.platforms)
    return tuple([build for build in builds if not (_obstacle(anchor, build) or _obstacle(build, anchor))])


def running_beside(catalog: Catalog, anchor: Build, package: Package, machine: Machine) -> list[Build]:
    """Its partners that run on the machine's GPUs, oldest first."""
    runs = _running(catalog, package, machine.platform, machine.capabilities)
    return [build for build in partners(catalog, anchor, package, machine.platform) if build in runs]


@lru_cache(maxsize=512)
def _running(catalog: Catalog, package: Package, platform: str, capabilities: frozenset[str]) -> frozenset[Build]:
    return frozenset(option.build for option in candidates(catalog, package, platform, capabilities))


@lru_cache(maxsize=32768)
def compatible(one: Build, other: Build) -> bool:
    return not (_obstacle(one, other) or _obstacle(other, one))


@lru_cache(maxsize=4096)
def required(catalog: Catalog, build: Build, platform: str) -> tuple[Package, ...]:
    """The packages that it requires and that a recipe must name: they have GPU code, or no installer knows of it."""
    found = []
    for name, versions in build.requires.items():
        package, undeclared = catalog.packages[name], build.declared is not None and name not in build.declared
        known = (b for b in reversed(catalog.builds_of(package)) if b.accelerator or b.broken or undeclared)
        if package.kind != "other" and any(platform in b.platforms and allows(versions, b) for b in known):
            found.append(package)
    return tuple(found)


def needs_supply(build: Build, framework: Build) -> bool:
    """It is for another CUDA than the framework, and NVIDIA's wheels can bring its libraries beside the framework's."""
    # Those of cuDNN would overwrite the framework's.
    return bool(build.package.libraries) and not build.cudnn and pairs.clash(build, framework) == "other-cuda"


def _obstacle(build: Build, other: Build) -> bool:
    if any(name == other.package.name and within(versions, other.version) for name, versions in build.avoids):
        return True
    rule = None if build.package.optional_binaries else pairs.clash(build, other)
    return bool(rule) and not needs_supply(build, other) and not (rule == "no-exact-library" and build.falls_back)


def _for_this_maker(build: Build, amd: bool) -> bool:
    return build.for_nvidia != amd or not (build.accelerator or build.sass_archs)


def _findings(catalog: Catalog, build: Build, capability: str) -> list[Finding]:
    if build.package.optional_binaries:
        return []
    if capability.startswith("gfx"):
        return list(rocm.findings(catalog, build, capability))
    if build.package.kind == "framework":
        return list(cuda.framework_findings(catalog, cuda.Code.of(build), capability))
    return list(cuda.package_findings(catalog, build, capability))


def _in_doubt(catalog: Catalog, build: Build, capabilities: frozenset[str]) -> bool:
    if not build.sass_archs or not {"sass_archs", "pythons"}.isdisjoint(build.unconfirmed):
        return True
    cudnn = catalog.cudnn(build.cudnn, build.cuda) if build.cudnn else None
    if not cudnn or "min_cc" not in cudnn.unconfirmed:
        return False
    # cuDNN's floor never falls, so the next confirmed one bounds one in doubt. Past the last confirmed one, it is the
    # oldest generation still supported that may have been dropped.
    later = (row for row in catalog.cudnns.values() if parts(row.cudnn) >= parts(cudnn.cudnn))
    floors = [parts(row.min_cc) for row in later if row.min_cc and "min_cc" not in row.unconfirmed]
    oldest_gpu = min(map(parts, capabilities))
    return oldest_gpu < min(floors) if floors else oldest_gpu[0] <= parts(cudnn.min_cc or "99")[0]

"""What a framework's release and a version of CUDA each need, for their pages."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpucombo_server.engine.browse.matrix import Column, columns_of
from gpucombo_server.engine.catalog import Advisory, Build, Catalog, Package
from gpucombo_server.engine.catalog.advisories import within
from gpucombo_server.engine.catalog.assembly import is_about
from gpucombo_server.engine.catalog.hardware import Cuda
from gpucombo_server.engine.diagnosis.facts import Facts
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.rules.advisories import importance
from gpucombo_server.engine.rules.cuda import driver_range
from gpucombo_server.engine.schemas.answer import Recipe
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.engine.versions import agree, parts


class BuildFacts(NamedTuple):
    build: Build
    gpus: tuple[Column, ...]
    """The generations of NVIDIA's that it runs on, oldest first."""
    drivers: dict[str, tuple[str, str]]
    """By system: the lowest driver that runs it, and the lowest that runs all of its CUDA."""
    recipe: Recipe | None
    """None where no wheel is known."""


def release_builds(catalog: Catalog, package: Package, version: str) -> list[Build]:
    """For the start of a version, those of its newest release. The newest CUDA comes first, and ROCm last."""
    found = [build for build in catalog.builds_of(package) if build.accelerator and agree(build.version, version)]
    found = [build for build in found if build.version == version] or found
    newest = max((build.number for build in found), default=None)
    own = [build for build in found if build.number == newest]
    return sorted(own, key=lambda build: (build.for_nvidia, parts(build.cuda.removeprefix("rocm"))), reverse=True)


def facts_of(engine: Engine, build: Build) -> BuildFacts:
    """As lookups of it answer, so that the two never disagree."""
    catalog, systems = engine.catalog, sorted({platform.partition("-")[0] for platform in build.platforms})
    if not build.for_nvidia:
        return BuildFacts(build, (), {}, _recipe(engine, build, build.sass_archs))
    columns = reversed(columns_of(catalog))
    gpus = tuple(c for c in columns if engine.analyse(_asked(engine, build, c.capability)).judgement.verdict != "fails")
    drivers = {os: limits for os in systems if (limits := driver_range(catalog, build.cuda, os == "windows"))}
    return BuildFacts(build, gpus, drivers, _recipe(engine, build, [column.capability for column in gpus]))


def advisories_of(catalog: Catalog, builds: Sequence[Build]) -> list[Advisory]:
    own = catalog.advisories_by_package.get(builds[0].package.name, ())
    return sorted((each for each in own if any(is_about(each, build) for build in builds)), key=importance)


def advisories_of_cuda(catalog: Catalog, cuda: Cuda) -> list[Advisory]:
    found = (each for each in catalog.advisories.values() if each.cuda and within(each.cuda, cuda.cuda))
    return sorted(found, key=importance)


def gpus_of_cuda(catalog: Catalog, cuda: Cuda) -> tuple[Column, ...]:
    return tuple(column for column in reversed(columns_of(catalog)) if column.capability in cuda.target_ccs)


def builds_of_cuda(catalog: Catalog, cuda: Cuda) -> dict[Package, list[Build]]:
    """One for each release of each framework, newest first."""
    found: dict[Package, dict[str, Build]] = {}
    for build in reversed(catalog.builds):
        if build.installable and build.cuda == cuda.cuda:
            own = found.setdefault(build.package, {})
            if build.version not in own or "linux-x86_64" in build.platforms:
                own[build.version] = build
    usual_first = sorted(found, key=lambda package: (package.name != catalog.assumed.package, package.name))
    return {package: list(found[package].values()) for package in usual_first}


def _asked(engine: Engine, build: Build, gpu: str) -> Facts:
    platform = "linux-x86_64" if "linux-x86_64" in build.platforms else next(iter(build.platforms), "linux-x86_64")
    os, _, arch = platform.partition("-")
    version = build.version if build.for_nvidia else f"{build.version}+{build.cuda}"
    named = {
        "framework": build.framework,
        "framework_version": version,
        "cuda": (build.for_nvidia and build.cuda) or None,
    }
    return engine.read.lookup(Lookup.model_validate({"gpu": [gpu], "os": os, "arch": arch, **named}))


def _recipe(engine: Engine, build: Build, gpus: Iterable[str]) -> Recipe | None:
    for gpu in gpus if build.installable else ():
        for recipe in engine.answer(engine.analyse(_asked(engine, build, gpu)), Crowd()).recipes:
            if (recipe.framework_version, recipe.cuda) == build.key:
                return recipe
    return None

"""The builds that an installed release may be."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier

from gpucombo_server.engine.catalog import Accelerator, Build, Catalog
from gpucombo_server.engine.model.environment import UNNAMED, Installed
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.schemas.fingerprint import Binary, Setup
from gpucombo_server.engine.versions import abi_in_tag, agree, sass_and_ptx, what_a_tag_says


def installed_framework(catalog: Catalog, setup: Setup, machine: Machine) -> Installed:
    """The one that a fingerprint's own fields describe."""
    accelerator = Accelerator("cuda", setup.cuda) if setup.cuda else None
    installed = Installed(
        catalog.frameworks.get(setup.framework or "", UNNAMED),
        setup.framework_version,
        backend=setup.backend,
        accelerator=Accelerator("rocm", setup.rocm) if setup.rocm and setup.backend != "cuda" else accelerator,
        cudnn=setup.cudnn,
        cudnn_loaded=setup.cudnn_loaded,
        compiled_archs=setup.compiled_archs,
        finds_gpu=setup.cuda_available,
        inferred=setup.inferred,
        by_conda=setup.installer == "conda",
    )
    return installed._replace(builds=framework_builds(catalog, installed, machine))


def framework_builds(catalog: Catalog, framework: Installed, machine: Machine) -> tuple[Build, ...]:
    if framework.package is UNNAMED or not framework.version or machine.jetson:
        return ()
    stated, platforms = framework.accelerator, machine.platforms
    kind = stated.kind if stated and framework.backend in (None, stated.kind) else framework.backend or "cuda"
    builds = [
        build
        for build in catalog.releases(framework.package, framework.version)
        if (own := build.accelerator) and own.kind == kind and not platforms.isdisjoint(build.platforms)
        if not stated or agree(own.version, stated.version)
    ]
    return tuple(builds)


def package_builds(
    catalog: Catalog,
    installed: Installed,
    machine: Machine,
    *,
    plain: bool,
    pins: Iterable[str] = (),
    binary: Binary | None = None,
) -> tuple[Build, ...]:
    """The catalog's, or else one made of what the installation itself tells.

    With `plain`, a version without a local part is the plain index's build.
    """
    if not installed.version:
        return ()
    release = catalog.releases(installed.package, installed.version)
    if machine.amd and any(build.alternative for build in release):
        return ()  # Only its libraries for CUDA were read.
    here = _on_this_platform(release, installed.name, machine)
    found = _by_local_part(installed, here, plain)
    if binary and not ((binary.cuda or binary.compiled_archs) and not any(build.alternative for build in found)):
        binary = None
    if found and (not binary or _is_borne_out(found[0], binary)):
        return tuple(found)
    # A wheel for Windows that is published elsewhere still requires what the one for Linux does.
    elsewhere = release if machine.os == "windows" and not (here or installed.local) else ()
    like = next(iter(found or [build for build in (*here, *elsewhere) if build.is_default]), None)
    build = _unlisted(catalog, installed, machine, like, pairing_known=bool(found))
    if binary:
        sass, ptx = sass_and_ptx(binary.compiled_archs)
        accelerator = Accelerator("cuda", binary.cuda) if binary.cuda else None
        build = replace(build, accelerator=accelerator, sass_archs=sass, ptx_archs=ptx)
        build = replace(build, accelerator=like.accelerator) if like and not accelerator else build
    build = _by_its_own_account(catalog, build, pins)
    return (catalog.assembler.with_facts(build) if release else build,)


def _on_this_platform(release: Sequence[Build], distribution: str, machine: Machine) -> list[Build]:
    platforms = machine.platforms
    here = [build for build in release if not platforms.isdisjoint(build.platforms)]
    here = [build for build in here if build.distribution == distribution] or here
    # Where the system is not known, one that was published for Linux is judged as that.
    return [build for build in here if machine.platform in build.platforms] or here


def _by_local_part(installed: Installed, builds: list[Build], plain: bool) -> list[Build]:
    if installed.local:
        return [build for build in builds if build.local.lower() == installed.local]
    if any(build.is_default for build in builds):
        return [build for build in builds if not build.local] if plain else builds
    return [] if installed.package.from_source or installed.package.published else builds


def _is_borne_out(build: Build, binary: Binary) -> bool:
    return bool(build.accelerator) and agree(binary.cuda or build.cuda, build.cuda)


def _unlisted(
    catalog: Catalog, installed: Installed, machine: Machine, like: Build | None, *, pairing_known: bool
) -> Build:
    """`like` is a published build of the same release, whose metadata it shares."""
    package = installed.package
    build = Build(
        package,
        installed.version or "0",
        "installed",
        platforms=(machine.platform,),
        pythons=tuple(catalog.pythons),
        distribution=installed.name,
        local=installed.local,
        cxx11_abi=abi_in_tag(installed.local),
        pairing_known=False,
    )
    if not like:
        return build
    shared = {name: getattr(like, name) for name in ("requires", "other_requires", "built_for", "cudnn")}
    return replace(build, **shared, pairing_known=pairing_known or package.extends in like.requires)


def _by_its_own_account(catalog: Catalog, build: Build, pins: Iterable[str]) -> Build:
    kind, version, torch = what_a_tag_says(build.local)
    stated = [*pins, f"{build.package.extends}{torch}"] if torch else pins
    try:
        requires = catalog.assembler.requirements(stated)[0]
    except InvalidSpecifier:
        requires = {}
    accelerator = Accelerator("rocm" if kind == "rocm" else "cuda", version) if version else None
    return replace(
        build,
        accelerator=build.accelerator or accelerator,
        cpu_only=kind == "cpu",
        requires={**build.requires, **requires},
        pairing_known=build.pairing_known or bool(torch),
    )

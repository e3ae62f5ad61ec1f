"""Which builds an error, or the crowd, has shown to fail, beyond what the catalog rules out."""

from collections.abc import Callable

from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Build, Catalog
from gpucombo_server.engine.diagnosis import Suspect
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.model.environment import Environment, Installed
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules.cuda import serves
from gpucombo_server.engine.solver.candidates import candidates
from gpucombo_server.engine.solver.request import Wanted
from gpucombo_server.engine.versions import parts

_NO_KERNELS = frozenset({"gpu_too_new", "gpu_too_old", "extension_arch"})


def framework_builds(catalog: Catalog, installed: Installed, code: str | None) -> Callable[[Build], bool] | None:
    """ROCm's libraries take up and drop GPUs with its major versions, whatever the framework was compiled for."""
    if not (own := installed.accelerator):
        return None

    def version(build: Build) -> tuple[int, ...]:
        return parts(build.accelerator.version) if build.accelerator and build.accelerator.kind == own.kind else ()

    if own.kind != "rocm":
        unlisted = code == "gpu_too_old" and not installed.builds
        return (lambda build: version(build) >= parts(own.version)) if unlisted else None
    major = parts(own.version)[:1]
    if code == "gpu_too_new" and any(version(build)[:1] > major for build in catalog.builds_of(installed.package)):
        return lambda build: version(build)[:1] <= major
    return (lambda build: version(build)[:1] >= major) if code == "gpu_too_old" else None


def package_builds(
    catalog: Catalog, analysis: Analysis, installed: Installed, cause: Suspect
) -> Callable[[Build], bool] | None:
    library = analysis.situation.library if analysis.situation else None
    if cause.code in _NO_KERNELS and installed.version:
        return _without_kernels(catalog, analysis.machine, installed, later=cause.code != "gpu_too_old")
    if installed.version and (own := parts(installed.version)):
        if cause.code == "no_wheel" and any(parts(b.version) >= own for b in catalog.builds_of(installed.package)):
            # pip has just found that this very release is not among those that it can install.
            is_absent = analysis.situation and "versions-listed" in analysis.situation.pointers.clues
            return lambda build: parts(build.version) <= own if is_absent else parts(build.version) < own
        if len({build.cuda for build in installed.builds if build.alternative}) > 1:
            # It holds a library for each CUDA, and chose wrongly among them. Installing it again would change nothing.
            newest = parts(catalog.builds_of(installed.package)[-1].version)
            return lambda build: parts(build.version) <= own < newest
    if library and library.cudnn:
        return lambda build: build.cudnn == library.cudnn
    if library and library.cuda and library.cuda != (analysis.environment.framework.cuda or "").partition(".")[0]:
        return lambda build: build.cuda.partition(".")[0] == library.cuda
    return None


def _without_kernels(
    catalog: Catalog, machine: Machine, installed: Installed, *, later: bool
) -> Callable[[Build], bool]:
    """Support for a GPU comes with later releases, and goes with them. PTX has failed, so machine code is preferred."""
    own = parts(installed.version or "0")

    def is_beyond(build: Build) -> bool:
        return parts(build.version) > own if later else parts(build.version) < own

    def has_machine_code(build: Build) -> bool:
        return all(any(serves(arch, level) for arch in build.sass_archs) for level in machine.capabilities)

    offered = candidates(catalog, installed.package, machine.platform, machine.capabilities)
    strict = not machine.amd and any(is_beyond(c.build) and has_machine_code(c.build) for c in offered)
    return lambda build: build.origin != "source" and not (is_beyond(build) and (not strict or has_machine_code(build)))


def by_the_crowd(wanted: Wanted, crowd: Crowd, environment: Environment) -> Wanted:
    """A release that fails for others is not tried beside another build, unless it is known to work there.

    Which other releases an error speaks against is a guess, so that never bars one that is known to work.
    """
    name, guessed = wanted.package.name, wanted.forbids
    confirmed = {key[1] for key, verdict in crowd.packages.items() if key[0] == name and verdict == "works"}
    fails = crowd.failing_package(key for key in environment.package_keys if key[0] == name)

    def forbids(build: Build) -> bool:
        if build.version == wanted.version and not fails:
            return bool(guessed and guessed(build))
        return build.version not in confirmed and (build.version == wanted.version or bool(guessed and guessed(build)))

    why = "Its probe fails for others with this build and GPU generation." if fails else wanted.why
    return wanted._replace(forbids=forbids, why=why)

"""The rules for NVIDIA's libraries: are they there for what loads them, and in the versions that it needs?"""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Advisory, Build, Catalog
from gpucombo_server.engine.catalog.assembly import is_about, specifiers
from gpucombo_server.engine.catalog.libraries import CUDNN, putting_on_the_path
from gpucombo_server.engine.model.environment import Environment, Image, Installed, Prospect
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules.cuda import cudnn_findings
from gpucombo_server.engine.versions import major_minor, older, parts


def library_versions(catalog: Catalog, environment: Environment) -> dict[str, str]:
    """By the catalog's name for each library: the one that was loaded, else the one listed, else the one pinned."""
    versions: dict[str, str] = {}
    for framework in reversed(environment.frameworks):
        if framework.build and not framework.by_conda and framework.brings_libraries is not False:
            versions |= catalog.libraries.pinned_by(framework.build)
    major = (environment.framework.cuda or "").partition(".")[0]
    for item in environment.libraries:
        name = environment.wheel_of(item.package.name, major) if major else item.name
        if name and environment.listed[name]:
            versions[item.package.name] = environment.listed[name]
    if loaded := environment.framework.cudnn_loaded:
        versions[CUDNN] = loaded
    return versions


def wheel_findings(catalog: Catalog, machine: Machine, environment: Environment, user: Installed) -> Iterator[Finding]:
    """Of the listed wheels, against what one framework needs."""
    builds = [build for build in user.builds if machine.platform in build.platforms]
    if not (builds and environment.libraries) or user.by_conda:
        return
    yield from _of_cudnn(catalog, machine, environment, user, builds)
    for library, name in ((item, name) for item in environment.libraries for name in item.distributions):
        required = {build.other_requires.get(name, "") for build in builds}
        if len(required) == 1:
            yield from _too_old(user, library, name, environment.listed[name], specifiers(required.pop()))


def _too_old(user: Installed, library: Installed, name: str, version: str, needed: SpecifierSet) -> Iterator[Finding]:
    """An older one lacks symbols that the build needs. People put in a newer one on purpose, and that mostly works."""
    lowest = next((spec.version for spec in needed if spec.operator in ("==", ">=", "~=")), None)
    if lowest and version[:1].isdecimal() and older(major_minor(version), major_minor(lowest)):
        reason = f"{user} needs {name}{needed}, and {version} is installed."
        title = f"The installed {library.package.title} is too old for this build"
        finding = Finding("other-library", "library_conflict", "rules_out", reason, True, library.package.name, title)
        yield finding._replace(weight="caveat") if user.passed else finding


def supply_findings(
    catalog: Catalog, machine: Machine, environment: Environment, installed: Installed
) -> Iterator[Finding]:
    """For what loads CUDA's libraries by name. Beside a framework that has some, the rules for pairs decide."""
    build, prospect = installed.builds[0] if installed.builds else None, environment.prospect
    if not (build and build.for_nvidia and build.cuda) or (prospect and _has_them(prospect, build)):
        return
    if installed.package.framework:
        yield from _of_its_extra(catalog, installed, build)
        return
    if not installed.package.libraries or any(item.accelerator for item in environment.frameworks):
        return
    major = build.cuda.partition(".")[0]
    if prospect:
        yield _to_be_supplied(catalog, machine, prospect, installed, build)
    elif not environment.supplies(installed.package, major):
        cudnn = f" and cuDNN {build.cudnn}" if build.cudnn else ""
        reason = (
            f"{build.package.title} loads the libraries of CUDA {major}{cudnn}, from the system or NVIDIA's wheels."
        )
        yield _missing(installed, f"{reason} Whether they are there is not known.")._replace(weight="caveat")


def _of_its_extra(catalog: Catalog, framework: Installed, build: Build) -> Iterator[Finding]:
    """The extra that brings a framework's libraries is left out, or is known not to install."""
    fault = _install_fault(catalog, build)
    if framework.brings_libraries is False:
        lack = f"Here {framework.name} {framework.version} brings no CUDA {build.cuda} or cuDNN"
        reason = f"{lack}, and the system may lack them."
    elif framework.brings_libraries and fault and not framework.from_image:
        reason = f"{framework} may not install. {fault.description}"
    else:
        return
    later = (b for b in catalog.builds_of(build.package) if b.number >= build.number and b.platforms == build.platforms)
    sound = next((b for b in later if not _install_fault(catalog, b)), None) if fault else build
    if sound and sound.pip and not sound.system_libraries:
        reason += f" `{sound.pip.requirement}` {'installs' if framework.brings_libraries else 'brings them'}."
    yield Finding("needs-libraries", "library_missing", "doubt", reason)


def _install_fault(catalog: Catalog, build: Build) -> Advisory | None:
    return next((advisory for advisory in catalog.install_faults if is_about(advisory, build)), None)


def _of_cudnn(
    catalog: Catalog, machine: Machine, environment: Environment, user: Installed, builds: list[Build]
) -> Iterator[Finding]:
    """The wheel's is the one that is loaded, whichever the build was made with."""
    majors = {(build.cuda.partition(".")[0], (build.cudnn or build.likely_cudnn or "")[:1]) for build in builds}
    cuda, needed = majors.pop()
    name = None if majors or user.cudnn_loaded else environment.wheel_of(CUDNN, cuda)
    if not name or not parts(version := environment.listed[name]):
        return
    if needed and version.partition(".")[0] != needed:
        reason = f"{user} loads cuDNN {needed}, and {name} {version} is installed."
        title = "The installed cuDNN is of another major version"
        finding = Finding("other-library", "library_conflict", "rules_out", reason, True, CUDNN, title)
        yield finding._replace(weight="caveat") if user.passed else finding
    elif major_minor(version) != major_minor(user.cudnn or "") and not user.passed:
        for card in machine.cards:
            for level in card.capabilities[:1]:
                found = cudnn_findings(catalog, str(user), version, builds[0].cuda, level, card.name)
                yield from (finding._replace(package=CUDNN) for finding in found)


def _has_them(prospect: Prospect, build: Build) -> bool:
    """From its image, or from conda."""
    image, is_framework = prospect.image, bool(build.framework)
    if image and image.supplies(build) and (image.cudnn or not is_framework):
        return True
    with_cudnn = is_framework or not build.cudnn or "cudnn" in prospect.present
    return build.cuda.partition(".")[0] in prospect.conda_cudas and with_cudnn


def _to_be_supplied(
    catalog: Catalog, machine: Machine, prospect: Prospect, installed: Installed, build: Build
) -> Finding:
    cudnn = f" with cuDNN {build.cudnn}" if build.cudnn else ""
    loads = f"{installed.name} {installed.version} loads the libraries of CUDA {parts(build.cuda)[0]}{cudnn}"
    image, path = prospect.image, putting_on_the_path(machine.os, "python")
    if installed.brings_libraries:
        finding = _missing(installed, f"{loads}, and may not find them in NVIDIA's wheels unless you {path}.")
        # Outside an image, the path is set where no project file shows it.
        return finding if image and not prospect.sets_library_path else finding._replace(weight="caveat")
    wheels = listing(f"`{wheel}`" for wheel in catalog.libraries.wheels_for(build))
    cure = f" NVIDIA's wheels hold them: add {wheels}, and {path}." if wheels else ""
    if not image or image.doubt or prospect.may_add_libraries:
        return _missing(
            installed, f"{loads}, and whether the {'image' if image else 'system'} has them is not known.{cure}"
        )
    reason = f"{loads}, which {image.reference} does not supply"
    cure = "" if _has_a_fuller_tag(image) else cure
    if prospect.may_bring_more:
        reason += f". Unless another package brings them, it cannot use the GPU.{cure}"
        return _missing(installed, reason)._replace(assumed=True)
    return _missing(installed, f"{reason}, so it cannot use the GPU.{cure}")._replace(weight="rules_out")


def _has_a_fuller_tag(image: Image) -> bool:
    """Then the fix names that."""
    return "nvidia/cuda:" in image.reference


def _missing(installed: Installed, reason: str) -> Finding:
    return Finding("needs-libraries", "library_missing", "doubt", reason, package=installed.package.name)

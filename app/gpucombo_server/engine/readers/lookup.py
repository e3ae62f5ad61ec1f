"""What a lookup asks for, and where its fields describe no one build. A person can contradict themselves."""

from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.diagnosis.facts import Facts
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules.pairs import allows
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.engine.versions import agree, build_tag, parts

_WHOSE_CUDA = "The number in nvidia-smi's header is the driver's, and nvcc's is the system's: neither is the build's."


def wanted_packages(
    catalog: Catalog, machine: Machine, require: tuple[Requirement, ...]
) -> tuple[dict[Package, SpecifierSet], tuple[str, ...]]:
    """The versions that are asked of each package, and the names that the catalog has no builds for."""
    wanted, unknown = dict[Package, SpecifierSet](), []
    for requirement in require:
        package = catalog.owners.get(canonicalize_name(requirement.name))
        if package and package.on_windows and machine.os == "windows":
            package = catalog.packages[package.on_windows]
        if package and package.kind != "library" and _is_covered(catalog, machine, package, requirement.specifier):
            wanted[package] = wanted.get(package, SpecifierSet()) & requirement.specifier
        else:
            unknown.append(requirement.name)
    return wanted, tuple(unknown)


def _is_covered(catalog: Catalog, machine: Machine, package: Package, versions: SpecifierSet) -> bool:
    """That the catalog lacks a release, or a package's ROCm builds, does not show that there are none."""
    builds = catalog.builds_of(package)
    if machine.amd and any(b.for_nvidia for b in builds) and not any(b.cuda.startswith("rocm") for b in builds):
        return False
    return catalog.can_install(package) and (not builds or any(allows(versions, build) for build in builds))


def doubts(catalog: Catalog, lookup: Lookup, facts: Facts) -> tuple[Finding, ...]:
    texts = [*_conflicts(lookup, facts), *_unbuilt_cuda(catalog, facts)]
    # Filed under a package, so that the crowd's word on the combination does not lift them.
    package = facts.environment.framework.package.name
    return tuple([Finding("no-such-build", "package_mismatch", "doubt", text, package=package) for text in texts])


def _conflicts(lookup: Lookup, facts: Facts) -> Iterator[str]:
    setup, framework = facts.setup, facts.environment.framework
    if lookup.cuda and (tag := lookup.tag_against_cuda()):
        yield f"The version says +{tag}, which conflicts with CUDA {lookup.cuda}; +{tag} is used. {_WHOSE_CUDA}"
    for name in (name for name in framework.distributions if name == framework.name or not framework.package.parts):
        listed = facts.environment.listed[name]
        cuda = build_tag(listed).get("cuda")
        other_version = parts(listed) and framework.version and not agree(listed, framework.version)
        if other_version or (cuda and setup.cuda and not agree(cuda, setup.cuda)):
            yield f"The packages list {name} {listed}, which conflicts with {framework}; the latter is used."


def _unbuilt_cuda(catalog: Catalog, facts: Facts) -> Iterator[str]:
    """With a version, the catalog's own rules say so."""
    setup, framework = facts.setup, catalog.frameworks.get(facts.setup.framework or "")
    if not setup.cuda or setup.framework_version or (facts.environment.packages and not framework):
        return
    cudas = sorted({build.cuda for build in catalog.builds if framework in (None, build.package)}, key=parts)
    if not framework:
        # JAX's build for all of CUDA 12 does not make 12.7 the CUDA of some build.
        cudas = [cuda for cuda in cudas if "." in cuda]
    if not any(agree(cuda, setup.cuda) for cuda in cudas):
        near = [cuda for cuda in cudas if parts(cuda)[0] == parts(setup.cuda)[0]] or cudas[-3:]
        name = framework.title if framework else "a framework"
        yield f"No build of {name} has CUDA {setup.cuda}; the nearest have {listing(near, 'or')}. {_WHOSE_CUDA}"

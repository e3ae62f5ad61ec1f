"""The repairs for a request, or the reason that there are none."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Advisory, Build, Catalog, Package
from gpucombo_server.engine.catalog.advisories import within
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules.images import is_of_an_ngc_image
from gpucombo_server.engine.solver.candidates import candidates
from gpucombo_server.engine.solver.choices import Choices
from gpucombo_server.engine.solver.fixes import Repair, repair_of
from gpucombo_server.engine.solver.request import Request, Wanted
from gpucombo_server.engine.solver.search import BEST, Budget, Search, Solution
from gpucombo_server.engine.versions import parts

_TOO_MANY = "There are too many packages to solve together. Ask about those that failed."
_NOT_ON_WINDOWS = (
    "No released {name} build is known to use a GPU on Windows itself. Work inside WSL 2 (`wsl --install`), which runs "
    "those for Linux."
)
_NGC = (
    "This {name} is part of NVIDIA's container, whose other packages are compiled against it, so do not replace it: "
    "take another tag of the image. A package that needs a released {name} belongs in a new virtual environment, "
    "with `PIP_CONSTRAINT` unset."
)


class Advice(NamedTuple):
    repairs: tuple[Repair, ...] = ()
    warnings: tuple[str, ...] = ()
    obstacle: str | None = None
    """What nothing can cure, and the way round it."""
    gave_up: bool = False
    """The search was cut short, so it shows nothing."""


def advise(catalog: Catalog, request: Request) -> Advice:
    if is_of_an_ngc_image(request.environment.framework) and request.wanted[0].package.framework:
        return _in_an_ngc_image(catalog, request)
    budget = Budget()
    solutions = _above_the_floors(catalog, request, budget) or _solved(catalog, request, budget)
    return _advice(catalog, request, solutions) if solutions else _despite_an_obstacle(catalog, request, budget)


def _advice(catalog: Catalog, request: Request, solutions: list[Solution], obstacle: str | None = None) -> Advice:
    repairs = [repair_of(catalog, request, solution) for solution in solutions]
    possible = tuple([repair for repair in repairs if repair.fix.install or repair.fix.remove])
    return Advice(possible, tuple(_end_of_support(catalog, request)), obstacle)


def _despite_an_obstacle(catalog: Catalog, request: Request, budget: Budget) -> Advice:
    hopeless = [wanted for wanted in request.wanted if not _can_run(catalog, request, wanted)]
    if not hopeless:
        conflict = None if budget.is_spent else _conflict(catalog, request, budget)
        return Advice(obstacle=conflict or _TOO_MANY, gave_up=not conflict)
    obstacle = " ".join(_no_release(catalog, request, wanted) for wanted in hopeless[:3])
    rest = tuple(wanted for wanted in request.wanted if wanted not in hopeless)
    if request.wanted[0] in hopeless or not any(wanted.installed or wanted.why for wanted in rest):
        return Advice(obstacle=obstacle)
    # The rest may need a repair of its own.
    gone = tuple(wanted.installed for wanted in hopeless if wanted.installed)
    request = request._replace(wanted=rest, removed=request.removed + gone)
    solutions = _solved(catalog, request, budget)
    if not solutions or all(choice.kept for choice in solutions[0].choices):
        return Advice(obstacle=obstacle)
    return _advice(catalog, request, solutions, obstacle)


def _in_an_ngc_image(catalog: Catalog, request: Request) -> Advice:
    """Its framework stays. No published wheel is built against that, so what must change is compiled."""
    main, *others = request.wanted
    changing = [wanted for wanted in others if wanted.why]
    if main.why or not changing or not all(wanted.package.from_source for wanted in changing):
        return Advice(obstacle=_NGC.format(name=main.package.title))
    compiled = [wanted._replace(kept=(), forbids=lambda build: build.origin != "source") for wanted in changing]
    request = request._replace(wanted=tuple(compiled), removed=())
    solutions = Search(catalog, request, Budget(), compile_any=True).solutions(1)
    repairs = tuple([repair_of(catalog, request, solution) for solution in solutions])
    return Advice(repairs) if repairs else Advice(obstacle=_NGC.format(name=main.package.title))


def _above_the_floors(catalog: Catalog, request: Request, budget: Budget) -> list[Solution]:
    """Those that let Transformers and its like stay as they are, unless that takes another driver or Python."""
    listed, python = request.environment.listed, request.machine.python
    floors = [a for a in request.floors if a.versions and within(a.versions, listed[a.package or ""])]
    if not floors:
        return []
    wanted = tuple(_raised(item, floors, listed) for item in request.wanted)
    solutions = _solved(catalog, request._replace(wanted=wanted), budget)
    if solutions and (python is None or python in solutions[0].pythons):
        return [] if any(choice.fit.needs for choice in solutions[0].choices) else solutions
    return []


def _raised(item: Wanted, floors: Iterable[Advisory], listed: Mapping[str, str]) -> Wanted:
    for advisory in (a for a in floors if a.second and a.second.name == item.package.name):
        needed = Requirement(advisory.cure or "").specifier
        why = f"{advisory.package} {listed[advisory.package or '']} needs {advisory.cure}."
        item = item._replace(versions=needed & (item.versions or SpecifierSet()), why=item.why or why)
    return item


def _solved(catalog: Catalog, request: Request, budget: Budget, number: int = BEST) -> list[Solution]:
    solutions = Search(catalog, request, budget).solutions(number)
    if not solutions and any(wanted.package.from_source for wanted in request.wanted):
        return Search(catalog, request, budget, compile_any=True).solutions(number)
    return solutions


def _can_run(catalog: Catalog, request: Request, wanted: Wanted) -> bool:
    return bool(Choices(catalog, request, compile_any=True).of(wanted))


def _no_release(catalog: Catalog, request: Request, wanted: Wanted) -> str:
    package, machine = wanted.package, request.machine
    if machine.amd and not package.framework:
        return f"The catalog has no ROCm build of {package.title}: see whether its publisher has one, or uninstall it."
    is_published = any(_is_for(machine, b) and b.origin != "source" for b in catalog.builds_of(package))
    if machine.os == "windows" and not (machine.amd or is_published):
        return _NOT_ON_WINDOWS.format(name=package.title) + (
            f" Otherwise: {package.instead}" if package.instead else ""
        )
    on_platform = candidates(catalog, package, machine.platform, machine.capabilities) or (
        not package.framework and any(_is_for(machine, build) for build in catalog.builds_of(package))
    )
    system = "here" if on_platform else f"on {machine.platform.replace('-', ' ').capitalize()}"
    name = f"{package.title} {wanted.versions}" if wanted.versions else package.title
    gfx = f" ({', '.join(sorted(machine.capabilities))})" if machine.amd else ""
    together = " together: use one environment for each" if len(machine.cards) > 1 else ""
    sentence = f"No released {name} build, as of {catalog.date}, is known to run {system} with the"
    instead = None if together else _instead(catalog, machine, package)
    return f"{sentence} {machine.gpu_names}{gfx}{together}. {instead or ''}".rstrip()


def _instead(catalog: Catalog, machine: Machine, package: Package) -> str | None:
    instead = catalog.notes.instead_of_rocm if machine.amd and package.framework else package.instead
    if package.instead_if_too_old and _is_older_than_every_build(catalog, machine, package):
        return package.instead_if_too_old
    for rule in catalog.notes.cpu_only:
        if (rule.framework, rule.os) == (package.framework, machine.os) and rule.since != "0":
            here = (build for build in catalog.builds_of(package) if build.accelerator and _is_for(machine, build))
            last = max((build.series for build in here), key=parts, default=rule.since)
            instead = f"No release after {last} uses a GPU on native Windows, so work inside WSL 2. {instead}"
    return instead


def _is_older_than_every_build(catalog: Catalog, machine: Machine, package: Package) -> bool:
    if machine.amd or not machine.capabilities:
        return False
    archs = {arch for build in catalog.builds_of(package) if build.cuda for arch in build.sass_archs}
    return bool(archs) and max(map(parts, machine.capabilities)) < min(map(parts, archs))


def _conflict(catalog: Catalog, request: Request, budget: Budget) -> str:
    """Names the fewest packages that cannot be had together: each is left out in turn, and stays out if it can."""
    main, needed = request.wanted[0], list(request.wanted[1:])
    for wanted in reversed(request.wanted[1:]):
        rest = [other for other in needed if other is not wanted]
        if not (_solved(catalog, request._replace(wanted=(main, *rest)), budget, 1) or budget.is_spent):
            needed = rest
    named = [main, *needed] if main.versions or len(needed) < 2 or not main.package.framework else needed
    names = listing(f"{wanted.package.title} {wanted.versions or ''}".strip() for wanted in named)
    asked = [f"{wanted.package.name}{wanted.versions}" for wanted in named if wanted.versions]
    way = f"drop the requirement {listing(asked, 'or')}" if asked else "give each an environment of its own"
    return f"No releases of {names} can share an environment on the {request.machine.gpu_names}: {way}."


def _end_of_support(catalog: Catalog, request: Request) -> Iterator[str]:
    package, machine = request.wanted[0].package, request.machine
    if package.framework and not request.assumed_gpu:
        last = candidates(catalog, package, machine.platform, machine.capabilities)[-1].build
        newest = next(b for b in reversed(catalog.builds_of(package)) if b.pip and _is_for(machine, b))
        if last.series != newest.series:
            release = f"{package.title} {last.version}"
            yield f"{release} is the last release that supports the {machine.gpu_names}; later ones have dropped it."


def _is_for(machine: Machine, build: Build) -> bool:
    return machine.platform in build.platforms and build.cuda.startswith("rocm") == machine.amd

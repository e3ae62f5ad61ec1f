"""A repair as a Recipe: its commands, its notes, and what it changes for this asker."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from gpucombo.repair.commands import command, quoted, verify_command
from gpucombo.repair.fix import Fix
from gpucombo.repair.tools import Tools
from gpucombo.wording import first_few, listing
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.catalog.assembly import is_about
from gpucombo_server.engine.catalog.libraries import is_nvidias, putting_on_the_path
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.render.pyproject_lines import pyproject_lines
from gpucombo_server.engine.schemas.answer import Change, Recipe
from gpucombo_server.engine.schemas.fingerprint import Installer, Setup
from gpucombo_server.engine.solver.aftermath import complaints, moves
from gpucombo_server.engine.solver.choices import Choice
from gpucombo_server.engine.solver.driver_fit import Driver
from gpucombo_server.engine.solver.fixes import Repair
from gpucombo_server.engine.solver.request import Request
from gpucombo_server.engine.versions import parts

_OLDEST_PYTHON_FOR_UV = (3, 8)
_MOST_COMPLAINTS = 5


def tools_of(catalog: Catalog, setup: Setup) -> Tools:
    """Some installations have a Python of their own, which a bare `pip` misses."""
    layout, on_windows = catalog.notes.layouts.get(setup.layout or ""), setup.os == "windows"
    python = layout and (layout.python_on_windows if on_windows else layout.python)
    shell = "cmd" if on_windows else "sh"
    return Tools(python, f"{python} -m pip", shell=shell) if python else Tools(shell=shell)


def where_to_run(catalog: Catalog, setup: Setup, tools: Tools) -> str | None:
    layout = catalog.notes.layouts.get(setup.layout or "")
    return layout.note if layout and tools.python != Tools().python else None


@lru_cache(maxsize=2048)
def commands_of(fix: Fix, tools: Tools) -> dict[Installer, str]:
    """Only the forms that exist for it."""
    installers: list[Installer] = ["pip"]
    if tools.python == Tools().python:
        if parts(fix.python or "3.99") >= _OLDEST_PYTHON_FOR_UV:
            installers.append("uv")
        if fix.conda:
            installers.append("conda")
    return {installer: command(fix, installer, tools) for installer in installers}


def recipe_of(catalog: Catalog, setup: Setup, request: Request, repair: Repair, tools: Tools) -> Recipe:
    """Its notes leave the tools open."""
    fix, build, commands = repair.fix, repair.choices[0].build, commands_of(repair.fix, tools)
    notes = [*_of_the_machine(catalog, request.machine, repair), *_of_the_framework(catalog, repair)]
    notes += _of_the_packages(catalog, request, repair)
    notes += _of_the_aftermath(catalog, setup, request, repair)
    notes += _assumptions(setup, request, fix)
    notes += filter(None, [where_to_run(catalog, setup, tools)])
    for installer, text in commands.items():
        if day := catalog.proofs.get((text, request.machine.platform, fix.python)):
            notes.append(f"Its {installer} command was run, and its packages were imported, on {day}. No GPU was used.")
    return Recipe(
        framework=build.framework or build.distribution,
        framework_version=build.version,
        cuda=next((choice.build.cuda for choice in repair.choices if choice.build.cuda), ""),
        cudnn=build.cudnn,
        python=fix.python or "",
        needs_driver=fix.driver,
        standing="confirmed" if _is_confirmed(request, repair.choices) else "catalog",
        installed=repair.untouched,
        commands=commands,
        verify=verify_command(fix, tools),
        notes=tuple(notes),
        packages=repair.packages,
        changes=(*_changes(repair), *_what_follows(request, repair)),
        pyproject=pyproject_lines(fix) if setup.layout == "uv-project" else None,
        fix=fix,
    )


def _assumptions(setup: Setup, request: Request, fix: Fix) -> Iterator[str]:
    assumed = []
    if request.assumed_gpu:
        assumed.append(f"a {request.machine.gpu_names}".replace("and the GPU such as the", "or the"))
    if not setup.os:
        assumed.append("Linux" if setup.arch else "Linux on x86_64")
    if not setup.python and fix.python:
        assumed.append(f"Python {fix.python}")
    if assumed:
        yield f"It assumes {listing(assumed)}."


def failing_builds(setup: Setup, request: Request) -> Iterator[str]:
    main = request.wanted[0]
    # With the build's CUDA unknown the crowd has no verdict, but it may know a build of this version to fail.
    for version, cuda in () if setup.cuda else sorted(request.crowd.builds.fails):
        if version == main.version:
            name = f"{main.package.title} {version} with CUDA {cuda}"
            yield f"By other installations' reports, {name} fails on this hardware. Check whether it is yours."


def _of_the_machine(catalog: Catalog, machine: Machine, repair: Repair) -> Iterator[str]:
    driver = Driver.of(catalog, machine)
    if not driver.version and (floors := [choice.fit.lowest for choice in repair.choices if choice.fit.lowest]):
        last = driver.limits.last_branch
        limit = f", up to branch {last}, the last for this GPU" if last else ""
        yield f"It needs driver {max(floors, key=parts)} or newer{limit}."
    yield from (caveat for choice in repair.choices for caveat in choice.candidate.caveats)
    if machine.python not in (None, repair.fix.python):
        yield f"It has no wheel for your Python: install it in a new environment with Python {repair.fix.python}."


def _of_the_framework(catalog: Catalog, repair: Repair) -> Iterator[str]:
    build = repair.choices[0].build
    if build.system_libraries:
        yield f"This wheel brings no CUDA libraries: {build.system_libraries} must be installed and on the path."
    if repair.absent:
        yield f"No matching wheel of {' or '.join(repair.absent)} is confirmed for this build, so the command has none."
    if build.framework and (not build.sass_archs or "sass_archs" in build.unconfirmed):
        yield "The list of GPUs that this build has kernels for is not confirmed."
    yield from (advisory.description for advisory in catalog.install_faults if is_about(advisory, build))


def _of_the_packages(catalog: Catalog, request: Request, repair: Repair) -> Iterator[str]:
    machine = request.machine
    if limits := [f"`{limit}`" for limit in repair.limits if not limit.startswith("nvidia-")]:
        yield f"These builds need {listing(limits)}, which their metadata does not say."
    for name in repair.left_broken:
        yield f"It removes {name}, if that is there: it came with a release that goes, and would be broken."
    for borrower in list(repair.libraries.values())[:1]:
        yield f"For {borrower.package.title} to find NVIDIA's wheels, {putting_on_the_path(machine.os)}."
    yield from _of_new_builds(catalog, machine, repair)
    yield from _of_what_stays(request, repair)


def _of_new_builds(catalog: Catalog, machine: Machine, repair: Repair) -> Iterator[str]:
    main = repair.choices[0].build
    changed = [choice.build for choice in repair.choices if not choice.kept and not choice.build.framework]
    if compiled := [build.package.title for build in changed if build.origin == "source"]:
        compilers = _compilers(catalog, machine, main.cuda)
        yield f"No wheel of {listing(compiled)} fits, so it is compiled. That takes {compilers}."
    for build in changed:
        yield from filter(None, [build.package.also_needs])
        if build.origin == "published" and build.package.name not in main.package.companions:
            yield f"The wheel of {build.package.title} is on its publisher's page, and was never fetched by gpucombo."
        if build.package.libraries and build.accelerator and not main.framework:
            supply = f"run `{{pip}} install {quoted(catalog.libraries.wheels_for(build))}`"
            loads = f"{build.package.title} loads the libraries of {build.accelerator}."
            yield f"{loads} If the system lacks them, {supply} and {putting_on_the_path(machine.os)}."


def _of_the_aftermath(catalog: Catalog, setup: Setup, request: Request, repair: Repair) -> Iterator[str]:
    fix, environment = repair.fix, request.environment
    if fix.remove_with_conda:
        yield f"pip must not overwrite conda's files, so its command first removes {listing(fix.remove_with_conda)}."
    for name, build in repair.brought_back.items():
        yield (
            f"Another package requires {name}, which writes the same files as {build.distribution}. So that goes in "
            f"last, and must go in again whenever {name} does."
        )
    if request.machine.python not in (None, fix.python):
        return  # It goes into a new environment.
    if environment.is_whole and any(each.reinstall == "with_dependencies" for each in fix.install):
        yield "It also installs these packages' dependencies again, in the newest versions that they allow."
    if found := list(dict.fromkeys(complaints(catalog, environment, repair, setup.pins))):
        yield f"Afterwards `pip check` will report that {first_few(found, _MOST_COMPLAINTS)}."


def _compilers(catalog: Catalog, machine: Machine, cuda: str) -> str:
    toolkit = (
        f"CUDA {cuda}" if cuda else f"CUDA {catalog.first_cuda_for(max(machine.capabilities, key=parts))} or later"
    )
    if machine.os == "windows":
        return f"a {toolkit} toolkit and Visual Studio's x64 Native Tools Command Prompt"
    row = catalog.host_compilers.get(cuda)
    return f"a {toolkit} toolkit and {f'GCC {row.max_gcc} or older' if row else 'a C++ compiler'}"


def _of_what_stays(request: Request, repair: Repair) -> Iterator[str]:
    if all(choice.kept for choice in repair.choices):
        return
    if stay := [c.build.package.title for c in repair.choices if c.kept and not c.build.pairing_known]:
        yield f"{listing(stay)} could not be judged, and may have to be installed again afterwards."
    chosen = {choice.build.package for choice in repair.choices}
    others = [item.package.title for item in request.environment.frameworks[1:] if item.package not in chosen]
    if others and not repair.choices[0].kept:
        yield f"It replaces NVIDIA's wheels, which {listing(others)} may use too. Run `gpucombo check` afterwards."


def _is_confirmed(request: Request, choices: Sequence[Choice]) -> bool:
    crowd, main = request.crowd, choices[0].build
    if main.framework and main.key not in crowd.builds.works:
        return False
    others = [choice.build for choice in choices if choice.build is not main or not main.framework]
    others = [build for build in others if request.environment.get(build.package)]
    base = main.key if main.framework else ("", "")
    verdicts = {crowd.packages.get((build.package.name, build.version, *base)) for build in others}
    return verdicts == {"works"} if others else bool(main.framework)


def _changes(repair: Repair) -> Iterator[Change]:
    choices = repair.choices
    changed = [choice for choice in choices if not choice.kept]
    leader = next((choice.build for choice in changed if choice.wanted.why), choices[0].build)
    # A package may have to change for the sake of one that stays.
    for_another = next((choice.wanted.why for choice in choices if choice.wanted.why), "It fits this machine.")
    for choice in changed:
        old, build = choice.wanted.installed, choice.build
        needing = (other.build for other in choices if build.package.name in other.build.requires and not old)
        yield Change(
            package=build.distribution,
            installed=old.full_version if old else None,
            version=repair.packages[build.distribution],
            why=choice.wanted.why or (for_another if build is leader else f"It goes with {next(needing, leader)}."),
        )
    for library, build in repair.libraries.items():
        yield Change(package=library, installed=None, version="", why=f"{build} loads it.")


def _what_follows(request: Request, repair: Repair) -> Iterator[Change]:
    """The listed packages that move with those. NVIDIA's wheels, of which there may be a dozen, make one entry."""
    moved = moves(request.environment, repair)
    wheels = [move for move in moved if move.required_by and is_nvidias(move.name)]
    for move in (move for move in moved if move not in wheels):
        why = f"{move.required_by} requires it." if move.required_by else "It avoids a known fault."
        yield Change(package=move.name, installed=move.installed, version=move.version, why=why)
    if wheels:
        versions = listing(f"{move.name} {move.version} in place of {move.installed}" for move in wheels)
        yield Change(package="nvidia-*", installed=None, version="", why=f"{wheels[0].required_by} brings {versions}.")

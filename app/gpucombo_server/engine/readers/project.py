"""Reads a project's files and its machines into Facts: one for each project on each kind of machine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.diagnosis import Diagnoser
from gpucombo_server.engine.diagnosis.facts import Facts
from gpucombo_server.engine.installer.forecast import Forecast, Forecaster
from gpucombo_server.engine.model.environment import UNNAMED, Environment, Installed, Prospect
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.model.project import Files, PlanError, Project, Step, tidy
from gpucombo_server.engine.readers.fleet import Group, groups_of, unread_columns
from gpucombo_server.engine.readers.project_in_paste import PastedFile
from gpucombo_server.engine.readers.projects import read_project, read_projects
from gpucombo_server.engine.resolve.completion import complete
from gpucombo_server.engine.schemas.fingerprint import Fingerprint, Gpu, Setup
from gpucombo_server.engine.schemas.plan import PlanRequest, ProjectFile

WHERE_TO_PLAN = "`gpucombo plan FILE --machines CSV` and the page /plan give each node's."


class PlannedProject(NamedTuple):
    """What a fix to the files needs, beside the Facts."""

    request: PlanRequest
    files: Files
    forecaster: Forecaster
    groups: Sequence[Group]
    """All that the project is planned for."""
    machine: Machine
    """The one of them that these Facts are about."""

    @property
    def can_be_a_command(self) -> bool:
        """Whether one install command could stand in for a change to the files."""
        forecast = self.forecaster.on(self.machine)
        return not (forecast.base or forecast.picked.failure or self.groups[1:])


def planned_projects(catalog: Catalog, diagnoser: Diagnoser, request: PlanRequest) -> list[Facts]:
    given = _by_name(request)
    files = Files({file.name: file.text for file in request.included} | given)
    projects = (
        read_projects(files, list(given), request) if given else [Project("", [Step("pip")], hardware_alone=True)]
    )
    groups = groups_of(catalog, diagnoser, request)
    doubts = list(unread_columns(request))
    forecasters = (Forecaster(catalog, project, request, doubts) for project in projects)
    return [facts for forecaster in forecasters for facts in _on_each(request, files, forecaster, groups)]


def pasted_project(catalog: Catalog, diagnoser: Diagnoser, file: PastedFile, around: Facts) -> list[Facts]:
    """For the machine that the rest of the paste tells of."""
    if not file.text.strip():
        return [_unreadable(around, f"This lists nodes, and no packages to give a verdict on. {WHERE_TO_PLAN}")]
    files, request = Files({file.name: file.text}), PlanRequest(files=(ProjectFile(name=file.name, text=""),))
    if file.fleet:
        request = request.model_copy(update={"machines": ProjectFile(name="the list of nodes", text=file.fleet)})
    try:
        project, groups = read_project(files, [file.name], request), _groups(catalog, diagnoser, around.setup, request)
    except PlanError as error:
        return [_unreadable(around, f"The paste holds a file that cannot be read: {error}.")]
    forecaster, found = Forecaster(catalog, project, request, list(unread_columns(request))), []
    layout = "uv-project" if file.name in ("pyproject.toml", "uv.lock") else None
    for facts in _on_each(request, files, forecaster, groups):
        warnings = (_read_as(file.name, forecaster.on(facts.machine)), *around.warnings)
        setup = facts.setup.model_copy(update={"layout": layout})
        found.append(replace(facts, setup=setup, errors=around.errors, warnings=warnings, pasted=True))
    return found


def _on_each(request: PlanRequest, files: Files, forecaster: Forecaster, groups: Sequence[Group]) -> list[Facts]:
    found = []
    for machine, group in {group.machine: group for group in groups}.items():
        forecast, planned = forecaster.on(machine), PlannedProject(request, files, forecaster, groups, machine)
        setup = _as_the_api_states_it(forecaster.catalog, group.stated, forecast)
        found.append(Facts(setup=setup, machine=forecast.machine, environment=forecast.environment, project=planned))
    return found


def _as_the_api_states_it(catalog: Catalog, stated: Fingerprint, forecast: Forecast) -> Setup:
    machine, framework, listed = forecast.machine, forecast.environment.framework, forecast.environment.listed
    named = {need.name for need in forecast.picked.needs}
    fields = {
        "os": machine.os,
        "arch": machine.arch,
        "python": machine.python,
        "glibc": machine.glibc,
        "installer": "pip",
        "packages": {name: version for name, version in listed.items() if name in named},
        "framework": framework.package.framework,
        "framework_version": framework.version,
        "backend": framework.backend,
        "cudnn": framework.cudnn,
        "compiled_archs": framework.compiled_archs,
    }
    if accelerator := framework.accelerator:
        fields[accelerator.kind] = accelerator.version
    return complete(catalog, stated).model_copy(update={**fields, "inferred": ()})


def _by_name(request: PlanRequest) -> dict[str, str]:
    texts: dict[str, str] = {}
    for number, file in enumerate(request.files, 1):
        name = tidy(file.name or (f"the file {number}" if number > 1 else "the file"))
        if texts.setdefault(name, file.text) != file.text:
            raise PlanError(name, None, "two files have this name")
    return texts


def _groups(catalog: Catalog, diagnoser: Diagnoser, setup: Setup, request: PlanRequest) -> list[Group]:
    stated = {name: getattr(setup, name) for name in ("driver", "python", "os", "arch")}
    if request.machines:
        return groups_of(catalog, diagnoser, request.model_copy(update=stated))
    gpus = tuple(Gpu(name=gpu.name, compute_capability=gpu.compute_capability, gfx=gpu.gfx) for gpu in setup.gpus)
    by_header = (str(branch.branch) for branch in catalog.branches if branch.max_cuda == setup.driver_cuda)
    stated["driver"] = setup.driver or next(by_header, None)
    return [Group.of(catalog, Fingerprint(gpus=gpus, glibc=setup.glibc, **stated))]


def _read_as(name: str, forecast: Forecast) -> str:
    if picks := listing(map(str, forecast.picked.offers.values())):
        return f"This was read as {name}, which installs {picks} on Python {forecast.machine.python}."
    return f"This was read as {name}."


def _unreadable(around: Facts, reason: str) -> Facts:
    prospect = Prospect(findings=(Finding("not-known", "unexplained", "doubt", reason),), fails_to_install=True)
    return replace(around, environment=Environment((Installed(UNNAMED),), prospect=prospect))

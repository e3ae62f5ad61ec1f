"""The proposal for a project file in a paste. Its steps and its recipe are one fix, in two forms."""

from collections.abc import Iterator, Sequence

from gpucombo.repair.commands import verify_command
from gpucombo.wording import first_few
from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.model.project import Files, without_passwords
from gpucombo_server.engine.plan.changes import edits
from gpucombo_server.engine.plan.judging import Judged, with_its_own_build
from gpucombo_server.engine.plan.pins import Solver
from gpucombo_server.engine.plan.repairs import Fixer, Repair
from gpucombo_server.engine.readers.fleet import Group
from gpucombo_server.engine.readers.project import WHERE_TO_PLAN
from gpucombo_server.engine.render.proposal import Proposal
from gpucombo_server.engine.render.pyproject_lines import pyproject_lines
from gpucombo_server.engine.render.recipes import commands_of, tools_of
from gpucombo_server.engine.schemas.answer import Change, Recipe
from gpucombo_server.engine.weighing import Weighed

_MOST_NODES = 20


def proposal_for_project(catalog: Catalog, analysis: Analysis, weighed: Weighed) -> Proposal:
    planned = analysis.project
    assert planned
    fixer = Fixer(planned, {planned.machine: with_its_own_build(weighed.crowd, analysis.environment)})
    own, groups = fixer.judged[planned.machine], planned.groups
    repairs = fixer.repairs() if own.faults else []
    steps = tuple(step for repair in repairs for step in _steps(planned.files, repair, groups if repairs[1:] else ()))
    warnings = []
    if alike := [group for group in groups if group.nodes and fixer.judged[group.machine].verdict == own.verdict]:
        warnings.append(f"Each node was judged by itself, and this is the verdict for {_nodes(alike)}. {WHERE_TO_PLAN}")
    if own.faults and not repairs and analysis.machine.identified:
        warnings.append(f"No change to {planned.forecaster.project.name} was found that makes it run here.")
    recipe = _recipe(catalog, analysis, own, repairs[0]) if repairs and planned.can_be_a_command else None
    return Proposal((recipe,) if recipe else (), recipe, warnings=tuple(warnings), steps_in_file=steps)


def _recipe(catalog: Catalog, analysis: Analysis, before: Judged, repair: Repair) -> Recipe | None:
    """It installs what the changed file would."""
    after = repair.served[before.stated]
    fix, tools = Solver(catalog, [after], after.picked.needs).as_picked(), tools_of(catalog, analysis.setup)
    build = next((build for item in after.forecast.environment.installed for build in item.builds), None)
    if not (build and fix.install and repair.change):
        return None
    was = {name: offer.version for name, offer in before.picked.offers.items()}
    packages = {name: offer.version for name, offer in after.picked.offers.items()}
    changes = [
        Change(package=each.name, installed=was.get(each.name), version=packages[each.name], why=before.reasons[0])
        for each in fix.install
        if packages.get(each.name, was.get(each.name)) != was.get(each.name)
    ]
    return Recipe(
        framework=build.framework or build.distribution,
        framework_version=build.version,
        cuda=build.cuda,
        cudnn=build.cudnn,
        python=fix.python or "",
        needs_driver=repair.needs_driver,
        installed=not changes,
        commands=commands_of(fix, tools),
        verify=verify_command(fix, tools),
        packages=packages,
        changes=tuple(changes),
        pyproject=pyproject_lines(fix) if analysis.setup.layout == "uv-project" else None,
        fix=fix,
    )


def _nodes(groups: Sequence[Group]) -> str:
    return first_few([node for group in groups for node in group.nodes], _MOST_NODES)


def _steps(files: Files, repair: Repair, groups: Sequence[Group]) -> Iterator[str]:
    """`groups` are given where other nodes need another fix."""
    if served := [group for group in groups if group.machine in repair.served]:
        changes = repair.change or repair.needs_driver or repair.needs_python
        yield f"For {_nodes(served)}" + (", do as follows." if changes else ", keep the file as it is.")
    if repair.needs_driver or repair.needs_python:
        yield f"Move to driver {repair.needs_driver}." if repair.needs_driver else f"Use Python {repair.needs_python}."
    if repair.change.extra:
        yield f"Install the project with its extra `{repair.change.extra}`."
    for edit in edits(files, repair.change.texts):
        old, new = _quoted(edit.old), _quoted(edit.new)
        change = f"write {new} in place of {old}" if old and new else f"add {new}" if new else f"delete {old}"
        yield without_passwords(f"In {edit.file}, {change}.")
    if repair.change.relock:
        yield "Make the lock file again."
    for need in repair.change.pins.dropped if repair.change.pins else ():
        yield f"The constraint {need} cannot be kept."


def _quoted(lines: str) -> str:
    return ", ".join(f"`{line.strip()}`" for line in lines.split("\n") if line.strip())

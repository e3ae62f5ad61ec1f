"""Holds the advice for an error to a project's own constraints and install method.

The error is still judged by what its text says is installed, which need not be what the files would install today.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from gpucombo.project_kinds import kind_of
from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.diagnosis.facts import Facts
from gpucombo_server.engine.model.project import Files, Project, markers_of
from gpucombo_server.engine.readers.lookup import wanted_packages
from gpucombo_server.engine.readers.projects import read_project
from gpucombo_server.engine.schemas.plan import PlanRequest, ProjectFile


def within_project(catalog: Catalog, facts: Facts, texts: Mapping[str, str], names: Sequence[str]) -> Facts:
    """The first of `names` that requires a GPU package counts. Raises PlanError."""
    files, doubts = Files(texts), list[str]()
    for name in names:
        project = read_project(files, [name], PlanRequest(files=(ProjectFile(name=name, text=""),)))
        doubts += [doubt for step in project.steps for doubt in step.doubts]
        if required := _gpu_requirements(catalog, facts, project):
            wanted, unknown = wanted_packages(catalog, facts.machine, required)
            kept = [str(each) for each in required if each.name not in unknown]
            left = [str(each) for each in required if each.name in unknown and each.specifier]
            if kept:
                doubts.append(f"{name} requires {listing(kept)}.")
            if left:
                doubts.append(f"The advice may not keep to {listing(left)} in {name}, whose builds are not known.")
            setup = facts.setup.model_copy(update=_install_method(facts, files, name))
            return replace(facts, setup=setup, wanted=wanted, warnings=(*facts.warnings, *doubts))
    nothing = f"No requirement of a GPU package was found in {listing(names, 'or')}, so none limits the advice."
    return replace(facts, warnings=(*facts.warnings, *doubts, nothing))


def _gpu_requirements(catalog: Catalog, facts: Facts, project: Project) -> tuple[Requirement, ...]:
    """A constraint on a package that nothing installs asks for nothing."""
    markers = markers_of(facts.machine)
    needs = [need for need in project.needs if need.name in catalog.owners and need.when.holds(markers)]
    present = {*facts.environment.listed, *(need.name for need in needs if need.role == "install")}
    overridden = {need.name for need in needs if need.role == "override"}
    held = [need for need in needs if need.name in present and (need.role == "override" or need.name not in overridden)]
    return tuple(Requirement(text) for text in dict.fromkeys(map(str, held)))


def _install_method(facts: Facts, files: Files, name: str) -> dict[str, str]:
    text = files.texts[name]
    kind = kind_of(name, text)
    if kind == "pyproject" and ("uv.lock" in files.texts or "[tool.uv" in text) and not facts.setup.layout:
        return {"installer": "uv", "layout": "uv-project"}
    return {"installer": "conda"} if kind == "conda" else {}

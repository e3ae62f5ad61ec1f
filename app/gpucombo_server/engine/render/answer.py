"""Puts the Answer together."""

from collections.abc import Sequence
from datetime import date
from typing import TypeVar

from gpucombo.repair.commands import compile_lines
from gpucombo.repair.tools import Tools
from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.diagnosis import Diagnoser
from gpucombo_server.engine.diagnosis.facts import Facts
from gpucombo_server.engine.diagnosis.table import Meaning, Table
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.render import gaps
from gpucombo_server.engine.render.advisories import MOST_SHOWN, known_fault, warnings_of
from gpucombo_server.engine.render.causes import CauseWriter
from gpucombo_server.engine.render.proposal import Proposal
from gpucombo_server.engine.render.recipes import tools_of, where_to_run
from gpucombo_server.engine.render.step_values import Remedy
from gpucombo_server.engine.render.summary import in_a_few_words, summary
from gpucombo_server.engine.schemas.answer import Answer, Cause, Recipe
from gpucombo_server.engine.solver.candidates import candidate, compiled_here
from gpucombo_server.engine.solver.installs import compile_of
from gpucombo_server.engine.versions import parts
from gpucombo_server.engine.weighing import Weighed

Told = TypeVar("Told", Cause, Recipe)
_FRESH_DAYS = 60


def answer_of(
    catalog: Catalog, diagnoser: Diagnoser, analysis: Analysis, weighed: Weighed, proposal: Proposal
) -> Answer:
    if proposal.is_impossible:
        weighed = weighed._replace(verdict="fails", basis="catalog")
    tools = tools_of(catalog, analysis.setup)
    writer = _cause_writer(catalog, diagnoser, analysis, weighed, proposal, tools) if weighed.suspects else None
    causes = _with_the_edits(writer.causes(weighed.suspects), proposal) if writer else ()
    sentence = summary(catalog, diagnoser.table, analysis, weighed, causes, proposal)
    open_texts = [*(step for cause in causes for step in cause.steps), *(n for r in proposal.recipes for n in r.notes)]
    filled = {text: tools.fill(text) for text in open_texts if "{" in text}
    return Answer(
        fingerprint=analysis.setup,
        verdict=weighed.verdict,
        basis=weighed.basis,
        summary=sentence,
        causes=tuple([_filled(cause, "steps", filled) for cause in causes]),
        reinstall=proposal.advised is not None,
        evidence=weighed.crowd.evidence,
        recipes=tuple([_filled(recipe, "notes", filled) for recipe in proposal.recipes]),
        workarounds=writer.workarounds(weighed.suspects) if writer else (),
        advisories=tuple([known_fault(finding.advisory) for finding in analysis.findings if finding.advisory]),
        unjudged=analysis.unjudged,
        missing=gaps.missing(analysis),
        warnings=(
            *_warnings(diagnoser.table, analysis, weighed, proposal, sentence, causes),
            *age_warning(catalog.date),
        ),
        templates={text: template for template, text in filled.items() if text != template},
        catalog_date=catalog.date,
    )


def general_cause(diagnoser: Diagnoser, nothing: Facts, meaning: Meaning) -> Cause:
    writer = CauseWriter(diagnoser.table, diagnoser.situation(nothing, ()), Remedy("pip", lambda _: None), Crowd())
    cause = writer.in_general(meaning)
    return cause.model_copy(update={"steps": tuple(map(Tools().fill, cause.steps))})


def _filled(holder: Told, field: str, filled: dict[str, str]) -> Told:
    texts = getattr(holder, field)
    if filled.keys().isdisjoint(texts):
        return holder
    return holder.model_copy(update={field: tuple([filled.get(text, text) for text in texts])})


def _cause_writer(
    catalog: Catalog, diagnoser: Diagnoser, analysis: Analysis, weighed: Weighed, proposal: Proposal, tools: Tools
) -> CauseWriter:
    situation = analysis.situation or diagnoser.situation(analysis, analysis.findings)
    setup, advised = analysis.setup, proposal.advised
    typed_uv = tools.python == Tools().python and "clue:uv" in situation.circumstances
    installer = "uv" if typed_uv or setup.installer == "uv" or setup.layout == "uv-project" else "pip"
    remedy = Remedy(
        installer,
        lambda package: _rebuild(catalog, analysis, advised, package, installer, tools.shell),
        change=in_a_few_words(catalog, analysis, advised) if advised else None,
        obstacle=proposal.obstacle,
        driver=advised.needs_driver if advised else None,
        where=where_to_run(catalog, setup, tools),
        in_project=bool(advised and advised.pyproject),
    )
    return CauseWriter(diagnoser.table, situation, remedy, weighed.crowd)


def _with_the_edits(causes: tuple[Cause, ...], proposal: Proposal) -> tuple[Cause, ...]:
    if not proposal.steps_in_file:
        return causes
    first, *others = causes
    if proposal.advised:
        moved = None if first.recipe_step is None else first.recipe_step + len(proposal.steps_in_file)
        return first.model_copy(update={"steps": proposal.steps_in_file + first.steps, "recipe_step": moved}), *others
    # No command can stand in for the change to the file, as when an image does not start.
    return (first.model_copy(update={"steps": proposal.steps_in_file, "recipe_step": None}),)


def _rebuild(
    catalog: Catalog, analysis: Analysis, advised: Recipe | None, package: Package, installer: str, shell: str
) -> str | None:
    """The command that compiles a package against what is installed, where that could help."""
    installed, machine = analysis.environment.get(package), analysis.machine
    version = installed.version if installed else None
    build = compiled_here(catalog, package, version)
    # Some sources refuse old GPUs, and compiling them helps no more than their wheels do.
    if not build or machine.amd or not candidate(catalog, build, 0, machine.capabilities):
        return None
    install = compile_of(build, machine.capabilities, again=True)
    offered = advised and any(each.compile and each.name == install.name for each in advised.fix.install)
    # The sources of another major version are no repair: mmcv 2 does not stand in for 1.
    other_major = install.versions and version and parts(version)[0] != parts(build.version)[0]
    if offered or other_major or not install.compile:
        return None
    text = f"`{' && '.join(compile_lines(install, install.compile, installer, shell))}`"
    return f"{text}, in Visual Studio's x64 Native Tools Command Prompt" if machine.os == "windows" else text


def _warnings(
    table: Table, analysis: Analysis, weighed: Weighed, proposal: Proposal, sentence: str, causes: Sequence[Cause]
) -> tuple[str, ...]:
    """Each once, and none that has been said."""
    said = " ".join([sentence, *[text for cause in causes for text in (cause.explanation, *cause.steps)]])
    # After an error that no package can have caused, such as lack of memory, remarks on the builds only distract.
    is_elsewhere = bool(causes) and table.causes[causes[0].code].acquits_packages and weighed.verdict != "fails"
    findings = [f for f in analysis.findings if f.weight != "caveat" or not (f.assumed or is_elsewhere)]
    findings = [f for f in findings if not (causes and f.rule == "maybe-no-cuda-in-build")]
    texts = [
        *analysis.warnings,
        *analysis.harmless,
        *gaps.doubts_of_gpus(analysis),
        None if is_elsewhere else gaps.inferred_cuda(analysis),
        # Beside an error, so do faults that it does not show.
        *warnings_of(findings, most=0 if causes else MOST_SHOWN),
        analysis.machine.other_platform,
        *weighed.overruled,
        *(() if is_elsewhere else (proposal.obstacle, *proposal.warnings)),
    ]
    return tuple({text: None for text in texts if text and text not in said})


def age_warning(dated: date) -> tuple[str, ...]:
    if (days := (date.today() - dated).days) <= _FRESH_DAYS:
        return ()
    return (
        f"The catalog is {days} days old, and knows no later release. `gpucombo update` takes a server's, "
        "and a server's operator renews that with `gpucombo-server catalog refresh`.",
    )

"""The sentence at the top of an Answer."""

from collections.abc import Sequence

from gpucombo.wording import first_few, listing
from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.diagnosis.table import Table
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.render.proposal import Proposal
from gpucombo_server.engine.rules.cuda import drivers_from
from gpucombo_server.engine.schemas.answer import Cause, Recipe
from gpucombo_server.engine.schemas.evidence import Outcomes
from gpucombo_server.engine.schemas.verdicts import Verdict
from gpucombo_server.engine.weighing import Weighed

_CROWD_SAYS = {"works": "works", "fails": "fails", "mixed": "has mixed results"}
_MOST_NAMED = 8
_PLAIN_WORDS = frozenset({"A", "An", "Another", "The", "This", "No", "Two", "Packages", "Headers"})


def summary(
    catalog: Catalog, table: Table, analysis: Analysis, weighed: Weighed, causes: Sequence[Cause], proposal: Proposal
) -> str:
    advised, obstacle = proposal.advised, proposal.obstacle
    if causes:
        sentences = [_of_cause(catalog, table, analysis, causes[0], proposal)]
        if obstacle and analysis.suspects and analysis.suspects[0].reinstall:
            sentences.append(f"{obstacle.partition('. ')[0].removesuffix('.')}.")
    else:
        sentences = [*analysis.harmless[:1], _of_the_environment(catalog, analysis, weighed, proposal)]
        in_doubt = any(finding.package and finding.weight == "doubt" for finding in analysis.findings)
        if in_doubt and proposal.recipes and (advised or not proposal.recipes[0].installed):
            sentences.append(f"To avoid this, {in_a_few_words(catalog, analysis, proposal.recipes[0])}.")
    replaced = {each.package for each in advised.changes} if causes and advised else set()
    names = [name for name in analysis.unjudged if name not in replaced]
    if names and not any("Not judged: " in sentence for sentence in sentences):
        sentences.append(f"Not judged: {first_few(names, _MOST_NAMED)}.")
    return " ".join(filter(None, sentences))


def in_a_few_words(catalog: Catalog, analysis: Analysis, recipe: Recipe) -> str:
    """Such as "keep PyTorch 2.1.0 and take its CUDA 11.8 build"."""
    setup, framework = analysis.setup, catalog.frameworks.get(recipe.framework)
    name = f"{framework.title if framework else recipe.framework} {recipe.framework_version}"
    if recipe.installed:
        limits = [each.requirement for each in recipe.fix.install if each.name not in recipe.packages]
        return f"keep {name} and install {listing(limits) if limits else 'its matching packages'}"
    accelerator = recipe.cuda.replace("rocm", "ROCm ") if recipe.cuda.startswith("rocm") else f"CUDA {recipe.cuda}"
    main = framework.name if framework else None
    others = [c for c in recipe.changes if c.package in recipe.packages and c.package != main]
    named = listing(f"{c.package} {c.version}".strip() for c in others)
    if all(change.package != main for change in recipe.changes):
        clauses = [f"keep {name} and install {named}" if framework else f"install {named}"]
    elif recipe.framework_version == setup.framework_version:
        clauses = [f"keep {name} and take its {accelerator} build", named and f"with {named}"]
    else:
        clauses = [f"install {name} with {accelerator}", named and f"and {named}"]
    if setup.python not in (None, recipe.python):
        clauses.append(f"on Python {recipe.python}")
    if recipe.needs_driver:
        clauses.append(f"with driver {drivers_from(recipe.needs_driver, analysis.machine)}")
    return ", ".join(filter(None, clauses))


def _of_the_environment(catalog: Catalog, analysis: Analysis, weighed: Weighed, proposal: Proposal) -> str:
    setup, best = analysis.setup, next(iter(proposal.recipes), None)
    if analysis.wanted and proposal.obstacle:
        return proposal.obstacle
    if analysis.wanted and proposal.advised:
        return f"To get what you asked for, {in_a_few_words(catalog, analysis, proposal.advised)}."
    if (weighed.verdict, weighed.basis) == ("works", "report"):
        return f"{analysis.environment.framework} passed the probes on this machine."
    if weighed.basis != "catalog":
        return _of_crowd(analysis, weighed.crowd, weighed.verdict)
    if setup.framework_version or setup.cuda or analysis.environment.packages or weighed.verdict != "unknown":
        return analysis.judgement.reason
    if analysis.harmless:
        return ""
    if analysis.unknown and analysis.machine.identified and not best:
        names, gpus = listing(analysis.unknown), analysis.machine.gpu_names
        return (
            f"gpucombo knows no build of {names} for the {gpus}, so it has no command: see what its publisher offers."
        )
    if best:
        return f"For the {analysis.machine.gpu_names or 'machine'}, {in_a_few_words(catalog, analysis, best)}."
    return proposal.obstacle or analysis.judgement.reason


def _of_cause(catalog: Catalog, table: Table, analysis: Analysis, cause: Cause, proposal: Proposal) -> str:
    if cause.code == "unexplained" and analysis.situation and analysis.situation.components:
        return f"{cause.title}, and its exact cause is not known: try the steps in order."
    if cause.code == "unexplained":
        return "The cause of this error is not known, so do not reinstall yet: the steps say what to try next."
    lead = cause.title
    if cause.confidence != "certain" and len(cause.advisories) == 1:
        lead = f"{lead}, which is most likely the cause"
    elif cause.confidence != "certain":
        # "The", but not "PyTorch".
        plain = cause.title.partition(" ")[0] in _PLAIN_WORDS
        lead = f"Most likely, {lead[0].lower() if plain else lead[0]}{lead[1:]}"
    if proposal.advised:
        return f"{lead}: {in_a_few_words(catalog, analysis, proposal.advised)}."
    only_the_driver = any(best.installed and best.needs_driver for best in proposal.recipes[:1])
    if cause.advisories:
        return f"{lead}."
    if table.causes[cause.code].acquits_packages or (only_the_driver and table.causes[cause.code].reinstall):
        framework = analysis.environment.framework.package
        return f"{lead}; reinstalling {framework.title if framework.framework else 'the framework'} will not help."
    return f"{lead}."


def _of_crowd(analysis: Analysis, crowd: Crowd, verdict: Verdict) -> str:
    where = "here" if crowd.basis == "crowd" else "on similar machines"
    counts: Outcomes = crowd.evidence
    subject = str(analysis.environment.framework)
    deciding = next((own for own in crowd.evidence.packages if own.verdict == verdict), None)
    if deciding and crowd.verdict != verdict:
        beside = f"beside {subject} " if analysis.setup.framework_version else ""
        subject, where, counts = f"{deciding.name} {deciding.version}", f"{beside}on this GPU generation", deciding
    return f"{subject} {_CROWD_SAYS[verdict]} {where}: {counts.in_words()}."

"""Counts others' attempts on an Answer's recipes and workarounds, ranks those, and adds the cures that it lacks."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from gpucombo.repair.fix import Fix
from gpucombo.wording import listing
from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.model.crowd import Crowd, FixKey, Tried
from gpucombo_server.engine.model.environment import UNNAMED
from gpucombo_server.engine.pooling.fitting import fitted, installed_versions
from gpucombo_server.engine.readers.reader import Reader
from gpucombo_server.engine.render.proposal import Proposal
from gpucombo_server.engine.schemas.answer import Answer, Recipe, Workaround

Candidate = TypeVar("Candidate", Recipe, Workaround)

MOST_ADDED = 3
_MOST_JUDGED = 12
"""Bounds the work that uploads can add to one answer."""
_UNTRIED = 0.5


def with_ranked_recipes(analysis: Analysis, proposal: Proposal, crowd: Crowd) -> Proposal:
    """Comes before the Answer is written, since its summary and its steps name the recipe that is advised."""
    if not crowd.attempts or analysis.project:
        return proposal

    def rank(recipe: Recipe) -> float:
        if proposal.advised and recipe.installed and not recipe.cured and recipe.fix != proposal.advised.fix:
            return 0  # What is there already is no repair, whatever else has failed.
        return _chance(recipe) if _runs_as_it_is(analysis, recipe) else min(_chance(recipe), _UNTRIED)

    recipes = sorted([_counted(recipe, crowd.attempts) for recipe in proposal.recipes], key=rank, reverse=True)
    return proposal._replace(recipes=tuple(recipes), advised=recipes[0] if proposal.advised else None)


def with_cures(catalog: Catalog, read: Reader, analysis: Analysis, crowd: Crowd, answer: Answer) -> Answer:
    """Takes the finished Answer."""
    if not crowd.attempts or analysis.project:
        return answer
    own = [_counted(workaround, crowd.attempts) for workaround in answer.workarounds]
    # A recipe that is only shown for reference would never be tried, so its cure is offered as a workaround too.
    advised = answer.recipes if answer.reinstall else ()
    offered = {FixKey.of_fix(candidate.fix) for candidate in own} | {FixKey.of_fix(recipe.fix) for recipe in advised}
    added = sorted(_pooled(catalog, read, analysis, crowd, answer, offered), key=_chance, reverse=True)[:MOST_ADDED]
    workarounds = tuple(sorted([*added, *own], key=_chance, reverse=True))
    runnable = [recipe for recipe in advised if _runs_as_it_is(analysis, recipe)]
    notes = (*_on_the_best([*runnable, *workarounds], crowd.attempts), *answer.evidence.notes)
    evidence = answer.evidence.model_copy(update={"notes": notes})
    return answer.model_copy(update={"workarounds": workarounds, "evidence": evidence})


def _chance(counts: Recipe | Workaround | Tried) -> float:
    """By Laplace's rule: one half for what nobody tried, so that one cure raises it and one failure lowers it."""
    return (counts.cured + 1) / (counts.tried + 2)


def _counted(candidate: Candidate, attempts: Mapping[FixKey, Tried]) -> Candidate:
    found = attempts.get(FixKey.of_fix(candidate.fix))
    return candidate.model_copy(update={"cured": found.cured, "tried": found.tried}) if found else candidate


def _runs_as_it_is(analysis: Analysis, recipe: Recipe) -> bool:
    return not recipe.needs_driver and analysis.machine.python in (None, recipe.python)


def _pooled(
    catalog: Catalog, read: Reader, analysis: Analysis, crowd: Crowd, answer: Answer, offered: set[FixKey]
) -> Iterator[Workaround]:
    attempts = crowd.attempts
    recipes = {FixKey.of_fix(recipe.fix): recipe.fix for recipe in answer.recipes if _runs_as_it_is(analysis, recipe)}
    cures = [key for key, counts in attempts.items() if counts.cured and _is_a_like_case(catalog, analysis, counts)]
    cures = sorted(set(cures) - offered, key=lambda key: (-_chance(attempts[key]), key))
    for key in cures[:_MOST_JUDGED]:
        if fix := recipes.get(key) or fitted(catalog, read, analysis, crowd, key):
            # A release that is installed from an address is reported without its version.
            counts = [attempts[each] for each in {key, FixKey.of_fix(fix)} if each in attempts]
            cured, tried = sum(each.cured for each in counts), sum(each.tried for each in counts)
            yield Workaround(title=_title(fix), fix=fix, cured=cured, tried=tried)


def _is_a_like_case(catalog: Catalog, analysis: Analysis, counts: Tried) -> bool:
    """Many packages give the same error. Replacing xformers is no cure for someone who does not have it."""
    culprit = catalog.packages.get(analysis.failures[0].package or "") if analysis.failures else None
    present = {*installed_versions(analysis), *(culprit.distributions if culprit else ())}
    if not counts.replaced or not present.isdisjoint(counts.replaced):
        return True
    if analysis.environment.is_whole:
        return False
    # A paste may leave it out. Still, it is another case where the error is put down to another of its kind.
    kinds = {
        package.kind
        for package in (culprit, analysis.environment.framework.package)
        if package and package is not UNNAMED
    }
    return not any(catalog.owners[name].kind in kinds for name in counts.replaced if name in catalog.owners)


def _title(fix: Fix) -> str:
    words = _in_words(fix)
    return words[0].upper() + words[1:]


def _in_words(fix: Fix) -> str:
    changes = {
        "remove": list(fix.remove),
        "install": [each.name + each.versions for each in fix.install],
        "set": [f"{name}={value}" for name, value in fix.variables.items()],
    }
    return ", then ".join(f"{verb} {listing(things)}" for verb, things in changes.items() if things)


def _on_the_best(candidates: list[Recipe | Workaround], attempts: Mapping[FixKey, Tried]) -> Iterator[str]:
    best = max((candidate for candidate in candidates if candidate.cured), key=_chance, default=None)
    if not best:
        return
    yield f"On like hardware, this cured {best.cured:,} of {best.tried:,} who tried: {_in_words(best.fix)}."
    if (counts := attempts.get(FixKey.of_fix(best.fix))) and counts.cured and not counts.cured_on_a_gpu:
        yield "None of them could test that cure on a GPU."

"""What is proposed to one asker, whether as commands or as changes to their files."""

from collections.abc import Sequence
from typing import NamedTuple

from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.diagnosis import Suspect
from gpucombo_server.engine.render.recipes import failing_builds, recipe_of, tools_of
from gpucombo_server.engine.schemas.answer import Recipe
from gpucombo_server.engine.solver.advice import Advice
from gpucombo_server.engine.solver.request import Request


class Proposal(NamedTuple):
    recipes: tuple[Recipe, ...] = ()
    advised: Recipe | None = None
    """The first of them, when running it is the advice."""
    obstacle: str | None = None
    is_impossible: bool = False
    """What is wanted cannot be had."""
    warnings: tuple[str, ...] = ()
    steps_in_file: tuple[str, ...] = ()
    """The fix for a pasted project file, in its own format."""


def proposal_of(
    catalog: Catalog, analysis: Analysis, cause: Suspect | None, request: Request, advice: Advice
) -> Proposal:
    setup, tools = analysis.setup, tools_of(catalog, analysis.setup)
    recipes = tuple([recipe_of(catalog, setup, request, repair, tools) for repair in advice.repairs])
    warnings = (*advice.warnings, *failing_builds(setup, request)) if recipes else ()
    is_impossible = bool(analysis.wanted and advice.obstacle) and not advice.gave_up
    return Proposal(recipes, _advised(analysis, cause, recipes), advice.obstacle, is_impossible, warnings)


def _advised(analysis: Analysis, cause: Suspect | None, recipes: Sequence[Recipe]) -> Recipe | None:
    if not (best := next(iter(recipes), None)):
        return None
    if cause and cause.reinstall:
        # When only the driver must change, no package does.
        return None if best.installed and best.needs_driver else best
    overwritten = any(finding.rule == "same-files" and finding.weight == "doubt" for finding in analysis.findings)
    return best if not cause and (overwritten or (analysis.wanted and not best.installed)) else None

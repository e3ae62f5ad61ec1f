"""The one pipeline: read > resolve > check > diagnose > weigh > solve > render > add what cured others.

A paste, a report, a lookup, a link and a project's files differ only in how they are read. `analyse` depends on
nothing but its input and the data files. A server then fetches the crowd's word, and `answer` does the rest.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Catalog, load_catalog
from gpucombo_server.engine.diagnosis import Diagnoser
from gpucombo_server.engine.diagnosis.facts import Facts
from gpucombo_server.engine.diagnosis.table import Meaning
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.pooling.cures import with_cures, with_ranked_recipes
from gpucombo_server.engine.readers.reader import Reader
from gpucombo_server.engine.render.answer import answer_of, general_cause
from gpucombo_server.engine.render.placeholders import check_placeholders
from gpucombo_server.engine.render.proposal import Proposal, proposal_of
from gpucombo_server.engine.rules.checks import check
from gpucombo_server.engine.rules.combinations import combinations_of
from gpucombo_server.engine.rules_version import rules_version
from gpucombo_server.engine.schemas.answer import Answer, Cause
from gpucombo_server.engine.solver.advice import advise
from gpucombo_server.engine.solver.from_analysis import request_for
from gpucombo_server.engine.weighing import Weighed, weigh

if TYPE_CHECKING:
    from gpucombo_server.engine.schemas.plan import Plan

_WORST_FIRST = ("fails", "unknown", "expected_to_work")
_BEYOND_THE_PROJECT = "No install was found within the project's requirements, so this one goes beyond them."


class Engine:
    """Safe to share between threads."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._diagnoser = Diagnoser(catalog)
        self.table = self._diagnoser.table
        check_placeholders(self.table)
        self.read = Reader(catalog, self._diagnoser)
        """Each of its methods reads one way of asking, and resolves what was stated to builds."""

    @classmethod
    def load(cls, extra: Path | None = None) -> Self:
        """`extra` is an operator's catalog folder."""
        return cls(load_catalog(extra))

    @cached_property
    def rules_version(self) -> str:
        return rules_version(self.catalog.folders)

    def validated(self) -> Self:
        """Reads now the wheels that would be read on first use, so that a damaged file raises CatalogError here."""
        for package in self.catalog.packages.values():
            self.catalog.builds_of(package)
        return self

    def analyse(self, facts: Facts) -> Analysis:
        findings, judgement, unjudged = check(self.catalog, facts.machine, facts.environment, facts.doubts)
        is_troubled = judgement.verdict == "fails" or any(error.hits for error in facts.errors)
        # A paste without a framework may be about a program that needs none, such as Ollama.
        may_need_none = facts.pasted and not facts.setup.framework
        situation = self._diagnoser.situation(facts, findings) if is_troubled or may_need_none else None
        return Analysis(
            **vars(facts),
            findings=findings,
            judgement=judgement,
            unjudged=(*unjudged, *facts.unknown),
            combinations=combinations_of(self.catalog, facts.setup, facts.environment, findings),
            situation=situation,
            suspects=self._diagnoser.suspects(situation) if situation else (),
            failures=tuple(self._diagnoser.failures(situation, facts.errors)) if situation else (),
        )

    def analyse_paste(self, raw: str | bytes) -> Analysis:
        """Where it lists several kinds of node, the analysis is of the one that fares worst."""
        analyses = map(self.analyse, self.read.paste(raw))
        return min(analyses, key=lambda analysis: _WORST_FIRST.index(analysis.judgement.verdict))

    def answer(self, analysis: Analysis, crowd: Crowd) -> Answer:
        weighed = weigh(analysis, crowd)
        proposal = with_ranked_recipes(analysis, self._solve(analysis, weighed), weighed.crowd)
        answer = answer_of(self.catalog, self._diagnoser, analysis, weighed, proposal)
        return with_cures(self.catalog, self.read, analysis, weighed.crowd, answer)

    def in_general(self, meaning: Meaning) -> Cause:
        """What an error's meaning says where nothing is known of the machine."""
        return general_cause(self._diagnoser, self.read.text(""), meaning)

    def plan(self, analyses: Mapping[Facts, Crowd]) -> "Plan":
        """The answer for all that `read.plan` gave, each with the crowd's word on it. Its fixes are edits to files."""
        from gpucombo_server.engine.plan.planner import plan  # Its parsers would slow the start of every command.

        return plan(self.catalog, analyses)

    def _solve(self, analysis: Analysis, weighed: Weighed) -> Proposal:
        if analysis.project and (weighed.verdict == "fails" or not analysis.project.can_be_a_command):
            from gpucombo_server.engine.plan.pasted import proposal_for_project

            return proposal_for_project(self.catalog, analysis, weighed)
        proposal = self._propose(analysis, weighed)
        if analysis.wanted and (analysis.errors or analysis.probes) and not proposal.recipes:
            # What is wanted beside an error is a project's constraints, and a cure beyond them is better than none.
            beyond = self._propose(replace(analysis, wanted={}), weighed)
            if beyond.recipes:
                return beyond._replace(warnings=(_BEYOND_THE_PROJECT, *beyond.warnings))
        return proposal

    def _propose(self, analysis: Analysis, weighed: Weighed) -> Proposal:
        request = request_for(self.catalog, analysis, weighed.crowd, weighed.cause, weighed.combination_fails)
        if not request:
            return Proposal()
        return proposal_of(self.catalog, analysis, weighed.cause, request, advise(self.catalog, request))

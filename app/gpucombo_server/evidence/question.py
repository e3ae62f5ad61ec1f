"""The crowd's word on one machine: exact evidence first, then that of similar machines."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, Self

from gpucombo.wording import counted
from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.model.combination import Combination
from gpucombo_server.engine.model.crowd import Builds, Crowd, CrowdVerdict, FixKey, PackageKey, Tried, overruled
from gpucombo_server.evidence import scopes
from gpucombo_server.evidence.ballots import Release
from gpucombo_server.evidence.evidence import evidence_of, nonvoting_reports, outcomes, with_releases
from gpucombo_server.evidence.report_ballots import releases_of
from gpucombo_server.evidence.tally import Tally

_WORST_FIRST = ("fails", "mixed", None, "works")


class Figures(NamedTuple):
    """What the crowd's word is formed from. Only recipes need more than the tallies."""

    tallies: Mapping[str, Tally]
    builds: Mapping[str, Builds] = {}
    """By category, as are the releases."""
    releases: Mapping[str, Mapping[PackageKey, CrowdVerdict]] = {}
    attempts: Mapping[str, Mapping[FixKey, Tried]] = {}


class Question:
    """Names the tallies and categories that an answer needs, and forms the crowd's word from them."""

    def __init__(
        self,
        machines: Sequence[Combination],
        installed: Collection[Release] = (),
        packages: Collection[str] = (),
        signature: str | None = None,
        reported: bool = False,
    ) -> None:
        """`machines` has one for each GPU model, and `packages` are those that a recipe may name.

        `signature` is the asker's error; `reported`, that it is counted.
        """
        self._models = [_Model(machine, installed, packages) for machine in machines]
        self._signature = signature
        self._reported = reported
        self.scopes = [scope for model in self._models for scope in model.scopes]
        self.scopes += [scopes.error_scope(signature)] if signature else []
        self.builds = [category for model in self._models for category in model.builds]
        self.releases = [category for model in self._models for category in model.releases]
        self.attempts = [scopes.attempts_category(signature, machine) for machine in machines] if signature else []

    @classmethod
    def of(cls, analysis: Analysis, *, reported: bool = False) -> Self:
        installed = releases_of(analysis.environment)
        culprits = [failure.package for failure in analysis.failures if failure.package]
        wanted = [package.name for package in analysis.wanted if not package.framework]
        signature = analysis.failures[0].signature if analysis.failures else None
        machines = list(dict.fromkeys(analysis.combinations))
        return cls(machines, installed.values(), {*installed, *culprits, *wanted}, signature, reported)

    def crowd(self, figures: Figures) -> Crowd:
        """A machine with several GPU models is as good as the worst of them."""
        worst, *others = opinions = [model.opinion(figures) for model in self._models]
        if others:
            worst = min(opinions, key=_badness)._replace(
                builds=reduce(Builds.worst_with, [crowd.builds for crowd in opinions]),
                packages=_worst_of([crowd.packages for crowd in opinions]),
            )
        if self._signature:
            others_with_error = self._others_with_error(self._signature, figures.tallies)
            return worst._replace(others_with_error=others_with_error, attempts=self._attempts(figures))
        return worst

    def _attempts(self, figures: Figures) -> dict[FixKey, Tried]:
        """With several GPU models, the figures of the one on which a fix was tried most. A sum could count twice."""
        found = [item for category in self.attempts for item in figures.attempts.get(category, {}).items()]
        return dict(sorted(found, key=lambda item: item[1].tried))

    def _others_with_error(self, signature: str, tallies: Mapping[str, Tally]) -> str | None:
        error = tallies[scopes.error_scope(signature)]
        anywhere = error.count("installations")
        sentences = []
        if anywhere > self._reported:
            here = max([model.exact(tallies).family("error").get(signature, 0) for model in self._models])
            share = f"{here:,} of them" if here else "none"
            sentences.append(f"{counted(anywhere)} reported this error, {share} on this combination.")
        if apart := nonvoting_reports(error):
            sentences.append(f"The same error is in {apart}.")
        return " ".join(sentences) or None


class _Model:
    """One of the machine's GPU models, and where the evidence on it is kept."""

    def __init__(self, machine: Combination, installed: Collection[Release], packages: Collection[str]) -> None:
        self._machine, level = machine, machine.compute_capability
        self._exact_scopes = [scopes.combination_scope(machine.key)]
        if not machine.os:
            self._exact_scopes.append(scopes.combination_scope(machine._replace(os="linux").key))
        self._similar_scope = scopes.similar_scope(machine, machine.driver_branch or scopes.ANY_BRANCH)
        self._installed = {own: scopes.release_scope(machine, own) for own in installed if own.version and level}
        self.scopes = [*self._exact_scopes, self._similar_scope, *self._installed.values()]
        self.builds = [
            scopes.builds_category(level, branch, machine.framework or "pytorch", machine.os)
            for branch in (scopes.ANY_BRANCH, machine.driver_branch)
            if branch
        ]
        """The closer one last."""
        self.releases = [scopes.releases_category(level, package, machine.os) for package in packages if level]

    def exact(self, tallies: Mapping[str, Tally]) -> Tally:
        stated, on_linux = tallies[self._exact_scopes[0]], tallies[self._exact_scopes[-1]]
        return on_linux if on_linux.count("installations") > stated.count("installations") else stated

    def opinion(self, figures: Figures) -> Crowd:
        builds = reduce(overruled, [figures.builds.get(category, Builds()) for category in self.builds])
        crowd = self._of_the_combination(figures.tallies, builds)
        packages: dict[PackageKey, CrowdVerdict] = {}
        for category in self.releases:
            packages |= figures.releases.get(category, {})
        heard = {own: tally for own, scope in self._installed.items() if (tally := figures.tallies[scope]).counts}
        packages |= {(*own, *self._machine.build): verdict for own, t in heard.items() if (verdict := t.verdict)}
        if not (packages or heard):
            return crowd
        return crowd._replace(packages=packages, evidence=with_releases(crowd.evidence, self._machine, heard))

    def _of_the_combination(self, tallies: Mapping[str, Tally], builds: Builds) -> Crowd:
        if not (machine := self._machine).specific:
            return Crowd(builds=builds)

        exact, similar, installed = self.exact(tallies), tallies[self._similar_scope], machine.build
        if exact.count("passed") and exact.parts.rule:
            # No votes overturn the catalog. They flag its rule for review.
            return Crowd(None, "crowd", evidence_of(exact), builds)
        if verdict := exact.verdict:
            return Crowd(verdict, "crowd", evidence_of(exact), builds.corrected(installed, verdict))
        driver = f", driver branch {machine.driver_branch}" if machine.driver_branch else ""
        elsewhere = f"On similar machines (compute capability {machine.compute_capability}{driver} and this build)"
        # Similar machines speak only where this combination's own few votes do not say otherwise.
        if (verdict := similar.verdict) and not _contradicts(exact, verdict):
            here = f"On this exact combination, {outcomes(exact) or 'no installation has reported yet'}."
            return Crowd(verdict, "similar", evidence_of(similar, elsewhere, [here], own=exact), builds)
        there = outcomes(similar)
        notes = [f"{elsewhere}, {there}."] if there and there != outcomes(exact) else []
        verdict = builds.verdict(installed)
        if verdict and _contradicts(exact, verdict):
            builds = builds.corrected(installed, None)
        elif verdict == "fails":
            # Nothing speaks against it on this driver, so it stays the first recipe.
            builds = builds.corrected(installed, None)
            notes.append("With other drivers this build fails on this hardware.")
        return Crowd(None, "crowd", evidence_of(exact, more_notes=notes), builds)


def attempts_in(tallies: Iterable[Tally]) -> dict[FixKey, Tried]:
    found = {}
    for tally in tallies:
        counts = map(tally.count, ("passed", "installations", "passed_on_a_gpu"))
        [fix] = tally.family("fix")
        found[FixKey.unpack(fix)] = Tried._make([*counts, frozenset(tally.family("replaced"))])
    return found


def _contradicts(exact: Tally, verdict: CrowdVerdict) -> bool:
    return bool(exact.count("troubled" if verdict == "works" else "passed"))


def _badness(crowd: Crowd) -> tuple[int, bool]:
    verdicts = [crowd.verdict, *[own.verdict for own in crowd.evidence.packages if own.verdict]]
    return min(map(_WORST_FIRST.index, verdicts)), not crowd.evidence.notes


def _worst_of(verdicts: Sequence[Mapping[PackageKey, CrowdVerdict]]) -> dict[PackageKey, CrowdVerdict]:
    worst = {key: min([each.get(key) for each in verdicts], key=_WORST_FIRST.index) for own in verdicts for key in own}
    return {key: verdict for key, verdict in worst.items() if verdict}

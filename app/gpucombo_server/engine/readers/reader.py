"""Reads each way of asking into Facts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING

from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.diagnosis import Diagnoser
from gpucombo_server.engine.diagnosis.facts import Error, Facts
from gpucombo_server.engine.model.environment import Environment
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.readers import lookup as lookups
from gpucombo_server.engine.readers.additions import Told, followed_by, in_order_of_time
from gpucombo_server.engine.readers.case import Case, with_quotes
from gpucombo_server.engine.readers.errors import ErrorReader, with_their_facts
from gpucombo_server.engine.readers.paste import Paste, PasteReader
from gpucombo_server.engine.readers.paste.claims import Trust
from gpucombo_server.engine.readers.paste.decoding import as_text
from gpucombo_server.engine.readers.paste.reader import Reading
from gpucombo_server.engine.readers.project_in_paste import PastedFile, project_file_in
from gpucombo_server.engine.readers.report import saved_report
from gpucombo_server.engine.resolve.completion import as_the_plain_wheel, complete, with_typed_cuda
from gpucombo_server.engine.resolve.environment import environment_of
from gpucombo_server.engine.resolve.machine import machine_of
from gpucombo_server.engine.rules.framework import framework_findings
from gpucombo_server.engine.schemas.fingerprint import Setup
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.engine.schemas.report import Observation, Probe, all_passed

if TYPE_CHECKING:
    from gpucombo_server.engine.schemas.plan import PlanRequest

_NO_GPU = Paste("The framework finds no GPU.")
_INSTALLED_COUNTS = "The paste says what is installed, so that was judged, and not the project file in it."


class Reader:
    def __init__(self, catalog: Catalog, diagnoser: Diagnoser) -> None:
        self._catalog, self._diagnoser = catalog, diagnoser
        self._pastes = PasteReader(catalog)
        self._errors = ErrorReader(self._pastes, diagnoser)

    def observation(self, raw: str | bytes) -> Observation:
        """The facts of a paste, with only those of its lines that tell of a known error."""
        parts = in_order_of_time(text := as_text(raw))
        return (not parts[1:] and self._saved(text)) or _observed(self._latest(parts))

    def paste(self, raw: str | bytes) -> list[Facts]:
        """Several when it holds a project file and a list of unlike nodes. Raises DamagedReportError."""
        parts = in_order_of_time(text := as_text(raw))
        if parts[1:]:
            files = [project_file_in(self._catalog, part) for part in parts]
            if not (last := next(filter(None, reversed(files)), None)):
                return [self._of_additions(parts)]
            # A file that is given again replaces the earlier one.
            is_replaced = (file and file is not last and file.name == last.name for file in files)
            text = "\n".join(
                file.around if file and old else part for part, file, old in zip(parts, files, is_replaced, strict=True)
            )
        if report := self._saved(text):
            return [self.report(report)]
        if not (file := project_file_in(self._catalog, text)):
            return [self.text(text)]
        around = self.text(file.around)
        if around.setup.framework_version and any(error.is_failure for error in around.errors):
            return [self._within_pasted(replace(around, warnings=(*around.warnings, _INSTALLED_COUNTS)), file)]
        from gpucombo_server.engine.readers.project import (
            pasted_project,
        )  # Its parsers would slow the start of every command.

        return pasted_project(self._catalog, self._diagnoser, file, around)

    def within_project(self, text: str, files: Mapping[str, str], names: Sequence[str]) -> Facts:
        """A paste, whose advice must keep to a project's files. Raises PlanError and DamagedReportError."""
        from gpucombo_server.engine.readers.constraints import within_project

        report = self._saved(text)
        return within_project(self._catalog, self.report(report) if report else self.text(text), files, names)

    def report(self, observation: Observation, *, pasted: bool = False) -> Facts:
        """`pasted` is for what `observation` gave: there a bare version is not taken for the default build."""
        catalog, errors, probes = self._catalog, self._errors.errors(observation), observation.probes
        fingerprint = with_their_facts(observation.fingerprint, errors)
        setup = complete(catalog, fingerprint, assume_default_build=fingerprint.installer == "pip" or not pasted)
        facts = self._facts(setup if errors or probes else as_the_plain_wheel(catalog, setup), errors, probes, pasted)
        if "cuda" in setup.inferred and all_passed(probes) and _cannot_run(catalog, facts.machine, facts.environment):
            # It ran, so it is not a default build that cannot.
            return self._facts(complete(catalog, fingerprint, assume_default_build=False), errors, probes, pasted)
        return facts

    def lookup(self, lookup: Lookup) -> Facts:
        """Raises ValidationError for a lookup that gives no fingerprint."""
        facts = self.report(Observation(fingerprint=lookup.fingerprint()))
        wanted, unknown = lookups.wanted_packages(self._catalog, facts.machine, lookup.requirements())
        return replace(facts, wanted=wanted, unknown=unknown, doubts=lookups.doubts(self._catalog, lookup, facts))

    def case(self, case: Case, error_lines: str = "") -> Facts:
        """Raises UnknownNameError."""
        found = self._diagnoser.hits(Paste.of(error_lines))
        errors = [with_quotes(error, found) for error in case.recalled_errors(self._catalog, self._diagnoser.table)]
        facts = self._facts(case.setup(self._catalog), errors, case.probes, case.pasted)
        return _as_a_guess(facts) if case.guessed else facts

    def plan(self, request: "PlanRequest") -> list[Facts]:
        """For each project on each kind of machine. Raises PlanError for a file that cannot be read."""
        from gpucombo_server.engine.readers.project import planned_projects

        return planned_projects(self._catalog, self._diagnoser, request)

    def text(self, text: str) -> Facts:
        """Takes it for a log or for prose, whatever it holds."""
        paste = Paste.of(text)
        return self._of_reading(self._pastes.read(paste), paste)

    def _of_additions(self, parts: Sequence[str]) -> Facts:
        told = self._latest(parts)
        if told.is_exact:
            return replace(self.report(_observed(told)), warnings=told.warnings)
        return self._of_reading(Reading(told.fingerprint, told.warnings), Paste.of(told.text))

    def _latest(self, parts: Sequence[str]) -> Told:
        # What an addition says of another machine, or of an attempt, must not replace a fact.
        told = [self._told(part, Trust.typed if place else Trust.aside) for place, part in enumerate(parts)]
        return reduce(partial(followed_by, is_one_gpu=self._pastes.may_be_one_gpu), told)

    def _told(self, text: str, least: Trust) -> Told:
        if report := self._saved(text):
            hits = self._diagnoser.hits(Paste.of(report.error or ""))
            return Told(report.fingerprint, report.error or "", hits, report.probes, is_exact=True)
        paste = Paste.of(text)
        reading = self._pastes.read(paste, least=least)
        return Told(reading.fingerprint, paste.text, self._diagnoser.hits(paste), warnings=reading.warnings)

    def _of_reading(self, reading: Reading, paste: Paste) -> Facts:
        catalog, hits = self._catalog, self._diagnoser.hits(paste)
        crashed = any(not hit.signature.harmless for hit in hits)
        # A version that someone typed says nothing of how it was installed.
        setup = complete(catalog, reading.fingerprint, assume_default_build=reading.fingerprint.installer == "pip")
        setup = setup if crashed else as_the_plain_wheel(catalog, setup)
        guess = with_typed_cuda(catalog, setup) if crashed and "toolkit" in reading.typed else None
        facts = self._facts(guess or setup, [Error(paste, hits, is_failure=crashed)], (), pasted=True)
        return replace(_as_a_guess(facts) if guess else facts, warnings=reading.warnings)

    def _within_pasted(self, facts: Facts, file: PastedFile) -> Facts:
        """A lock file or a Dockerfile records what was installed. The others state what may be."""
        from gpucombo_server.engine.model.project import PlanError
        from gpucombo_server.engine.readers.constraints import within_project

        if file.name not in ("pyproject.toml", "requirements.txt", "environment.yml") or not file.text.strip():
            return facts
        try:
            return within_project(self._catalog, facts, {file.name: file.text}, [file.name])
        except PlanError as error:
            return replace(facts, warnings=(*facts.warnings, f"The paste holds a file that cannot be read: {error}."))

    def _saved(self, text: str) -> Observation | None:
        """A report is exact, so the lines around it only add a known error, where it has none."""
        if not (found := saved_report(text)):
            return None
        if found.observation.error or not found.around.strip():
            return found.observation
        hits = self._diagnoser.hits(Paste.of(found.around))
        lines = dict.fromkeys(hit.line for hit in hits if not (hit.signature.harmless or hit.signature.catch_all))
        return found.observation.model_copy(update={"error": "\n".join(lines) or None})

    def _facts(self, setup: Setup, errors: Sequence[Error], probes: tuple[Probe, ...], pasted: bool) -> Facts:
        machine = machine_of(self._catalog, setup)
        environment = environment_of(self._catalog, setup, machine, probes, pasted=pasted)
        if setup.cuda_available is False and (not machine.other_platform or machine.jetson):
            errors = [*errors, Error(_NO_GPU, self._diagnoser.hits(_NO_GPU), is_failure=False, is_implied=True)]
        if signatures := [hit.signature for error in errors for hit in error.hits]:
            ran = any(not (signature.from_installer or signature.harmless) for signature in signatures)
            environment = replace(environment, ran=ran, kernels_ran=any(each.gpu_ran for each in signatures))
        return Facts(
            setup=setup, machine=machine, environment=environment, errors=tuple(errors), probes=probes, pasted=pasted
        )


def _observed(told: Told) -> Observation:
    lines = dict.fromkeys(hit.line for hit in told.hits if not hit.signature.harmless)
    return Observation(fingerprint=told.fingerprint, probes=told.probes, error="\n".join(lines) or None)


def _cannot_run(catalog: Catalog, machine: Machine, environment: Environment) -> bool:
    findings = framework_findings(catalog, machine, environment, environment.framework)
    return any(finding.weight == "rules_out" for finding in findings)


def _as_a_guess(facts: Facts) -> Facts:
    """The build's CUDA is taken from what a person typed, which may be the system's."""
    framework, *others = facts.environment.installed
    return replace(
        facts, environment=replace(facts.environment, installed=(framework._replace(certain=False), *others))
    )

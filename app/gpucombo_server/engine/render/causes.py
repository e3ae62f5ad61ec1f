"""Puts suspects into words, once it is known what the solver found."""

from collections.abc import Iterable, Iterator, Sequence

from gpucombo.wording import listing
from gpucombo_server.engine.diagnosis.situation import Situation
from gpucombo_server.engine.diagnosis.suspects import Suspect
from gpucombo_server.engine.diagnosis.symbols import MissingSymbol
from gpucombo_server.engine.diagnosis.table import CauseKind, Meaning, Step, Table, settings_in
from gpucombo_server.engine.model.crowd import Crowd
from gpucombo_server.engine.render.leads import Lead, Leads, affected
from gpucombo_server.engine.render.placeholders import Placeholders, UnknownValueError, needs_no_values
from gpucombo_server.engine.render.step_values import Remedy
from gpucombo_server.engine.schemas.answer import Cause, Workaround

_IN_PROJECT = "Put the lines into pyproject.toml, so that they last, and run `uv sync`."
_CHECK = "Run `gpucombo check`: it reads this installation, and gives the exact fix."
_CURED_TOO = "The install that cures the first cause cures this too."
_NO_STEP_LEFT = "gpucombo knows no repair for this. With `--format brief` it prints what it found, to ask someone else."
_MOST_STEPS = 7


class CauseWriter:
    def __init__(self, table: Table, situation: Situation, remedy: Remedy, crowd: Crowd) -> None:
        self._table, self._situation, self._remedy, self._crowd = table, situation, remedy, crowd
        self._leads = Leads(situation, remedy.installer)
        self._components = situation.components

    def causes(self, suspects: Sequence[Suspect]) -> tuple[Cause, ...]:
        first, *later = suspects
        others = frozenset(f"possible:{suspect.code}" for suspect in later)
        # The recipes answer the first cause, and any other that the catalog finds.
        no_recipe = self._remedy._replace(change=None, obstacle=None)
        causes = [self._cause(first, self._remedy, others, is_first=True)]
        causes += (self._cause(s, self._remedy if s.finding else no_recipe, others, is_first=False) for s in later)
        return tuple(causes)

    def in_general(self, meaning: Meaning) -> Cause:
        """For someone of whom only the meaning's own conditions are known. No install can be named for them."""
        suspect = Suspect(meaning.cause, meaning.confidence, False, meaning=meaning)
        cause, kind = self._cause(suspect, self._remedy, meaning.when, is_first=True), self._table.causes[meaning.cause]
        explanation = cause.explanation if needs_no_values(meaning.explanation) else kind.meaning
        steps = tuple(step for step in cause.steps if step != _CHECK)
        return cause.model_copy(update={"explanation": explanation, "steps": steps})

    def workarounds(self, suspects: Sequence[Suspect]) -> tuple[Workaround, ...]:
        """What a program can try for these causes."""
        has_recipe = bool(self._remedy.change)
        leads = [
            lead
            for suspect in suspects
            for found in suspect.faults
            for lead in self._leads.of_advisory(found, has_recipe=has_recipe and suspect.reinstall)
        ]
        leads += (lead for suspect in suspects for lead in self._leads.of_suspect(suspect))
        leads += self._leads.of_the_symbol()
        if suspects[0].confidence != "certain":
            leads += self._leads.of_the_paste()
            leads += (lead for component in self._components for lead in self._leads.switches(component))
            leads += (lead for component in self._components for lead in self._leads.newer_library(component))
        distinct = {lead.fix: Workaround(title=lead.title, fix=lead.fix) for lead in leads if lead.fix}
        return tuple(distinct.values())

    def _cause(self, suspect: Suspect, remedy: Remedy, others: frozenset[str], *, is_first: bool) -> Cause:
        kind, hit = self._table.causes[suspect.code], suspect.hit
        values = Placeholders(self._situation, remedy, hit.groups if hit else {}, suspect.package)
        steps = self._all_steps(suspect, values, self._circumstances(suspect, remedy) | others)
        with_a_command = (place for place, step in enumerate(steps) if "{python}" in step or "{pip}" in step)
        if remedy.where and (place := next(with_a_command, None)) is not None:
            steps[place] += f" {remedy.where}"
        first = [*_of_the_recipe(remedy, is_first)] if suspect.reinstall else []
        if steps and not first and steps[0].startswith("Or "):
            steps[0] = steps[0][3].upper() + steps[0][4:]  # What it was an alternative to did not apply.
        return Cause(
            code=suspect.code,
            confidence=suspect.confidence,
            title=self._title(suspect, values),
            explanation=" ".join(self._explanation(suspect, values)),
            line=hit.line if hit else None,
            signature=hit.group_name if hit else None,
            steps=tuple([*first, *steps] or [self._otherwise(kind, values)]),
            recipe_step=0 if is_first and suspect.reinstall and remedy.change else None,
            advisories=tuple(found.advisory.name for found in suspect.faults),
        )

    def _otherwise(self, kind: CauseKind, values: Placeholders) -> str:
        if kind.otherwise:
            return kind.otherwise.format_map(values.for_steps)
        return _NO_STEP_LEFT if self._situation.probes else _CHECK

    def _circumstances(self, suspect: Suspect, remedy: Remedy) -> frozenset[str]:
        holds = {
            "recipe": remedy.change and suspect.reinstall,
            "obstacle": remedy.obstacle and suspect.reinstall,
            "of-a-package": suspect.blames_package or suspect.package,
        }
        return self._situation.circumstances | {name for name, value in holds.items() if value}

    def _all_steps(self, suspect: Suspect, values: Placeholders, circumstances: frozenset[str]) -> list[str]:
        """The most particular first."""
        meaning, usual = suspect.meaning, self._table.causes[suspect.code].steps
        # A meaning that a finding merely shares its cause with may speak of another package.
        own = meaning.steps if meaning and not (suspect.package and not suspect.blames_package) else ()
        listed = [*self._steps(own, values, circumstances)]
        if suspect.faults:
            cures = self._cures(suspect, has_recipe="recipe" in circumstances)
            return cures if suspect.confidence == "certain" else _distinct([*cures, *listed])
        general = [*self._steps(usual, values, circumstances)]
        if suspect.code != "unexplained":
            return self._with_the_symbols_cure(suspect, listed or general)
        leads = [*_steps_of(self._leads.of_the_paste())]
        leads += self._of_the_components(values, circumstances)
        if listed and suspect.hit and not suspect.hit.signature.catch_all:
            return _distinct([*listed, *leads])
        # A catch-all's own steps are for an error that may have nothing to do with the GPU.
        return _distinct([*leads, *(listed if listed and not self._components else general)])

    def _with_the_symbols_cure(self, suspect: Suspect, steps: list[str]) -> list[str]:
        """Unless the library is known to be too old, or another package needs it, a hidden copy is as likely."""
        if not (symbol := self._symbol_of(suspect)):
            return steps
        cure = [*_steps_of(self._leads.of_the_symbol())]
        return (
            [*cure, *steps]
            if symbol.standing == "too_old" or self._situation.culprit
            else [*steps[:1], *cure, *steps[1:]]
        )

    def _symbol_of(self, suspect: Suspect) -> MissingSymbol | None:
        is_about_one = suspect.hit and "undefined symbol" in suspect.hit.signature.phrases
        return self._situation.symbol if is_about_one else None

    def _cures(self, suspect: Suspect, *, has_recipe: bool) -> list[str]:
        """Of several faults, the best cure for each."""
        of_each = [self._leads.of_advisory(found, has_recipe=has_recipe) for found in suspect.faults]
        if not of_each[1:]:
            return [*_steps_of(of_each[0])]
        best = zip(suspect.faults, of_each, strict=True)
        return [f"{leads[0].step} That is for {affected(found.advisory)}." for found, leads in best if leads]

    def _of_the_components(self, values: Placeholders, circumstances: frozenset[str]) -> Iterator[str]:
        """The least drastic first."""
        for component in self._components:
            yield from _steps_of(self._leads.switches(component))
        for component in self._components:
            yield from self._steps(component.steps, values, circumstances)
        for component in self._components:
            yield from _steps_of(self._leads.newer_library(component))

    def _steps(self, steps: Sequence[Step], values: Placeholders, circumstances: frozenset[str]) -> Iterator[str]:
        """A step that needs a value which is not known is left out, and so is one that the paste shows done."""
        tried = set(self._situation.pointers.tried)
        for step in steps:
            if not step.applies(circumstances):
                continue
            try:
                text = step.text.format_map(values.for_steps)
            except UnknownValueError:
                continue
            is_done = tried and (settings := settings_in(text)) and settings <= tried
            if text and not is_done:
                yield text

    def _title(self, suspect: Suspect, values: Placeholders) -> str:
        kind, finding, meaning = self._table.causes[suspect.code], suspect.finding, suspect.meaning
        if suspect.faults:
            return "A known fault of some releases" if suspect.faults[1:] else suspect.faults[0].advisory.title
        if suspect.code == "unexplained" and self._components:
            return f"The error comes from {self._components[0].title}"
        named = (suspect.package or suspect.blames_package) and kind.title_for_a_package
        usual = named.format_map(values) if named else kind.title
        return (finding and finding.title) or (meaning and meaning.title) or usual

    def _explanation(self, suspect: Suspect, values: Placeholders) -> Iterator[str]:
        finding, meaning = suspect.finding, suspect.meaning
        is_vague = not (meaning and suspect.hit) or suspect.hit.signature.catch_all
        if suspect.faults:
            yield from [finding.explanation] if finding else _of_faults(suspect)
            return
        if suspect.code == "known_bad_combination":
            yield self._of_the_crowd(suspect, values)
        elif suspect.code == "unexplained" and (not meaning or (self._components and is_vague)):
            yield from self._unexplained(values)
        elif meaning and not (finding and finding.weight == "rules_out"):
            text = meaning.explanation.format_map(values)
            # A library's or a package's name keeps its spelling.
            named = meaning.explanation.startswith(("{gpu", "{driver", "{build", "{framework", "{extension"))
            yield text[0].upper() + text[1:] if named and text.startswith(("the ", "an ", "this ", "driver ")) else text
        if finding:
            yield finding.explanation
        if symbol := self._symbol_of(suspect):
            yield symbol.explanation
        if suspect.code == "unexplained" and self._crowd.others_with_error:
            yield self._crowd.others_with_error

    def _of_the_crowd(self, suspect: Suspect, values: Placeholders) -> str:
        if suspect.package:
            subject = f"the probe of {values['extension']}"
            return f"The catalog allows it, but {subject} fails for others with this build and GPU generation."
        evidence, where = (
            self._crowd.evidence,
            "this combination" if self._crowd.basis == "crowd" else "similar machines",
        )
        counts = f"failed for {evidence.failed} installations and passed for {evidence.passed}"
        return f"The catalog allows it, but on {where} the probes {counts}."

    def _unexplained(self, values: Placeholders) -> Iterator[str]:
        situation = self._situation
        if self._components:
            first, *others = self._components
            yield first.about
            yield from (f"The error also passed through {other.title}." for other in others)
        else:
            yield "This error is not one that gpucombo knows."
        is_sound = all(finding.weight == "caveat" for finding in situation.findings)
        if is_sound and "kernels-fit" in situation.circumstances:
            supported = listing([values["gpu"], *([values["driver"]] if situation.setup.driver else [])])
            yield f"By the catalog, {values['build']} supports {supported}."
        if "passes-without-cudnn" in situation.circumstances:
            yield "The same probe passes with cuDNN off, so the fault lies in cuDNN on this combination."
        if "memory-free" in situation.circumstances:
            yield "GPU memory was mostly free when it was measured."
        if not self._components:
            yield "Reinstalling would be a guess; the steps below tell the possible causes apart."


def _of_the_recipe(remedy: Remedy, is_first: bool) -> Iterator[str]:
    if remedy.change and not is_first:
        yield _CURED_TOO
    elif remedy.change:
        step = f"{remedy.change[0].upper()}{remedy.change[1:]}."
        yield f"{step} {_IN_PROJECT}" if remedy.in_project else step
    if remedy.obstacle and is_first:
        yield remedy.obstacle


def _of_faults(suspect: Suspect) -> Iterator[str]:
    first, *rivals = suspect.faults
    yield f"This error fits a known fault of {first.subject if first.sure else affected(first.advisory)}."
    yield first.advisory.description
    yield from (f"It also fits one of {affected(found.advisory)}." for found in rivals)
    if not first.sure:
        yield "Too little was given to be sure that you have it."


def _steps_of(leads: Iterable[Lead]) -> Iterator[str]:
    return (lead.step for lead in leads)


def _distinct(steps: Iterable[str]) -> list[str]:
    """Two steps that begin with the same command or setting say the same."""
    by_code: dict[str, str] = {}
    for step in steps:
        by_code.setdefault(step.partition("`")[2].partition("`")[0] or step, step)
    return list(by_code.values())[:_MOST_STEPS]

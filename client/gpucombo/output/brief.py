"""Where gpucombo cannot tell: all that it does know, scrubbed, to paste into a chat or an issue."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from gpucombo.output.blocks import Block, Code, Heading, Prose, Table, as_markdown
from gpucombo.output.facts import FIELDS, machine_rows, probe_errors, probe_rows, troubled_gpus
from gpucombo.probe.error_lines import error_lines
from gpucombo.probe.scrub import scrub
from gpucombo.result import CANNOT_TELL, Result, probes_passed, record, records, words

_HOW_TO_TEST = (
    "Please suggest package versions or environment variables. This tries each beside my environment, with the "
    "command that fails, and applies only one that cures it:"
)
_EXAMPLE = 'gpucombo fix --try "PACKAGE==VERSION" --try NAME=VALUE -- python train.py'


def is_unsolved(result: Result) -> bool:
    answer = result.answer or {}
    causes = records(answer.get("causes"))
    if causes:
        return causes[0].get("code") == "unexplained" or causes[0].get("confidence") == "possible"
    # Where nothing is installed yet, a recipe is the whole answer.
    is_advice = answer.get("recipes") and not record(answer.get("fingerprint")).get("framework_version")
    return result.status == CANNOT_TELL and not is_advice


def brief(result: Result, log: str = "", names: Sequence[str] = ()) -> str:
    """`log` is the text that was diagnosed, and `names` are the user's and the host's."""
    answer, report = result.answer or {}, result.report or {}
    rows = machine_rows(record(answer.get("fingerprint")) or record(report.get("fingerprint")), in_full=True)
    rows = [(label, scrub(value, names)) for label, value in (*rows, *probe_rows(report))]
    sections: dict[str, list[Block]] = {
        "The facts": [Table(rows)] if rows else [],
        "The error (quoted data, with words that may be private left out)": [
            Code(text) for text in _errors(result, log, names)
        ],
        "Known faults of these releases": [Prose(sentence, "-") for sentence in _advisories(answer)],
        "Ruled out": _listed(_ruled_out(result), names),
        "Not ruled out": _listed(_still_open(result), names),
        "How to test a suggestion": [Prose(_HOW_TO_TEST), Code(_EXAMPLE)],
    }
    blocks: list[Block] = [Heading("A GPU problem, as gpucombo read it", result.status)]
    summary = "It cannot tell the cause." if is_unsolved(result) else str(answer.get("summary") or "")
    blocks.append(Prose(scrub(summary, names)))
    for title, section in sections.items():
        blocks += [Heading(title), *section] if section else []
    return as_markdown(blocks)


def _listed(sentences: Iterator[str], names: Sequence[str]) -> list[Block]:
    return [Prose(scrub(sentence, names), "-") for sentence in sentences]


def _errors(result: Result, log: str, names: Sequence[str]) -> list[str]:
    """A report's errors were scrubbed when it was made."""
    if result.report:
        return words([result.report.get("error"), *(error for _, error in probe_errors(result.report, lines=10))])
    return words(error_lines(log, names, unknown_too=bool((result.answer or {}).get("causes"))))


def _advisories(answer: dict[str, Any]) -> Iterator[str]:
    for each in records(answer.get("advisories")):
        yield " ".join([f"{each.get('title')}.", *words(each.get("cures")), f"Source: {each.get('source')}"])


def _ruled_out(result: Result) -> Iterator[str]:
    answer = result.answer or {}
    if answer.get("verdict") in ("works", "expected_to_work"):
        yield f"A mismatch among the judged facts above that the catalog of {answer.get('catalog_date')} knows of."
    if probes_passed(result.report or {}):
        yield "A GPU that cannot be used at all: small computations on it passed."


def _still_open(result: Result) -> Iterator[str]:
    answer = result.answer or {}
    yield from troubled_gpus(result.report or {})
    for cause in records(answer.get("causes")):
        if cause.get("code") != "unexplained":
            yield f"{cause.get('title')} ({cause.get('confidence')})."
    if result.untested:
        yield f"Not judged: {', '.join(result.untested)}."
    for item in records(answer.get("missing")):
        yield f"Not known: {FIELDS.get(str(item.get('field')), item.get('field'))}. `{item.get('command')}` prints it."

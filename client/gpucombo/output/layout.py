"""Puts a result in reading order: verdict, cause, what to do, then what it rests on.

Any field of an Answer may be absent or of an unexpected type: the server may be older or newer than this client.
"""

from __future__ import annotations

from typing import Any, Iterator

from gpucombo.asking import how_to_get_an_answer
from gpucombo.errors import NoServerError, ServerAwayError
from gpucombo.output.blocks import Block, Code, Heading, Prose, Table, beneath_a_step
from gpucombo.output.facts import FIELDS, machine_rows, probe_errors, probe_rows, troubled_gpus
from gpucombo.output.recipes import first_recipe, recipe_heading
from gpucombo.result import BROKEN, CANNOT_TELL, FINE, Result, probes_passed, record, records, words
from gpucombo.wording import listing

_BASES = {
    "catalog": "by the catalog",
    "crowd": "by reports from other machines",
    "similar": "by reports from similar machines",
    "report": "by your own results",
}
_OF_A_BUILD = ("framework_version", "cuda")


def lay_out(result: Result, in_full: bool) -> list[Block]:
    """Unless `in_full`, it is the cause, how sure that is, and what to do."""
    answer, report = result.answer or {}, result.report or {}
    blocks = [*_headline(result, in_full)]
    blocks += _causes(answer, in_full)
    blocks += _recipe_apart(answer, result.status == CANNOT_TELL and not report, in_full)
    blocks += _section("Warnings", [Prose(warning, "-") for warning in _warnings(result)])
    if not in_full:
        blocks += _section("Other possible causes", _other_causes(answer))
    if in_full or not any(map(_is_certain, records(answer.get("causes"))[:1])):
        blocks += _section("For a surer answer", _missing(answer, checked=bool(result.python)))
    if in_full or not answer.get("causes"):
        blocks += _grounds(answer, report, in_full)
    return [*blocks, *_errors(result, in_full)]


def _headline(result: Result, in_full: bool) -> Iterator[Block]:
    summary = result.answer.get("summary") if result.answer else _local_summary(result)
    yield Heading(f"{_status_word(result)}: {summary or ''}", result.status)
    yield from (Prose(sentence, "-") for sentence in (*troubled_gpus(result.report or {}), *_unjudged(result)))
    if isinstance(result.trouble, ServerAwayError) and not result.answer and not in_full:
        yield Prose(how_to_get_an_answer(["check", *(["--python", result.python] if result.python else [])]))


def _errors(result: Result, in_full: bool) -> Iterator[Block]:
    """In short, only those that no cause explains."""
    report = result.report or {}
    if in_full and report.get("error"):
        yield from (Heading("The error"), Code(str(report["error"])))
    if in_full or (result.status != FINE and not (result.answer or {}).get("causes")):
        for title, error in probe_errors(report, lines=40 if in_full else 6):
            yield from (Heading(title), Code(error))


def _grounds(answer: dict[str, Any], report: dict[str, Any], in_full: bool) -> list[Block]:
    rows = machine_rows(record(answer.get("fingerprint")) or record(report.get("fingerprint")), in_full)
    rows += [*probe_rows(report), *_verdict_rows(answer)]
    return _section("What this rests on", [Table(rows)] if rows else [])


def _warnings(result: Result) -> Iterator[str]:
    yield from words((result.answer or {}).get("warnings"))
    if result.answer and result.trouble and not isinstance(result.trouble, NoServerError):
        yield f"The server gave no answer: {result.trouble}."


def _missing(answer: dict[str, Any], checked: bool) -> list[Block]:
    needless = _OF_A_BUILD if _asks_what_to_install(answer) else ()
    by_command: dict[str, list[str]] = {}
    for item in records(answer.get("missing")):
        if (field := str(item.get("field"))) not in needless:
            by_command.setdefault(str(item.get("command")), []).append(FIELDS.get(field, field))
    unread = by_command.pop("gpucombo check", None)
    blocks: list[Block] = [Prose(f"Add {listing(names)}: `{command}`.") for command, names in by_command.items()]
    if unread and not checked:
        blocks.append(Prose(f"Add {listing(unread)}. Or run `gpucombo check` on the machine, which reads them."))
    return blocks


def _status_word(result: Result) -> str:
    answer = result.answer or {}
    if result.status == FINE:
        return "OK BY THE PROBES ALONE" if words(answer.get("unjudged")) else "OK"
    if result.status == BROKEN:
        return "BROKEN"
    return "WHAT TO INSTALL" if _asks_what_to_install(answer) else "CANNOT TELL"


def _unjudged(result: Result) -> Iterator[str]:
    tested = [name for name in words((result.answer or {}).get("unjudged")) if name not in result.untested]
    if any(name not in str((result.answer or {}).get("summary")) for name in result.untested):
        yield f"Not judged: {', '.join(result.untested)}."
    if tested:
        yield f"Not judged by the catalog, but passed a probe here: {', '.join(tested)}."


def _local_summary(result: Result) -> str:
    passed = probes_passed(result.report or {})
    otherwise = "The probes passed." if passed else "Not all of the probes could run."
    probes = "A probe failed." if result.status == BROKEN else otherwise
    return f"{probes} There is no diagnosis: {result.trouble}."


def _section(title: str, blocks: list[Any]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []


def _causes(answer: dict[str, Any], in_full: bool) -> Iterator[Block]:
    for rank, cause in enumerate(records(answer.get("causes"))):
        if rank and not (in_full or _is_certain(cause)):
            continue
        named = f"{'Also' if rank else 'Cause'}: {_title(cause)}"
        title = "What is known" if _is_unexplained(cause) and not rank else named
        is_rated = cause.get("confidence") and not _is_unexplained(cause)
        yield Heading(f"{title} ({cause['confidence']})" if is_rated else title)
        yield from map(Prose, words(cause.get("explanation")))
        yield from map(Code, words(cause.get("line")))
        steps = list(_steps(answer, cause, in_full))
        yield from steps if rank else _section("What to do", steps)


def _steps(answer: dict[str, Any], cause: dict[str, Any], in_full: bool) -> Iterator[Block]:
    for index, step in enumerate(words(cause.get("steps"))):
        yield Prose(step, f"{index + 1}.")
        if index == _recipe_step(answer, cause):
            yield from map(beneath_a_step, first_recipe(answer, in_full))


def _recipe_step(answer: dict[str, Any], cause: dict[str, Any]) -> int | None:
    index = cause.get("recipe_step")
    return index if records(answer.get("recipes")) and index in range(len(words(cause.get("steps")))) else None


def _title(cause: dict[str, Any]) -> str:
    return str(cause.get("title") or cause.get("code"))


def _is_certain(cause: dict[str, Any]) -> bool:
    return cause.get("confidence") == "certain"


def _is_unexplained(cause: dict[str, Any]) -> bool:
    return cause.get("code") == "unexplained"


def _other_causes(answer: dict[str, Any]) -> list[Block]:
    return [Prose(f"{_title(cause)}.", "-") for cause in records(answer.get("causes"))[1:] if not _is_certain(cause)]


def _asks_what_to_install(answer: dict[str, Any]) -> bool:
    """With nothing installed and nothing wrong, a recipe is the whole answer."""
    fingerprint = record(answer.get("fingerprint"))
    installed = fingerprint.get("framework_version") or any(record(fingerprint.get("packages")).values())
    return bool(records(answer.get("recipes"))) and not (answer.get("causes") or installed)


def _recipe_apart(answer: dict[str, Any], undecided: bool, in_full: bool) -> Iterator[Block]:
    """Where no step holds it."""
    recipes, causes = records(answer.get("recipes")), records(answer.get("causes"))
    if not recipes or any(_recipe_step(answer, cause) is not None for cause in causes):
        return
    if answer.get("reinstall") or _asks_what_to_install(answer):
        yield recipe_heading(recipes[0], "Install")
    elif undecided and not causes and not recipes[0].get("installed"):
        yield recipe_heading(recipes[0], "A build that is known to fit:")
    else:
        return
    yield from first_recipe(answer, in_full)


def _verdict_rows(answer: dict[str, Any]) -> Iterator[tuple[str, str]]:
    # Beside a cause or a package that was not judged, that the combination is sound would only read as a contradiction.
    verdict = answer.get("verdict")
    is_whole = verdict not in (None, "unknown") and not (answer.get("causes") or answer.get("unjudged"))
    if verdict in ("fails", "mixed") or is_whole:
        basis = _BASES.get(str(answer.get("basis")))
        dated = f" of {answer['catalog_date']}" if answer.get("catalog_date") and basis == _BASES["catalog"] else ""
        yield "Verdict", str(verdict).replace("_", " ") + (f", {basis}{dated}" if basis else "")
    evidence = record(answer.get("evidence"))
    counts = [f"{evidence[kind]} {kind}" for kind in ("passed", "failed", "crashed") if evidence.get(kind)]
    if counts or words(evidence.get("notes")):
        yield "Installations", " ".join(words(evidence.get("notes"))) or ", ".join(counts)

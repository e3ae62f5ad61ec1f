"""Puts a plan in reading order: the verdict, each kind of machine, then the changes to make."""

from __future__ import annotations

from typing import Any, Iterator

from gpucombo.output.blocks import Block, Code, Heading, Prose
from gpucombo.probe.scrub import printable
from gpucombo.result import BROKEN, CANNOT_TELL, FINE, record, records, words

_WORDS = {FINE: "OK", BROKEN: "BROKEN", CANNOT_TELL: "CANNOT TELL"}
_BASES = {"uv": "as uv resolves it", "catalog": "as the catalog predicts"}
_MOST_NODES = {FINE: 8, BROKEN: 500, CANNOT_TELL: 500}


def status_of(verdict: Any) -> int:
    return BROKEN if verdict == "fails" else FINE if verdict == "expected_to_work" else CANNOT_TELL


def lay_out_plan(plan: dict[str, Any]) -> list[Block]:
    status, outcomes, fixes = status_of(plan.get("verdict")), records(plan.get("outcomes")), records(plan.get("fixes"))
    blocks: list[Block] = [Heading(f"{_WORDS[status]}: {plan.get('summary')}", status)]
    for outcome in outcomes:
        blocks += _outcome(outcome, plan.get("summary"))
    for fix in fixes:
        blocks += _fix(fix, for_all=len(words(fix.get("machines"))) == len(outcomes))
    blocks = list(_without_repeats(blocks))
    notes = [*words(plan.get("warnings")), f"By the catalog of {plan.get('catalog_date')}. Nothing was installed."]
    blocks += [Heading("Notes"), *(Prose(note, "-") for note in notes)]
    return [*blocks, *_written(record(plan["written"]))] if "written" in plan else blocks


def _without_repeats(blocks: list[Block]) -> Iterator[Block]:
    """Several kinds of machine often share a known fault, which is told once and then only named."""
    told = set()
    for block in blocks:
        if isinstance(block, Prose) and block.text in told:
            yield Prose(f"{block.text.partition('. ')[0]} (see above).", block.marker)
            continue
        if isinstance(block, Prose) and block.text.startswith("Known fault"):
            told.add(block.text)
        yield block


def _written(written: dict[str, Any]) -> Iterator[Block]:
    if not (diffs := record(written.get("diffs"))):
        yield Heading("Nothing was written, since no fix changes a file.")
        return
    yield Heading(f"Written to {', '.join(diffs)}")
    yield from (Code(printable(diff)) for diff in diffs.values())
    status = status_of(written.get("verdict"))
    yield Heading(f"Now {_WORDS[status]}: {written.get('summary')}", status)


def _outcome(outcome: dict[str, Any], summary: Any) -> Iterator[Block]:
    status = status_of(outcome.get("verdict"))
    before = f"{_WORDS[status_of(outcome['before'])]} -> " if outcome.get("before") else ""
    subject = " on ".join(str(outcome[field]) for field in ("file", "machine") if outcome.get(field))
    yield Heading(f"{subject}: {before}{_WORDS[status]}", status)
    if words(outcome.get("nodes")):
        yield Prose(_nodes(words(outcome["nodes"]), _MOST_NODES[status]))
    if record(outcome.get("packages")):
        cuda = f" Its CUDA is {outcome['cuda']}." if outcome.get("cuda") else ""
        yield Prose(f"It gets{_basis(outcome)}: {_packages(outcome)}.{cuda}")
    sentences = [*words(outcome.get("reasons")), *words(outcome.get("notes"))]
    yield from (Prose(sentence, "-") for sentence in sentences if sentence != summary)


def _fix(fix: dict[str, Any], for_all: bool) -> Iterator[Block]:
    machines = words(fix.get("machines"))
    changes = any(fix.get(field) for field in ("edits", "needs_driver", "needs_python", "needs_extra", "relock"))
    if for_all:
        yield Heading("Fix, for all of them" if len(machines) > 1 else "Fix")
    else:
        yield Heading(f"{'Fix' if changes else 'No change'} for {'; '.join(machines)}")
    if not for_all and words(fix.get("nodes")):
        yield Prose(_nodes(words(fix["nodes"]), 20))
    if fix.get("needs_driver"):
        yield Prose(f"Use driver {fix['needs_driver']}: changing the files cannot make it work on this one.")
    if fix.get("needs_python"):
        yield Prose(f"Use Python {fix['needs_python']}: changing the files cannot make it work on this one.")
    for edit in records(fix.get("edits")):
        yield from _edit(edit)
    if fix.get("needs_extra"):
        yield Prose(f"Install the project with its own extra {fix['needs_extra']}: `--extra {fix['needs_extra']}`.")
    elif fix.get("relock"):
        yield Prose("Make the lock file again, with `uv lock --upgrade` or as you made it before.")
    elif not records(fix.get("edits")):
        yield Prose(f"Keep {fix.get('file')} as it is.")
    yield from _consequences(fix)


def _consequences(fix: dict[str, Any]) -> Iterator[Block]:
    yield from (Prose(f"The constraint {dropped} cannot be kept.", "-") for dropped in words(fix.get("dropped")))
    if record(fix.get("packages")):
        yield Prose(f"It then gets{_basis(fix)}: {_packages(fix)}.", "-")
    moves = records(fix.get("moves"))
    changed = [move for move in moves if None not in (move.get("before"), move.get("after"))]
    lists = {
        "It changes": [f"{m.get('package')} from {m['before'] or '?'} to {m['after'] or '?'}" for m in changed],
        "It adds": [f"{m.get('package')} {m.get('after')}".strip() for m in moves if m.get("before") is None],
        "It takes out": [str(m.get("package")) for m in moves if m.get("after") is None],
    }
    yield from (Prose(f"{title}: {', '.join(items)}.", "-") for title, items in lists.items() if items)
    yield from (Prose(note, "-") for note in words(fix.get("notes")))


def _edit(edit: dict[str, Any]) -> Iterator[Block]:
    old, new = str(edit.get("old") or ""), str(edit.get("new") or "")
    where = f"In {edit.get('file')}" + (f", at line {edit['line']}" if edit.get("line") else "")
    lines = [line.strip() for line in old.splitlines()]
    shown = ", ".join(f"`{line}`" for line in lines[:3])
    if len(lines) > 3:
        shown += f" and {len(lines) - 3} more lines"
    yield Prose(
        f"{where}, in place of {shown}:" if old and new else f"{where}, add:" if new else f"{where}, delete {shown}."
    )
    if new:
        yield Code(new)


def _nodes(nodes: list[str], most: int) -> str:
    more = f" and {len(nodes) - most} more (`--format json` lists all)" if len(nodes) > most else ""
    return f"{len(nodes)} {'nodes' if len(nodes) > 1 else 'node'}: {', '.join(nodes[:most])}{more}"


def _basis(holder: dict[str, Any]) -> str:
    return f", {_BASES[holder['basis']]}" if holder.get("basis") in tuple(_BASES) else ""


def _packages(holder: dict[str, Any]) -> str:
    return ", ".join(f"{name} {version}".strip() for name, version in record(holder.get("packages")).items())


def generations_table(plan: dict[str, Any]) -> str:
    """Markdown, for a README."""
    tables, rows = [], records(plan.get("generations"))
    for file in dict.fromkeys(str(row.get("file")) for row in rows):
        lines = ["| GPU generation | For example | Lowest driver | Install |", "| --- | --- | --- | --- |"]
        for row in (row for row in rows if row.get("file") == file):
            commands = [f"`{line.replace('`', '')}`" for line in str(row.get("install") or "").splitlines()]
            note = str(row.get("note") or "").replace("<", "&lt;").replace("[", r"\[")
            install = "<br>".join([*(commands or ["Nothing within this project's constraints."]), *words(note)])
            cells = (row.get("architecture"), ", ".join(words(row.get("examples"))), row.get("driver") or "", install)
            lines.append("| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |")
        assumed = "".join(f" {note}" for note in words(plan.get("warnings")) if note.startswith("Assumed"))
        lines += "", f"For `{file.replace('`', '')}`, by gpucombo's catalog of {plan.get('catalog_date')}.{assumed}"
        tables.append("\n".join(lines))
    return "\n\n".join(tables)

"""Prints a result as text, Markdown or JSON."""

from __future__ import annotations

import json
import os
import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any, Iterator, TextIO

from gpucombo.output.blocks import Block, Heading, Prose, Table, as_markdown, as_text
from gpucombo.output.brief import brief, is_unsolved
from gpucombo.output.facts import report_line
from gpucombo.output.fleet import fleet_as_csv, lay_out_fleet
from gpucombo.output.layout import lay_out
from gpucombo.output.local_commands import for_interpreter
from gpucombo.output.plan import generations_table, lay_out_plan
from gpucombo.output.prometheus import as_prometheus
from gpucombo.probe.machine import personal_names
from gpucombo.result import Result, records

_VERBOSE = "`--verbose` gives the whole answer, and what it rests on."
_BRIEF = "`--format brief` prints what is known, scrubbed, to paste into a chat or an issue."


def show(result: Result, form: str, stream: TextIO, log: str = "", options: Namespace | None = None) -> None:
    """`log` is the text that was diagnosed. `options` are those of the command, where one was typed."""
    if form == "brief":
        _print(brief(result, log, personal_names()), stream)
        return
    if result.answer and result.python and form != "markdown":  # A bug report should not show a path of this machine.
        result = replace(result, answer=for_interpreter(result.answer, result.python))
    if form == "json":
        no_server = {"error": str(result.trouble), "report": result.report} if result.trouble and result.report else {}
        text = json.dumps({**(result.answer or {}), **no_server}, indent=2)
    elif form == "prometheus":
        text = as_prometheus(result)
    elif form == "markdown":
        text = as_markdown(lay_out(result, in_full=True))
    else:
        blocks = lay_out(result, in_full=bool(options and options.verbose))
        more = [Prose(sentence) for sentence in _more(result, options)] if options else []
        text = _for_a_terminal([*blocks, Heading("More"), *more] if more else blocks, stream)
    _print(text, stream)


def _more(result: Result, options: Namespace) -> Iterator[str]:
    if not options.verbose and (result.answer or {}).get("causes"):
        yield _VERBOSE
    if "brief" in options.formats and is_unsolved(result):
        yield _BRIEF


def show_plan(plan: dict[str, Any], form: str, stream: TextIO, *, table_alone: bool) -> None:
    if form == "json":
        text = json.dumps(plan, indent=2)
    elif form == "markdown":
        text = "\n\n".join(
            filter(None, [generations_table(plan), "" if table_alone else as_markdown(lay_out_plan(plan))])
        )
    else:
        text = _for_a_terminal(lay_out_plan(plan), stream)
    _print(text, stream)


def show_blocks(blocks: list[Block], form: str, stream: TextIO) -> None:
    _print(as_markdown(blocks) if form == "markdown" else _for_a_terminal(blocks, stream), stream)


def show_json(document: dict[str, Any], stream: TextIO) -> None:
    _print(json.dumps(document, indent=2), stream)


def show_reports(items: list[Any], form: str, stream: TextIO) -> None:
    rows = [(str(item.get("report_id")), report_line(item)) for item in records(items)]
    if form == "json":
        text = json.dumps({"items": items, "next": None}, indent=2)
    elif not rows:
        text = "This installation has no reports on the server."
    else:
        text = as_markdown([Table(rows)]) if form == "markdown" else "\n".join(map("  ".join, rows))
    _print(text, stream)


def show_machines(items: list[Any], form: str, stream: TextIO) -> None:
    if form == "json":
        show_json({"items": items, "next": None}, stream)
    elif form == "csv":
        _print(fleet_as_csv(records(items)).rstrip("\n"), stream)
    else:
        show_blocks(lay_out_fleet(records(items)), form, stream)


def _for_a_terminal(blocks: list[Block], stream: TextIO) -> str:
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb"
    width = min(shutil.get_terminal_size((100, 24)).columns - 1, 100)
    text = as_text(blocks, max(width, 40), colour)
    return f"\n{text}" if stream.isatty() or stream is sys.stderr else text


def _print(text: str, stream: TextIO) -> None:
    encoding = getattr(stream, "encoding", None) or "utf-8"  # Old machines often have the C locale.
    print(text.encode(encoding, "replace").decode(encoding), file=stream, flush=True)

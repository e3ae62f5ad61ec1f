"""The pieces that an answer is laid out in, and how each looks in a terminal and in Markdown."""

from __future__ import annotations

import re
import textwrap
from typing import NamedTuple, Sequence, Union


class Heading(NamedTuple):
    text: str
    status: int | None = None
    """The exit status, for the heading that states the verdict."""


class Prose(NamedTuple):
    """Commands in it stand between backticks."""

    text: str
    marker: str = ""
    is_nested: bool = False


class Code(NamedTuple):
    text: str
    is_nested: bool = False


class Table(NamedTuple):
    rows: Sequence[tuple[str, str]]


Block = Union[Heading, Prose, Code, Table]

_COLOURS = {None: "1", 0: "1;32", 1: "1;31", 3: "1;33"}
_COMMAND = re.compile(r"(`[^`]+`)")


def beneath_a_step(block: Block) -> Block:
    return block._replace(is_nested=True) if isinstance(block, (Prose, Code)) else block


def as_text(blocks: Sequence[Block], width: int, colour: bool) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            title = _wrap(block.text, "", width)
            lines += "", f"\x1b[{_COLOURS[block.status]}m{title}\x1b[0m" if colour else title
        elif isinstance(block, Prose):
            margin = "     " if block.is_nested else "  "
            lines.append(_wrap(block.text, f"{margin}{block.marker} " if block.marker else margin, width))
        elif isinstance(block, Code):
            # Never wrapped: it is there to be copied.
            lines.append(textwrap.indent(block.text, " " * (9 if block.is_nested else 6)))
        else:
            column = max(len(label) for label, _ in block.rows) + 2
            lines += (_wrap(value, "  " + label.ljust(column), width) for label, value in block.rows)
    return "\n".join(lines).strip("\n")


def _wrap(text: str, start: str, width: int) -> str:
    unbreakable = _COMMAND.sub(lambda command: command[0].replace(" ", "\0"), text)
    wrapped = textwrap.fill(
        unbreakable,
        width,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace("\0", " ")


def as_markdown(blocks: Sequence[Block]) -> str:
    parts: list[str] = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"{'####' if block.status is None else '###'} {_escaped(block.text)}")
        elif isinstance(block, Prose):
            parts.append(f"{block.marker} {_escaped(block.text)}".strip())
        elif isinstance(block, Code):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", block.text))])
            parts.append(f"{fence}\n{block.text}\n{fence}")
        else:
            cells = [[_escaped(cell).replace("|", r"\|") for cell in row] for row in block.rows]
            parts.append("\n".join(["| | |", "| --- | --- |", *(f"| {label} | {value} |" for label, value in cells)]))
        if isinstance(block, (Prose, Code)) and block.is_nested:
            parts[-1] = textwrap.indent(parts[-1], "   ")
    return "\n\n".join(parts)


def _escaped(text: str) -> str:
    """On one line, and with no markup but its commands."""
    pieces = _COMMAND.split(" ".join(text.split()))
    pieces[::2] = (re.sub(r"[\\`*\[\]<>&~#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", r"\\\g<0>", p) for p in pieces[::2])
    return "".join(pieces)

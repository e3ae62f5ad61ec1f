"""Talks to the person, on stderr: stdout is kept for the answer."""

from __future__ import annotations

import json
import os
import select
import sys
from contextlib import contextmanager, suppress
from typing import Any, Iterator

_PATIENCE = 120


def tell(message: str) -> None:
    if sys.stderr:
        print(message, file=sys.stderr, flush=True)


@contextmanager
def contained() -> Iterator[None]:
    """The user's error is the one that matters: a fault of ours, or Ctrl-C, costs one line and nothing else."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        with suppress(Exception):
            tell(f"gpucombo: the check did not finish: {str(error) or type(error).__name__}")


def someone_is_there() -> bool:
    try:
        attended = sys.stdin.isatty() and sys.stderr.isatty()
        # A background job that reads the terminal is stopped.
        return attended and (sys.platform == "win32" or os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp())
    except (AttributeError, OSError, ValueError):
        return False


def confirm(question: str) -> bool:
    """No, unless someone types yes. A job left in tmux must not wait for ever, nor take earlier typing for a reply."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    typed = sys.platform == "win32" or select.select([sys.stdin], [], [], _PATIENCE)[0]
    reply = sys.stdin.readline() if typed else ""
    tell("" if reply else "no\n")
    return is_yes(reply)


def is_yes(reply: str) -> bool:
    return reply.strip().lower() in ("y", "yes")


def ask_to_upload(report: dict[str, Any], server: str) -> bool:
    if not someone_is_there():
        return False
    tell(f"\nThis is the whole report:\n\n{compact_json(report)}\n")
    tell(f"It goes to {server} to be answered. If it is also stored there, it helps others")
    tell("with this hardware, and `gpucombo forget` deletes it again.")
    return confirm("Store it?")


def compact_json(value: Any, indent: str = "") -> str:
    """JSON that fits a screen: short values share a line."""
    flat = json.dumps(value)
    if len(flat) + len(indent) <= 120 or not isinstance(value, (dict, list)):
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        items = [f"{json.dumps(name)}: {compact_json(item, inner)}" for name, item in value.items()]
    else:
        items = [compact_json(item, inner) for item in value]
    lines = items[:1]
    for item in items[1:]:
        lines[-1:] = [f"{lines[-1]}, {item}"] if len(inner + lines[-1] + item) < 98 else [lines[-1] + ",", item]
    return "\n".join([flat[0], *(inner + line for line in lines), indent + flat[-1]])


def discard_output(descriptor: int) -> None:
    """For a stream whose reader has gone. Python flushes once more at exit, and would end with a status of its own."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)

"""Tells the kinds of project file apart, for the client and the engine. It imports no parser."""

from __future__ import annotations

import re
from typing import Literal

Kind = Literal["requirements", "pyproject", "uv.lock", "lock", "conda", "dockerfile"]

_BY_NAME: tuple[tuple[str, Kind | None], ...] = (
    (r"uv\.lock", "uv.lock"),
    (r"pylock(\..*)?\.toml|poetry\.lock", "lock"),
    (r"pyproject\.toml", "pyproject"),
    (r"(docker|container)file([._-].*)?|.*\.(docker|container)file", "dockerfile"),
    (r".*\.ya?ml", "conda"),
    (r".*\.(py|cfg|conf|ini|json|ipynb|csv|md|sh|nix|def)|pipfile.*|(pixi|uv)\.(toml|lock)|makefile", None),
)
_NEXT_INSTRUCTION = r"(?:[ \t]*(?:#.*)?\r?\n){0,20}(?i:RUN|COPY|ADD|ARG|ENV|WORKDIR|LABEL|USER|SHELL) "
# Each begins with a line break, which is far quicker to search for than the start of a line.
_BY_TEXT: tuple[tuple[re.Pattern[str], Kind], ...] = (
    (re.compile(r"\n\[\[package\]\]\r?\nname = .{1,200}\n(version = .{1,200}\n)?source = \{"), "uv.lock"),
    (re.compile(r"\n\[\[packages?\]\]\r?\nname = "), "lock"),
    (re.compile(r"\n\[(project|tool\.poetry[a-z.]*|tool\.uv[a-z.]*|dependency-groups)\]\s"), "pyproject"),
    (re.compile(r"\nFROM +(--\S+ +)?[\w$][^\s:/]{0,99}[:/$}]\S*( +(?i:as) +\S+)? *\r?\n"), "dockerfile"),
    # SQL and sentences also begin with that word, so here another instruction must follow.
    (re.compile(rf"\n(?:FROM|[Ff]rom) +(--\S+ +)?\S+( +(?i:as) +\S+)? *\r?\n{_NEXT_INSTRUCTION}"), "dockerfile"),
    (re.compile(r"\ndependencies: *\r?\n(\s{0,20}#.*\n){0,20}\s{0,20}- "), "conda"),
)


def kind_of(name: str, text: str) -> Kind | None:
    file = name.rpartition("/")[2].lower()
    by_name = [kind for pattern, kind in _BY_NAME if re.fullmatch(pattern, file)]
    if by_name:
        return by_name[0]
    return kind_by_text(text) or (None if file.endswith(".toml") else "requirements")


def kind_by_text(text: str) -> Kind | None:
    """None for a requirements file too, which has no mark of its own."""
    text = f"\n{text}\n"
    return next((kind for pattern, kind in _BY_TEXT if pattern.search(text)), None)

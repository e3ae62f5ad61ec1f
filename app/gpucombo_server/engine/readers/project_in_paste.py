"""Finds a project file in a paste, and parts it from what stands around it. Every paste comes by here."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from gpucombo.project_kinds import Kind, kind_by_text
from gpucombo_server.engine.catalog import Catalog

_NAMES: dict[Kind, str] = {
    "requirements": "requirements.txt",
    "pyproject": "pyproject.toml",
    "uv.lock": "uv.lock",
    "lock": "pylock.toml",
    "conda": "environment.yml",
    "dockerfile": "Dockerfile",
}
_LOOKED_AT = 20_000
"""Characters at the start of a paste. A file that begins later is in a log, which is read as one."""
_REQUIREMENT = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]{0,99})(?P<extras>\[[\w, -]{1,99}\])? ?"
    r"(?P<versions>(?:(?:[<>=!~]=|[<>]) ?\d[\w.*+!-]{0,50} ?,? ?){1,9}|@ \S+)?"
    r"(?P<marker> ?;.+)?(?: +--hash\S+)*(?: +#.*| *\\)?"
)
_OPTION = re.compile(r"(-[ifrce]|--(extra-index-url|index-url|find-links|requirement|constraint))[ =]\S+( +#.*)?")
# V100 on a line of its own is no package.
_GPU_NAME = re.compile(r"(?:[A-Za-z]{1,2}|(?i:[gr]tx|tesla-?[a-z]))?-?\d[\w-]*")
_TOML = re.compile(r"""\[\[?[\w.'" -]+\]\]?\s*(#.*)?$|[\w.'"-]+ *= *["'\[{\dtf]|\s|["'\]}]""")
_FLEET_HEADER = re.compile(
    r'\n(?=(?:[\w."\[\] ]{1,30}[,;\t]){0,8} ?"?(?:node|host)[ _]?(?:name)?"? ?[,;\t\r\n])'
    r"(?=[^\n]{0,300}(?:gpu|\bname))[^\n,;\t]{1,30}([,;\t])[^\n]{1,300}\n",
    re.IGNORECASE,
)
_OWN_LINES = {
    "dockerfile": re.compile(
        r"(ADD|ARG|CMD|COPY|ENTRYPOINT|ENV|EXPOSE|FROM|HEALTHCHECK|LABEL|RUN|SHELL|USER|VOLUME|WORKDIR) "
        r"|(add|arg|cmd|copy|entrypoint|env|expose|from|label|run|user|workdir) "
    ),
    "conda": re.compile(r"(name|channels|dependencies|prefix|variables):|\s*- |\s+\S"),
}


class PastedFile(NamedTuple):
    name: str
    text: str
    """The other lines are blank, so that its own keep their numbers."""
    around: str
    """With the file's comments, where people note their GPU."""
    fleet: str = ""
    """A CSV of nodes that stood beside it. Where that is all of the paste, the file is empty."""


def project_file_in(catalog: Catalog, text: str) -> PastedFile | None:
    text, fleet = _without_fleet(text.lstrip("\ufeff"))
    start = text[:_LOOKED_AT]
    is_list = len(text) < _LOOKED_AT and (_asks(catalog, start, bool(fleet)) or (fleet and not text.strip()))
    if not (kind := kind_by_text(start) or ("requirements" if is_list else None)):
        return None
    lines = text.splitlines()
    own = list(_own_lines(kind, lines))
    return PastedFile(
        _NAMES[kind],
        "\n".join(line if is_own else "" for line, is_own in zip(lines, own, strict=True)),
        "\n".join(line.partition("# ")[2] if is_own else line for line, is_own in zip(lines, own, strict=True)),
        fleet,
    )


def _without_fleet(text: str) -> tuple[str, str]:
    """The text with blank lines in place of a CSV of nodes, and that CSV."""
    if not (header := _FLEET_HEADER.search(f"\n{text[:_LOOKED_AT]}")):
        return text, ""
    before, lines = text[: header.start()], text[header.start() :].split("\n")
    rows = list(takewhile(lambda line: header[1] in line, lines))
    return (before + "\n" * len(rows) + "\n".join(lines[len(rows) :]), "\n".join(rows)) if rows[2:] else (text, "")


def _asks(catalog: Catalog, text: str, for_a_fleet: bool) -> bool:
    """Exact versions alone are what `pip freeze` prints, and are read as installed. Anything looser is a wish."""
    signs = (">=", "<", "~=", "-index-url", "--find-links", "\n-f ", "-i ")
    if len(text) > 2000 and not for_a_fleet and not any(sign in text for sign in signs):
        return False
    lines = [line.strip() for line in text.splitlines()]
    listed = [match for line in lines if (match := _REQUIREMENT.fullmatch(line))]
    owners = [(match, catalog.owners.get(match["name"].lower().replace("_", "-"))) for match in listed]
    ours = [match for match, package in owners if package and (package.projects or package.extends)]
    if for_a_fleet or any(_OPTION.fullmatch(line) and "://" in line for line in lines):
        return bool(ours)
    versions = [match["versions"] or "" for match in ours]
    # A bare name is a requirement among others. Alone, it may be a word of a sentence.
    among_others = len(listed) > 1 and 2 * len(listed) >= sum(map(bool, lines)) and not any(versions)
    loose = any(each and not re.fullmatch(r"== ?[^*,]+|@ .*", each) for each in versions)
    return loose or any(match["extras"] for match in ours) or (bool(ours) and among_others)


def _own_lines(kind: Kind, lines: list[str]) -> Iterator[bool]:
    until = None
    """What ends the many-lined string, here-document or instruction that a line is in."""
    for line in lines:
        if kind == "requirements":
            bare = line.strip()
            yield bool(_OPTION.fullmatch(bare) or (_REQUIREMENT.fullmatch(bare) and not _GPU_NAME.fullmatch(bare)))
        elif kind in _OWN_LINES:
            yield (own := bool(until or _OWN_LINES[kind].match(line)))
            opened = re.search(r"<<-?['\"]?(\w+)", line) if own else None
            if until in (None, "\\") and not line.lstrip().startswith("#"):
                until = opened[1] if opened else "\\" if own and line.rstrip().endswith("\\") else None
            elif line.strip() == until:
                until = None
        else:
            yield bool(until or _TOML.match(line))
            until = (None if until else '"""') if line.count('"""') % 2 else until

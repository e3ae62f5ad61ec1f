"""Undoes what terminals, loggers, editors and forums do to text, once, so that no reader has to."""

import html
import re
import string
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

from gpucombo.probe.excerpt import excerpt_of
from gpucombo_server.engine.readers.paste.decoding import as_text, unwrap_json

_ESCAPES = re.compile(
    r"[\x1b\u241b\ufffd]\[[0-9;?]{0,40}[A-Za-z]|\x1b\][^\x07\x1b]{0,200}\x07|\[[0-9][0-9;]{0,16}m(?!s\b)"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff\ud800-\udfff]")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u3001\u3002", ",")
    | dict.fromkeys(map(chr, range(0x2500, 0x2580)), " ")  # the frames around rich's tracebacks
    | {"\u0130": "I"}  # the one letter whose lower case is longer, which would shift every offset
)
_MARKUP = re.compile(r"```\w{0,12}$|`|\*\*|</?(?:br|pre|code|details|summary|p) ?/?>", re.M)
_LINK = re.compile(r"\[([^\[\]\n]{1,300})\]\([a-z+-]{2,30}:[^()\s]{1,600}\)")
# A word whose every backslash is a Markdown escape. In a Windows path some are followed by letters.
_ESCAPED_WORD = re.compile(r"(?<!\S)(?:[^\s\\]{0,80}\\[_*|#>\[\]+.=-]){1,40}[^\s\\]{0,80}(?!\S)")
_ENTITY = re.compile(r"&(?:#\d{1,6}|#x[0-9a-fA-F]{1,5}|amp|lt|gt|quot|nbsp|apos);")
_LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|FATAL)"
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_STAMP = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|\d\d[-/]\d\d ){_TIME}"
# These cannot be mistaken for content, so they go wherever they stand: a flattened paste has them mid-line.
_TAG_FORMS = [
    r"\[(?:rank|default)\d{1,5}\]:",  # torchrun
    r"[\[(][\w.:-]{0,40} ?pid=\d{1,8}(?:, [^)\n]{0,40})?[\])]",  # Ray, vLLM
    r"\[\d+,\d+\]<std...>:",  # mpirun
    rf"[IWEF]\d{{4}} {_TIME} \d{{1,16}} [\w./-]{{1,100}}:\d{{1,6}}\]",  # glog
    rf"{_STAMP} \| {_LEVEL} \| \S{{1,100}}:\d{{1,6}} -",  # loguru
    rf"[A-Z][a-z]{{2}} \d\d? {_TIME} \S{{1,60}} [\w.-]{{1,40}}(?:\[\d{{1,8}}\])?:",  # syslog
    rf"\[{_TIME}\]",
    # Python's logging and CI: a time stamp, perhaps with a level, a file or a logger's name around it.
    rf"(?:{_LEVEL} )?\[?{_STAMP}\]?:?(?: \[[\w/.]{{1,80}}:\d{{1,6}}\]| [-|](?: [\w.]{{1,60}} [-|])?(?= {_LEVEL}))?"
    rf"(?: \[{_LEVEL}\]:?| {_LEVEL}(?::| [-|])?)?(?= |$)",
]
_TAGS = re.compile(rf"(?<!\S)(?:{'|'.join(_TAG_FORMS)})", re.M)
_SIGN_OF_A_TAG = re.compile(r":(?:\d\d:|(?<=[\]>]:))|=(?<=pid=)")  # far quicker to rule out than _TAGS
_PREFIXES = re.compile(
    rf"^(?: ?(?:>(?!>> )|#\d{{1,3}} \d+\.\d+ |\[ ?\d+\.\d+\]|\d{{1,4}}:(?= |$)|[a-z][\w.-]{{0,40}}[_-]\d{{1,3}} \|"
    rf"|E(?= )|{_TIME} "
    rf"|\[(?:{_LEVEL}|std(?:out|err))\]:?|{_LEVEL}:[\w.]{{1,60}}:|{_LEVEL} [-|]|std(?:out|err)(?: F|:))){{1,6}}",
    re.M,
)
_TERMINAL_WIDTHS = (80, 100, 120, 132)
_LETTERS_ONLY = bytes(byte if chr(byte) in string.ascii_lowercase else ord(" ") for byte in range(256))
LONGEST_QUOTE = 400


@dataclass(frozen=True)
class Paste:
    text: str
    """Clean lines with single spaces."""

    @classmethod
    def of(cls, raw: str | bytes) -> Self:
        text = excerpt_of(unwrap_json(as_text(raw)))
        if "&" in text:
            text = _ENTITY.sub(lambda entity: html.unescape(entity.group()), text)
        lines = (_ESCAPES.sub("", text) if "[" in text or "]" in text else text).splitlines()
        text = _CONTROLS.sub("", "\n".join(_unwrapped(lines)))
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text.replace("\uff1a", ": ")).translate(_TYPOGRAPHY)
        text = _without_markup(_single_spaced(text))
        text = _without_common_label(text)
        bare = _PREFIXES.sub("", _TAGS.sub("", text) if _SIGN_OF_A_TAG.search(text) else text)
        return cls((text if bare == text else _single_spaced(bare)).replace(" :", ":"))

    @cached_property
    def flat(self) -> str:
        """One lower-case line with the same offsets as `text`. Readers match this, so line breaks never matter."""
        return self.text.replace("\n", " ").lower()

    @cached_property
    def words(self) -> frozenset[str]:
        words = self.flat.encode("ascii", "replace").translate(_LETTERS_ONLY).decode().split()
        # No table can list every exception's name, so each counts as the word that it ends in.
        return frozenset([*words, *(ending for ending in ("error", "exception") if ending in self.flat)])

    def original(self, start: int, end: int) -> str:
        return self.text[start:end].replace("\n", " ")

    def lines_at(self, start: int, end: int) -> str:
        """The lines that hold a match, cut to a length that can be quoted."""
        room = max(LONGEST_QUOTE - (end - start), 0) // 2
        before = self.text[max(start - room, 0) : start]
        after = self.text[end : end + room]
        head = before.rpartition("\n")[2] if "\n" in before or start <= room else f"...{before}"
        tail = after.partition("\n")[0] if "\n" in after or len(after) < room else f"{after}..."
        return f"{head}{self.original(start, end)}{tail}"


def _single_spaced(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def _without_markup(text: str) -> str:
    if any(sign in text for sign in ("`", "**", "</", "<br")):
        text = _single_spaced(_MARKUP.sub("", text))
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    if "\\" in text:
        text = _ESCAPED_WORD.sub(lambda word: word.group().replace("\\", ""), text)
    return text.replace("%2B", "+")


def _without_common_label(text: str) -> str:
    """Docker Compose starts every line with the service's name and a bar. One line that does is a table's."""
    label = re.match(r"[\w.-]{1,60} \|", text)
    lines = text.split("\n") if label else []
    if label and len(lines) > 1 and all(line.startswith(label.group()) for line in lines):
        return _single_spaced("\n".join(line[label.end() :] for line in lines))
    return text


def _unwrapped(lines: list[str]) -> list[str]:
    """Joins the lines that a terminal broke at its width, in the middle of words."""
    width = max(map(len, lines), default=0)
    # The rest of a broken line does not start like the line itself, as the next line of a log does.
    full = {a for a, b in pairwise(lines) if len(a) == width and a[:6] != b[:6] and not _is_table_row(a)}
    if not 40 <= width <= 240 or len({line[-12:] for line in full}) < (1 if width in _TERMINAL_WIDTHS else 3):
        return lines
    if len(full) == 1 and any(a in full and re.match(r"[A-Z][a-z]", b) for a, b in pairwise(lines)):
        return lines  # One full line before a new sentence or label is more likely chance.
    # An editor that wraps between words leaves many lines a little short, and a few full by chance.
    nearly_full = sum(
        len(line) < width <= len(line) + len(following.partition(" ")[0]) and not _is_table_row(line)
        for line, following in pairwise(lines)
    )
    if nearly_full > len(full):
        return lines
    return "".join(line if line in full else f"{line}\n" for line in lines).split("\n")


def _is_table_row(line: str) -> bool:
    return line[-1:] in "|+=\u2502\u256e\u256f" and line.lstrip("> ")[:1] in "|+=\u00b1\u2502\u256d\u2570"

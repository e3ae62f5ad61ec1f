"""Finds the table's signatures in a paste."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gpucombo.probe.matching import blanked, cuts_a_number
from gpucombo.probe.private_words import without_private_words
from gpucombo_server.engine.diagnosis.table import Signature
from gpucombo_server.engine.readers.paste.paste import Paste
from gpucombo_server.engine.readers.paste.phrases import Phrases

# What differs between two reports of one error: paths, addresses, quoted names, sizes and other numbers.
_INCIDENTAL = re.compile(
    r"""\S*[/\\]\S*|0x[0-9a-f]+|'[^']*'|"[^"]*"|\([^()]{6,}\)|\[[^\[\]]*\]|\d+(?:\.\d+)?(?: ?[kmgt]i?b| bytes)?"""
)
_WENT_ON = re.compile(r"(?i)warn|retry|recover|skipping|falling back|trying again|reducing")
_PROGRESS = re.compile(r"(?im)^.{0,80}?(?:\b(?:step|epoch|iter\w*|loss|batch)\b\W{0,3}\d|\d%\||it/s)")
_LINES_OF_WORK = 5
# A program with plug-ins reports those that it could not import, and then starts without them.
_IMPORT_FAILED = re.compile(r"(?i)importerror|no module named|cannot import|attributeerror")
_STARTED = re.compile(r"(?i)got prompt|starting server|running on local url|application startup complete")


@dataclass(frozen=True)
class Hit:
    signature: Signature
    line: str
    groups: dict[str, str] = field(default_factory=dict)
    survived: bool = False
    """The program went on after it, and another error ended it."""
    start: int = 0
    """Where its match stands in the paste."""

    @property
    def group_name(self) -> str:
        return unmatched(self.groups.get("message", self.line)) if self.signature.catch_all else self.signature.name


def unmatched(message: str) -> str:
    """A name for an error that the table lacks. It can be shown in public, since it gives none of the text away."""
    public = without_private_words(message[:400])  # So that a paste joins the group of what was stored.
    essence = " ".join(re.findall(r"[^\W\d_]+", _INCIDENTAL.sub(" ", public.lower()))[:24])
    return f"unmatched-{hashlib.sha256(essence.encode()).hexdigest()[:10]}"


class Matcher:
    def __init__(self, signatures: Iterable[Signature]) -> None:
        # Harmless messages come first, since what they cover is hidden from the rest; catch-alls come last.
        ordered = sorted(signatures, key=lambda signature: (not signature.harmless, signature.catch_all))
        self._phrases = Phrases((signature, signature.phrases) for signature in ordered)

    def hits(self, paste: Paste) -> list[Hit]:
        """At most one for each signature."""
        flat, hits, tried, ends = paste.flat, list[Hit](), set(), dict[str, int]()
        for signature, phrase in self._phrases.found(paste):
            if signature.catch_all and not all(
                hit.signature.harmless or _may_be_survived(hit, paste, ends[hit.signature.name]) for hit in hits
            ):
                break
            # Of a fault that can pass, the last one tells whether it did.
            if signature.name in tried or (start := _place_of(phrase, flat, last=signature.transient)) < 0:
                continue
            tried.add(signature.name)
            if not signature.pattern:
                hits.append(Hit(signature, paste.lines_at(start, start + len(phrase)), start=start))
                ends[signature.name] = _place_of(phrase, flat, last=True)
            elif match := signature.regex.search(flat, max(ends.values(), default=0) * signature.catch_all):
                if not signature.catch_all or all(hit.line != _hit(signature, paste, match).line for hit in hits):
                    hits.append(_hit(signature, paste, match))
                    ends[signature.name] = 0 if signature.harmless else match.start()
                if signature.harmless:
                    flat = blanked(flat, (found.span() for found in signature.regex.finditer(flat)))
        return _with_survivors(paste, hits, ends)


def _place_of(phrase: str, flat: str, *, last: bool) -> int:
    start = flat.rfind(phrase) if last else flat.find(phrase)
    while start >= 0 and cuts_a_number(phrase, flat, start + len(phrase)):
        start = flat.rfind(phrase, 0, start) if last else flat.find(phrase, start + 1)
    return start


def _may_be_survived(hit: Hit, paste: Paste, end: int) -> bool:
    if _IMPORT_FAILED.search(hit.line) and _STARTED.search(paste.text, end):
        return True
    return hit.signature.transient and bool(_WENT_ON.search(hit.line))


def _with_survivors(paste: Paste, hits: list[Hit], ends: dict[str, int]) -> list[Hit]:
    """Marks the warnings, and the faults that can pass, which work went on after."""
    fatal = [ends[hit.signature.name] for hit in hits if not (hit.signature.harmless or _WENT_ON.search(hit.line))]
    if len(hits) < 2 or not fatal:
        return hits

    def survived(hit: Hit) -> bool:
        between, warned = paste.text[ends[hit.signature.name] : max(fatal)], _WENT_ON.search(hit.line)
        if _IMPORT_FAILED.search(hit.line) and _STARTED.search(between):
            return True
        worked = len(_PROGRESS.findall(between)) >= _LINES_OF_WORK
        return bool((worked or (warned and "\n" in between)) if hit.signature.transient else warned and worked)

    return [replace(hit, survived=True) if survived(hit) else hit for hit in hits]


def _hit(signature: Signature, paste: Paste, match: re.Match[str]) -> Hit:
    if signature.catch_all:
        # Its pattern cannot know where the message ends, but the line does.
        message = paste.text[match.start() : match.end()].partition("\n")[0]
        line = paste.lines_at(match.start(), match.start() + len(message))
        return Hit(signature, line, {"message": message}, start=match.start())
    groups = {name: paste.original(*match.span(name)) for name, text in match.groupdict().items() if text}
    return Hit(signature, paste.lines_at(*match.span()), groups, start=match.start())

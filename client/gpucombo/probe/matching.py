"""Finds the table's errors in lines of output, by the rule that the engine's matcher follows."""

import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate
from typing import Iterable, Iterator, List, NamedTuple, Sequence, Tuple

from .known_errors import ERRORS, KnownError

Span = Tuple[int, int]


def plain(line: str) -> str:
    """As the tables' phrases and patterns expect it, but for its capitals."""
    line = unicodedata.normalize("NFKC", line)
    unmarked = line.replace("`", "").replace("**", "").replace("\u2019", "'").replace("\u0130", "I")
    return " ".join(unmarked.split()).replace(" :", ":")


class Found(NamedTuple):
    name: str
    line: int
    """Where it begins. A message may run on over several."""
    text: str
    """In lower case."""


def known_errors_in(lines: Sequence[str]) -> Iterator[Found]:
    lowered = [plain(line).lower() for line in lines]
    pieces = [f"{line} " if line else "" for line in lowered]
    flat, ends = "".join(pieces), list(accumulate(map(len, pieces)))
    # What a harmless message covers is hidden from the rest.
    for name, error in sorted(ERRORS.items(), key=lambda entry: entry[1].kind != "harmless"):
        spans = list(_spans(error, flat, ends))
        for start, end in spans:
            yield Found(name, bisect_right(ends, start), flat[start:end])
        if error.kind == "harmless":
            flat = blanked(flat, spans)


def blanked(text: str, spans: Iterable[Span]) -> str:
    """The text with these spans wiped out and every offset kept."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            pieces += [text[done:start], "\0" * (end - start)]
            done = end
    return "".join([*pieces, text[done:]])


def places_of(phrase: str, flat: str) -> Iterator[Span]:
    """Where it stands as whole words."""
    start = flat.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        if not (_is_inside_a_word(flat, start) or _is_inside_a_word(flat, end) or cuts_a_number(phrase, flat, end)):
            yield start, end
        start = flat.find(phrase, end)


def cuts_a_number(phrase: str, flat: str, end: int) -> bool:
    """Error 2 is not error 209."""
    return flat[end : end + 1].isdigit() and phrase.rpartition(" ")[2].lstrip("-").isdigit()


def _is_inside_a_word(flat: str, place: int) -> bool:
    return place > 0 and bool(re.fullmatch("[a-z]{2}", flat[place - 1 : place + 1]))


def _spans(error: KnownError, flat: str, ends: List[int]) -> Iterator[Span]:
    places = [place for phrase in error.phrases for place in places_of(phrase, flat)]
    if not (places and error.pattern):
        yield from places
        return
    pattern = re.compile(error.pattern)
    match = pattern.search(flat)
    while match:
        yield match.span()
        match = pattern.search(flat, ends[bisect_right(ends, match.start())])  # It may have run into the next error.

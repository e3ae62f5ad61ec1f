"""Small pieces of English that several parts of an answer share."""

from typing import Iterable, Sequence


def listing(items: Iterable[str], word: str = "and") -> str:
    """Such as "a, b and c"."""
    *most, last = list(items) or [""]
    return f"{', '.join(most)} {word} {last}" if most else last


def first_few(items: Sequence[str], most: int) -> str:
    """Such as "a, b and 7 more"."""
    return listing([*items[:most], f"{len(items) - most} more"] if len(items) > most else items)


def counted(number: int, noun: str = "installation") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""What a list asks of a combination."""

from typing import NamedTuple


class Match(NamedTuple):
    part: str
    """One of a combination's, `release` for a package that was installed on it, as in vllm==0.8.5, or `culprit` for
    one that an error came from."""
    values: tuple[str, ...] = ()
    """It is one of these. An empty string, alone, asks for a part that is not known."""
    starts: tuple[str, ...] = ()
    """Or it starts with one of these."""

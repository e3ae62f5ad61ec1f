"""What an error can mean and what to do then, for someone who has not told of their machine."""

from typing import NamedTuple

from gpucombo_server.engine.diagnosis.table import Meaning, Signature
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.render.reference import condition_of
from gpucombo_server.engine.schemas.answer import Cause
from gpucombo_server.engine.schemas.verdicts import SUREST_FIRST


class Reading(NamedTuple):
    cause: Cause
    conditions: tuple[str, ...]
    """It applies where one of these holds. With none, where no other reading does."""
    needs_an_install: bool
    """Its cure is another build, and which one depends on the machine."""


def readings(engine: Engine, signature: Signature) -> list[Reading]:
    """Those that need no condition come first, and then the surest. Those that say the same are one."""
    found: dict[tuple[object, ...], Reading] = {}
    for meaning in sorted(signature.means, key=_place):
        cause, condition = engine.in_general(meaning), condition_of(engine.table, meaning)
        reinstall = meaning.reinstalls(engine.table.causes[meaning.cause].reinstall)
        first = found.setdefault((cause.title, cause.steps), Reading(cause, (condition,), reinstall))
        conditions = tuple(dict.fromkeys([*first.conditions, condition]))
        found[cause.title, cause.steps] = first._replace(conditions=conditions)
    return [each if all(each.conditions) else each._replace(conditions=()) for each in found.values()]


def _place(meaning: Meaning) -> tuple[bool, int]:
    return bool(meaning.when - {"bundled"}), SUREST_FIRST.index(meaning.confidence)

"""Puts a question to the server or, when none is named or it is away, to the engine of the full distribution."""

from __future__ import annotations

import json
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Callable, Sequence
from urllib.parse import urlsplit

from gpucombo.errors import GpucomboError, RefusedError, ServerAwayError
from gpucombo.probe.machine import personal_names
from gpucombo.probe.scrub import scrub
from gpucombo.result import Result, words
from gpucombo.server import Server, harmless
from gpucombo.shell import quoted

Question = Callable[[Any], Any]
"""Calls `diagnose` or `lookup`, which a Server and the engine both have."""


def diagnosis(report: dict[str, Any]) -> Question:
    """The label and the machine are of use only in a stored report, so a question goes without them."""
    return lambda source: source.diagnose(
        {field: value for field, value in report.items() if field not in ("label", "machine")}
    )


def ask(server: Server, question: Question, report: dict[str, Any] | None = None) -> Result:
    try:
        return Result(question(server), report)
    except ServerAwayError as error:
        return ask_offline(question, report, error)
    except RefusedError as error:
        return Result(None, report, trouble=error)


def ask_about_text(server: Server, text: str) -> Result:
    """A log is mostly the user's own, so a server gets only what its answer needs."""
    names, engine = personal_names(), local_engine()
    if not engine:
        return _ask_about_fragments(server, scrub(text, names))
    trouble: GpucomboError | None = None
    try:
        if server.address and (reading := engine.read(text, names)):
            answer = server.diagnose_case(reading.question)
            return Result({**answer, "warnings": [*reading.warnings, *words(answer.get("warnings"))]})
    except (ServerAwayError, RefusedError) as error:  # An older server may not know the route, or an error's name.
        trouble = error
    # The engine reads it whole, since a line of quoted source can tell two causes apart.
    return ask_offline(lambda source: with_scrubbed_quotes(source.diagnose_text(text), names), None, trouble)


def _ask_about_fragments(server: Server, scrubbed: str) -> Result:
    # Only the thin client needs these, and their patterns take long to compile.
    from gpucombo.telling_lines import telling_lines
    from gpucombo.withholding import restored
    from gpucombo.withholding.stand_ins import StandIns

    held = StandIns()
    return ask(server, lambda source: restored(held, source.diagnose_text(telling_lines(scrubbed, held))))


def with_scrubbed_quotes(answer: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """People paste an answer into bug reports."""
    for cause in answer["causes"]:
        cause.update({field: scrub(cause[field], names) for field in ("line", "explanation") if cause[field]})
    return answer


def ask_offline(question: Question, report: dict[str, Any] | None, trouble: GpucomboError | None) -> Result:
    engine = local_engine()
    try:
        return Result(harmless(question(engine)) if engine else None, report, trouble=trouble)
    except ValueError as error:
        return Result(None, report, trouble=RefusedError(str(error)))


def how_to_get_an_answer(arguments: Sequence[str]) -> str:
    """For the thin client: the same command, run by the full distribution from where this client came from."""
    command = " ".join(map(quoted, ["uvx", "--from", _source() or "CLONE_OR_GIT_URL", "gpucombo", *arguments]))
    return f"For an answer with no server, run `{command}`. To use a server, name it with --server or GPUCOMBO_SERVER."


@lru_cache(maxsize=None)
def local_engine() -> Any:
    try:
        entry_points = metadata.distribution("gpucombo").entry_points
    except metadata.PackageNotFoundError:
        return None
    return next((entry.load()() for entry in entry_points if entry.group == "gpucombo.engine"), None)


def _source() -> str | None:
    """Installers note it in direct_url.json (PEP 610), without any password."""
    from urllib.request import url2pathname

    try:
        origin = json.loads(metadata.distribution("gpucombo-client").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    if "vcs_info" in origin:
        return f"{origin['vcs_info']['vcs']}+{origin['url']}"
    if "dir_info" not in origin:
        return None
    installed_from = Path(url2pathname(urlsplit(origin["url"]).path), origin.get("subdirectory", ""))
    return str(installed_from.parent) if (installed_from.parent / "pyproject.toml").exists() else None

"""What is stored of a report or a paste: the facts that were read from it, and its error lines."""

import json
from collections.abc import Sequence
from typing import TypeVar

from gpucombo.probe.error_lines import error_lines
from gpucombo.probe.excerpt import excerpt_of
from gpucombo.probe.private_words import public_gpu_name
from gpucombo.probe.public_versions import public_pin, public_version
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.pooling.admission import admitted
from gpucombo_server.engine.readers.additions import in_order_of_time
from gpucombo_server.engine.readers.report import saved_report
from gpucombo_server.engine.schemas.fingerprint import Fingerprint, Value
from gpucombo_server.engine.schemas.report import Observation, Report

Seen = TypeVar("Seen", bound=Observation)

_known_clean: set[str] = set()


def scrubbed(engine: Engine, observation: Seen) -> Seen:
    """Fields other than errors, versions, attempts and GPUs' names have patterns that leave no room for a path."""
    changes: dict[str, object] = {}
    fingerprint = observation.fingerprint
    if observation.error and (error := _error_lines(observation.error, 200_000)) != observation.error:
        changes["error"] = error
        fingerprint = _with_facts_of(engine, fingerprint, observation.error, error)
    errors = [probe.error and _error_lines(probe.error, 20_000) for probe in observation.probes]
    if errors != [probe.error for probe in observation.probes]:
        changes["probes"] = _with_each(observation.probes, "error", errors)
    names = [gpu.name and public_gpu_name(gpu.name) for gpu in fingerprint.gpus]
    if names != [gpu.name for gpu in fingerprint.gpus]:
        fingerprint = fingerprint.model_copy(update={"gpus": _with_each(fingerprint.gpus, "name", names)})
    fingerprint = _without_private_tags(fingerprint)
    if fingerprint is not observation.fingerprint:
        changes["fingerprint"] = fingerprint
    if isinstance(observation, Report) and observation.attempts:
        changes["attempts"] = tuple(attempt for attempt in observation.attempts if admitted(engine.catalog, attempt))
    return observation.model_copy(update=changes) if changes else observation


def read_paste(engine: Engine, paste: str) -> Observation:
    # Where something was added later, only the engine knows which of the errors still stand.
    is_continued = bool(in_order_of_time(paste)[1:])
    is_saved = not is_continued and bool(saved_report(paste))
    paste = paste if is_saved or is_continued else excerpt_of(paste)
    seen = engine.read.observation(paste)
    if seen.error and not is_saved:
        # The engine gives the lines that it knows today. A later rule may need the others.
        lines = (not is_continued and error_lines(paste, unknown_too=False)) or error_lines(seen.error)
        seen = seen.model_copy(update={"error": lines or None})
    return scrubbed(engine, seen)


def shareable(engine: Engine, paste: str) -> str:
    """As the text of a report, which reads back as itself: so what is shown can be edited, and sent to be stored."""
    fields = read_paste(engine, paste).model_dump(mode="json", exclude_defaults=True)
    return json.dumps({"fingerprint": {}} | fields, indent=1, ensure_ascii=False) if fields else ""


def _with_facts_of(engine: Engine, fingerprint: Fingerprint, text: str, kept: str) -> Fingerprint:
    """A report that was not made by the probe may state its machine only in the lines that are dropped."""
    if fingerprint.gpus and fingerprint.framework_version:
        return fingerprint
    if kept.count("\n") >= text.count("\n"):
        return fingerprint  # Only words went. A client takes those out too, and its repeat must equal what is stored.
    read, still_read = engine.read.observation(excerpt_of(text)).fingerprint, engine.read.observation(kept).fingerprint
    if fingerprint.framework and read.framework not in (None, fingerprint.framework):
        return fingerprint
    lost = {field: value for field, value in read if value != getattr(still_read, field)}
    gaps = {field: value for field, value in lost.items() if getattr(fingerprint, field) in (None, (), {})}
    return fingerprint.model_copy(update=gaps) if gaps else fingerprint


def _without_private_tags(fingerprint: Fingerprint) -> Fingerprint:
    versions = [library.version and public_version(library.version) for library in fingerprint.libraries]
    public = {
        "packages": {name: public_version(version) for name, version in fingerprint.packages.items()},
        "pins": {name: tuple(filter(None, map(public_pin, pins))) for name, pins in fingerprint.pins.items()},
        "libraries": _with_each(fingerprint.libraries, "version", versions),
    }
    changes = {field: value for field, value in public.items() if value != getattr(fingerprint, field)}
    return fingerprint.model_copy(update=changes) if changes else fingerprint


def _with_each(items: Sequence[Value], field: str, texts: Sequence[str | None]) -> tuple[Value, ...]:
    pairs = zip(items, texts, strict=True)
    return tuple(item if text is None else item.model_copy(update={field: text}) for item, text in pairs)


def _error_lines(text: str, limit: int) -> str:
    """Probes' errors repeat word for word. Only those that held nothing personal are remembered."""
    if text in _known_clean:
        return text
    if (clean := error_lines(text)) == text and len(text) <= 1000:
        if len(_known_clean) >= 1024:
            _known_clean.clear()
        _known_clean.add(text)
    return clean[-limit:]

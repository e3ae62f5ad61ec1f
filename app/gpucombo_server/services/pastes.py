"""Takes in what people paste and attach: tells text from other files, and makes one paste of several."""

import json
import re
from collections.abc import Sequence

from gpucombo.probe.excerpt import excerpt_of
from gpucombo_server.engine.diagnosis.facts import Error
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.readers.additions import ADDED
from gpucombo_server.engine.readers.errors import with_their_facts
from gpucombo_server.engine.readers.paste import Paste
from gpucombo_server.engine.readers.paste.decoding import as_text, unwrap_json
from gpucombo_server.engine.readers.report import DamagedReportError, is_report, saved_report
from gpucombo_server.engine.schemas.report import Observation
from gpucombo_server.services.errors import InvalidError

_KINDS = {
    "an image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0|MM\0\*|\0...ftyp", re.S),
    "a PDF": re.compile(rb"%PDF-"),
    "an archive or an office document": re.compile(rb"PK\x03\x04|\x1f\x8b\x08|7z\xbc\xaf|\xfd7zXZ|\x28\xb5\x2f\xfd"),
}
# Logs do hold zeros, bells, backspaces and escapes. The other control characters are a tenth of random bytes.
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\x7f]")
_SAMPLE, _MOST_CONTROLS = 4096, 0.05
_NOT_TEXT = "not text. Copy the text itself from the terminal, or send the log file"
_LONGEST_ERROR = 200_000


class NotTextError(InvalidError):
    def __init__(self, reason: str) -> None:
        self.reason = reason
        super().__init__(f"body: {self.reason}", field="body")


def text_of(raw: str | bytes) -> str:
    """Raises NotTextError: any bytes can be decoded, and among enough of them some look like a GPU's name."""
    for kind, start in _KINDS.items():
        if isinstance(raw, bytes) and start.match(raw):
            raise NotTextError(f"is {kind}, {_NOT_TEXT}")
    sample = (text := as_text(raw))[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > max(len(sample) * _MOST_CONTROLS, 3):
        raise NotTextError(f"is binary data, {_NOT_TEXT}")
    try:
        saved_report(text)
    except DamagedReportError as error:
        raise NotTextError(f"cannot be read: {error}") from None
    return text


def joined(engine: Engine, earlier: str, texts: Sequence[str]) -> str:
    """`earlier` has been answered already, and `texts` are given now."""
    return f"\n{ADDED}\n".join(filter(None, [earlier, _side_by_side(engine, texts)]))


def _side_by_side(engine: Engine, texts: Sequence[str]) -> str:
    """A notebook or a saved report is only recognised while it stands alone."""
    if len(texts) == 1:
        return texts[0]
    if not (report := next(filter(is_report, texts), None)):
        return "\n".join(map(shortened, texts))
    # A report is exact, so the rest only adds its errors and fills the report's gaps.
    seen, others = (
        engine.read.observation(report),
        [engine.read.observation(text) for text in texts if text is not report],
    )
    fingerprint = with_their_facts(seen.fingerprint, [Error(Paste(""), (), other.fingerprint) for other in others])
    error = "\n".join(part.error for part in (seen, *others) if part.error)[-_LONGEST_ERROR:]
    fields = Observation(probes=seen.probes, fingerprint=fingerprint, error=error or None)
    return json.dumps({"fingerprint": {}} | fields.model_dump(mode="json", exclude_defaults=True), indent=1)


def shortened(text: str) -> str:
    """What is read of it."""
    parts = (part if is_report(part) else excerpt_of(unwrap_json(part)) for part in text.split(ADDED))
    return f"\n{ADDED}\n".join(parts)

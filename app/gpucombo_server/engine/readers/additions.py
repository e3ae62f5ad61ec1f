"""What someone adds to a paste after an answer. Later facts win, and an error goes with the state that it came from."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpucombo.wording import first_few
from gpucombo_server.engine.diagnosis import Hit
from gpucombo_server.engine.readers.paste.claims import BUILD_FIELDS
from gpucombo_server.engine.schemas.fingerprint import FRAMEWORK_NAMES, Fingerprint, Gpu
from gpucombo_server.engine.schemas.report import Probe
from gpucombo_server.engine.versions import agree, parts

ADDED = "--- Added later ---"
"""The line that the dashboard puts before an addition."""

Gpus = tuple[Gpu, ...]

_MOST_PARTS = 10
_MOST_NAMED = 4
_LONGEST_WRITTEN = 200_000
"""A longer text is a log, in which nobody announces an addition."""
_ANNOUNCED = re.compile(
    r"^(?:[#* ]*(?:update|edit)(?: \d)?[* ]*:(?! *\d)"
    r"|(?:i |ok,? i )?(?:ran|followed|did|after running|after following) (?:that|the|your) (?:command|advice|fix)\b)",
    re.MULTILINE | re.IGNORECASE,
)
_START_OF_A_LIST = re.compile(r"^(?:Package +Version|PyTorch version: )", re.MULTILINE)
_EXCEPTION = re.compile(r"\b\w+(?:Error|Exception): |\bTraceback \(most|\bERROR: ")
_ERROR_STANDS = re.compile(
    r"\b(?:sorry|oops|correction|my (?:mistake|bad)|i meant|typo|same (?:error|problem|issue|result|crash)"
    r"|still (?:fails|crashes|get|see|happens|broken|there)|did(?:n't| not) (?:help|work))\b",
    re.IGNORECASE,
)
_OF_THE_MACHINE = {"driver": "driver", "python": "Python", "toolkit": "CUDA toolkit"}
_OF_AN_ENVIRONMENT = {*BUILD_FIELDS, "packages", "extensions", "pins", "binaries", "libraries", "cudnn_loaded"}
_OLD_ERROR = "The earlier error came before that change, so it is left out. If it comes back, add it again."
_CURED = "nvidia-smi works now, so the earlier error is left out. If it comes back, add it again."
_NEW_ERROR = "This answer is for the error that was added. The earlier one is left out."


class Told(NamedTuple):
    """What one part of a paste tells, or several in a row."""

    fingerprint: Fingerprint
    text: str
    """Where its errors are."""
    hits: Sequence[Hit]
    probes: tuple[Probe, ...] = ()
    warnings: tuple[str, ...] = ()
    is_exact: bool = False
    """It is a report."""

    @property
    def errors(self) -> set[str]:
        return {hit.group_name for hit in self.hits if not hit.signature.harmless}


def in_order_of_time(text: str) -> list[str]:
    """The text as its first part and each addition."""
    found = text.split(ADDED)
    if not found[1:] and len(text) <= _LONGEST_WRITTEN:
        starts = [match.start() for match in _ANNOUNCED.finditer(text)] or _second_list(text)
        found = [text[start:end] for start, end in pairwise([0, *starts, len(text)])]
    found = [part for part in found if part.strip()]
    return ["".join(found[: 1 - _MOST_PARTS]), *found[1 - _MOST_PARTS :]] if found[_MOST_PARTS:] else found or [text]


def _second_list(text: str) -> list[int]:
    """People also paste a list that works, for comparison. No error follows that one."""
    lists = list(_START_OF_A_LIST.finditer(text))
    repeated = [later for later in lists[1:] if later[0][:2] == lists[0][0][:2]]
    return [repeated[-1].start()] if repeated and _EXCEPTION.search(text, repeated[-1].end()) else []


def followed_by(earlier: Told, later: Told, is_one_gpu: Callable[[Gpu, Gpu], bool]) -> Told:
    old, new = earlier.fingerprint, later.fingerprint
    gpus, other_gpus = _gpus(old.gpus, new.gpus, is_one_gpu)
    installs, updates = [*_installs(old, new)], [*_updates(old, new)]
    has_changed = bool(installs or updates) and not _ERROR_STANDS.search(later.text)
    why_past = _why_the_error_is_past(earlier, later, has_changed)
    is_past = has_changed or bool(why_past)

    warnings = list(later.warnings if installs or updates else dict.fromkeys(earlier.warnings + later.warnings))
    if changes := [*other_gpus, *installs, *updates]:
        warnings.append(f"What was added is taken as the present state: {first_few(changes, _MOST_NAMED)}.")
    warnings += [why_past] if why_past else []
    return Told(
        new if later.is_exact else _updated(old, new, gpus, is_reinstalled=has_changed),
        later.text if is_past else f"{earlier.text}\n{later.text}",
        later.hits if is_past else (*earlier.hits, *later.hits),
        later.probes if later.is_exact or changes else earlier.probes,
        tuple(warnings),
        later.is_exact or (earlier.is_exact and not installs),
    )


def _why_the_error_is_past(earlier: Told, later: Told, has_changed: bool) -> str | None:
    if earlier.errors <= later.errors:
        return None
    lists_gpus = later.fingerprint.gpus and later.fingerprint.driver_cuda
    is_cured = lists_gpus and any(hit.signature.from_nvidia_smi for hit in earlier.hits)
    if later.errors:
        return _NEW_ERROR if has_changed or is_cured or _EXCEPTION.search(later.text) else None
    return _CURED if is_cured else _OLD_ERROR if has_changed else None


def _gpus(old: Gpus, new: Gpus, is_one: Callable[[Gpu, Gpu], bool]) -> tuple[Gpus, list[str]]:
    """Those that count, and how they differ from the earlier ones."""
    before, now = (" and ".join({gpu.name: None for gpu in gpus if gpu.name}) for gpus in (old, new))
    if before and now and not any(is_one(one, other) for one in old for other in new):
        return new, [f"the {now} in place of the {before}"]
    # A GPU's name does not replace all that was measured of it.
    return max(old, new, key=lambda gpus: (len(gpus), sum(len(gpu.model_dump(exclude_none=True)) for gpu in gpus))), []


def _updated(old: Fingerprint, new: Fingerprint, gpus: Gpus, is_reinstalled: bool) -> Fingerprint:
    stated = {field: value for field, value in vars(new).items() if value not in (None, (), {})}
    if _is_another_build(old, new):
        # Packages move with their framework. After a mere correction of its version, they stay.
        outdated = _OF_AN_ENVIRONMENT if is_reinstalled else BUILD_FIELDS
    else:
        outdated = {"packages", "extensions"} if _is_a_whole_list(old, new) else set()
    if _differ(old.driver, new.driver):
        outdated = {*outdated, "driver_cuda", "cuda_available"}
    kept = {field: value for field, value in vars(old).items() if field not in outdated}
    # "Driver 535" does not replace 535.104.05.
    stated = {field: value for field, value in stated.items() if not _adds_nothing(kept.get(field), value)}
    packages = {**kept.get("packages", {}), **new.packages}
    return Fingerprint.model_validate(kept | stated | {"gpus": gpus, "packages": packages})


def _adds_nothing(old: object, new: object) -> bool:
    return isinstance(old, str) and isinstance(new, str) and old.startswith(f"{new}.")


def _is_a_whole_list(old: Fingerprint, new: Fingerprint) -> bool:
    """Then what it lacks was removed."""
    return len(new.packages) > 2 and 2 * len(old.packages.keys() & new.packages.keys()) > len(old.packages)


def _is_another_build(old: Fingerprint, new: Fingerprint) -> bool:
    return any(_differ(getattr(old, f), getattr(new, f)) for f in ("framework", "framework_version", "backend", "cuda"))


def _differ(old: str | None, new: str | None) -> bool:
    if not (old and new):
        return False
    return not agree(old, new) if parts(old) and parts(new) else old != new


def _installs(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    if _is_another_build(old, new):
        yield f"{_build(new, old)} in place of {_build(old, old)}"
    else:
        yield from _other_releases(old.packages, new.packages)
        if _is_a_whole_list(old, new):
            yield from (f"no {name}" for name in old.packages if name not in new.packages)


def _other_releases(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name, version in new.items():
        other_tags = "+" in version and "+" in old.get(name, "") and version != old[name]
        if other_tags or _differ(old.get(name), version):
            yield f"{name} {version} in place of {old[name]}"


def _updates(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    for field, label in _OF_THE_MACHINE.items():
        if _differ(before := getattr(old, field), now := getattr(new, field)):
            yield f"{label} {now} in place of {before}"


def _build(fingerprint: Fingerprint, earlier: Fingerprint) -> str:
    name = FRAMEWORK_NAMES[fingerprint.framework or earlier.framework or "pytorch"]
    backend = fingerprint.backend not in (None, "cuda") and f"for {str(fingerprint.backend).upper()}"
    accelerator = backend or (fingerprint.cuda and f"with CUDA {fingerprint.cuda}")
    return " ".join(filter(None, [name, fingerprint.framework_version, accelerator]))

"""Runs the readers over a paste and merges what they claim into one fingerprint."""

from dataclasses import dataclass
from typing import Any

from gpucombo.probe.matching import blanked
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.readers.paste.claims import Claim, Trust, choose_framework, claims_of, settle
from gpucombo_server.engine.readers.paste.format import load_formats
from gpucombo_server.engine.readers.paste.gpus import GpuReader, Mention
from gpucombo_server.engine.readers.paste.packages import PackageReader
from gpucombo_server.engine.readers.paste.paste import Paste
from gpucombo_server.engine.readers.paste.phrases import Phrases
from gpucombo_server.engine.readers.paste.typed import typed_claims, typed_gpus
from gpucombo_server.engine.schemas.fingerprint import Fingerprint
from gpucombo_server.engine.versions import is_linux_driver, major_minor, parts


@dataclass(frozen=True)
class Reading:
    fingerprint: Fingerprint
    warnings: tuple[str, ...] = ()
    typed: frozenset[str] = frozenset()
    """The fields that rest only on what a person typed."""


_NOTHING = Reading(Fingerprint())


class PasteReader:
    def __init__(self, catalog: Catalog) -> None:
        self._formats = load_formats()
        self._markers = Phrases((form.name, form.markers) for form in self._formats)
        self._gpus = GpuReader(catalog)
        self.may_be_one_gpu = self._gpus.may_be_one
        self._packages = PackageReader(catalog)
        self._extensions = {
            n for n, package in catalog.owners.items() if package.kind == "extension" and package.from_source
        }

    def read(self, paste: Paste, *, only_messages: bool = False, least: Trust = Trust.aside) -> Reading:
        """`only_messages` reads just what errors say about the machine, for when a probe has told the rest."""
        claims: list[Claim] = []
        mentions: list[Mention] = []
        taken: list[tuple[int, int]] = []
        paths: list[tuple[int, int]] = []
        marked = {name for name, _ in self._markers.found(paste)}
        for form in self._formats:
            if (form.name in marked or not form.markers) and (form.trust == Trust.message or not only_messages):
                for rule, match in form.matches(paste):
                    (paths if form.trust == Trust.path else taken).append(match.span())
                    claims += form.claims(rule, match)
                    mentions += self._gpus.mentions(paste, match, rule.trust or form.trust)
        if not only_messages:
            # Each reader sees only what the more exact ones left. A wheel's name may stand inside a path.
            for span, found in self._packages.read(blanked(paste.flat, taken)):
                paths.append(span)
                claims += found
            rest = blanked(paste.flat, taken + paths)
            claims += typed_claims(rest)
            mentions += typed_gpus(self._gpus, paste, rest)
        claims = [claim for claim in claims if claim.trust >= least]
        mentions = [mention for mention in mentions if mention.trust >= least]
        return self._merge(claims, mentions) if claims or mentions else _NOTHING

    def _merge(self, claims: list[Claim], mentions: list[Mention]) -> Reading:
        framework = choose_framework(claims)
        winners, warnings = settle(claims, framework)
        fields: dict[str, Any] = {field: claim.value for field, claim in winners.items() if "." not in field}
        packages = {field.partition(".")[2]: str(claim.value) for field, claim in winners.items() if "." in field}
        fields |= {
            "framework": framework,
            "gpus": self._gpus.merge(mentions),
            "packages": dict(list(packages.items())[:500]),
        }
        fields["extensions"] = tuple(name for name in packages if name in self._extensions)
        for field, version in _from_library_packages(fields, packages).items():
            for claim in claims_of(field, version, Trust.listing, "", None):
                fields.setdefault(field, claim.value)
        _settle_the_system(fields, winners)
        if fields.get("backend") == "cpu" and any((c.field, c.value) == ("backend", "xpu") for c in claims):
            fields["backend"] = "xpu"  # It too says that it was not compiled with CUDA.
        if fields.get("backend") not in (None, "cuda"):
            if "cuda" in winners and winners["cuda"].trust > winners["backend"].trust:
                fields["backend"] = "cuda"
            else:
                fields |= {"cuda": None, "cudnn": None}
        typed = frozenset(field for field, claim in winners.items() if claim.trust <= Trust.typed)
        return Reading(Fingerprint.model_validate(fields), tuple(warnings), typed)


def _settle_the_system(fields: dict[str, Any], winners: dict[str, Claim]) -> None:
    """People name the system that they sit at, which need not be the one where it ran."""
    os, trust = fields.get("os"), winners["os"].trust if "os" in winners else Trust.aside
    if fields.get("wsl") and trust <= max(winners["wsl"].trust, Trust.typed):
        fields["os"] = "linux"
    elif os == "windows":
        fields.pop("wsl", None)
        if trust <= Trust.typed and is_linux_driver(fields.get("driver")):
            del fields["os"]
    elif os == "macos" and trust <= Trust.path and (fields["gpus"] or "driver" in fields):
        del fields["os"]


def _from_library_packages(fields: dict[str, Any], packages: dict[str, str]) -> dict[str, str]:
    """What the CUDA packages beside a framework say about it. That depends on how it was installed."""
    found = {}
    if fields["framework"] != "pytorch":
        candidates = {"toolkit": [packages.get("cudatoolkit")]}
    elif fields.get("installer") == "pip":
        runtimes = [version for name, version in packages.items() if name.startswith("nvidia-cuda-runtime")]
        candidates = {"cuda": [runtimes[0] if len(runtimes) == 1 and parts(runtimes[0]) > (11,) else None]}
    else:
        toolkits = [packages.get(name) for name in ("pytorch-cuda", "cudatoolkit", "cuda-version")]
        candidates = {"cuda": toolkits, "cudnn": [packages.get("cudnn")]}
    for field, versions in candidates.items():
        if version := next(filter(None, versions), None):
            found[field] = version if field == "cudnn" else major_minor(version)
    major = (fields.get("cuda") or found.get("cuda") or "").partition(".")[0]
    cudnns = [version for name, version in packages.items() if name.startswith(f"nvidia-cudnn-cu{major}")]
    return found | ({"cudnn": cudnns[0]} if len(cudnns) == 1 else {})

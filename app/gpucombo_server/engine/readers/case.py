"""A case is all that an answer rests on, without the text that it was read from. A link carries one.

It holds catalog names, version numbers and the names of signatures, and gives the same answer as its paste.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Self

from packaging.utils import canonicalize_name
from pydantic import Field, StringConstraints, model_validator

from gpucombo.probe.public_versions import public_pin, public_version
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.diagnosis import Hit
from gpucombo_server.engine.diagnosis.facts import Error, Pointers
from gpucombo_server.engine.diagnosis.pointers import MOST_COMPONENTS, MOST_REQUIREMENTS, REQUIREMENT, SYMBOL
from gpucombo_server.engine.diagnosis.table import Table
from gpucombo_server.engine.readers.paste import Paste
from gpucombo_server.engine.schemas.fingerprint import Fingerprint, Gpu, IdentifiedGpu, Setup, Value
from gpucombo_server.engine.schemas.report import Observation, Probe

if TYPE_CHECKING:
    from gpucombo_server.engine.analysis import Analysis

Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_-]{1,100}$")]
Requirements = Annotated[
    tuple[Annotated[str, StringConstraints(pattern=f"^{REQUIREMENT.pattern}$")], ...],
    Field(max_length=MOST_REQUIREMENTS),
]

UNLISTED = "unlisted"
_MAKERS = frozenset({"nvidia", "amd", "radeon", "instinct", "apple", "intel", "mobile", "notebook"})
_WORD = re.compile(r"[^\W_]+")
_MODEL_NUMBER = re.compile(r"(?:rtx|gtx|gfx|sxm|hbm|[a-z]{0,2})[0-9]{1,4}(?:super|xtx|[a-z]{0,2})")
# A number, or the name of a library or a symbol of the GPU stack.
_DETAIL = re.compile(
    r"[0-9]{1,6}(?:\.[0-9]{1,6}){0,3}|(?:lib)?(?:cu|nv|nccl|npp|hip|roc|torch|c10|glibc|cxxabi)[\w-]{0,60}(?:\.so|\.dll)?(?:\.[0-9]+){0,3}",
    re.IGNORECASE | re.ASCII,
)


class UnknownNameError(ValueError):
    pass


class NamedError(Value):
    signature: Name
    details: Annotated[dict[Name, str], Field(max_length=10)] = {}
    """The groups of the signature's pattern, such as the missing library."""
    unmatched: Annotated[str, StringConstraints(pattern=r"^unmatched-[0-9a-f]{10}$")] | None = None
    """For an error that the table lacks, the hash that its reports are grouped by."""
    survived: bool = False
    probe: Annotated[int, Field(ge=0)] | None = None
    """An index into the case's `probes`."""
    is_failure: bool = True


class Case(Fingerprint):
    inferred: Fingerprint = Fingerprint()
    errors: Annotated[tuple[NamedError, ...], Field(max_length=256, fail_fast=True)] = ()
    culprit: Name | None = None
    clues: Annotated[tuple[Name, ...], Field(max_length=100, fail_fast=True)] = ()
    components: Annotated[tuple[Name, ...], Field(max_length=MOST_COMPONENTS)] = ()
    symbol: Annotated[str, StringConstraints(pattern=f"^{SYMBOL}$")] | None = None
    tried: Annotated[tuple[Annotated[str, Field(max_length=200)], ...], Field(max_length=100, fail_fast=True)] = ()
    advised: Requirements = ()
    worked: Requirements = ()
    probes: Annotated[tuple[Probe, ...], Field(max_length=256, fail_fast=True)] = ()
    pasted: bool = True
    guessed: bool = False

    @model_validator(mode="after")
    def _indexes_are_in_range(self) -> Self:
        Observation(fingerprint=Fingerprint(gpus=self.gpus), probes=self.probes)
        if any(error.probe is not None and error.probe >= len(self.probes) for error in self.errors):
            raise ValueError("an error names a probe that is not listed")
        return self

    @classmethod
    def of(cls, catalog: Catalog, analysis: "Analysis") -> Self:
        setup, situation = analysis.setup, analysis.situation
        facts = {name: getattr(setup, name) for name in Fingerprint.model_fields} | _public_facts(catalog, setup)
        pointers = situation.pointers if situation else Pointers()
        return cls(
            **{name: value for name, value in facts.items() if name not in setup.inferred},
            inferred=Fingerprint(**{name: facts[name] for name in setup.inferred}),
            errors=tuple(_named(catalog, analysis)),
            culprit=pointers.culprit.name if pointers.culprit else None,
            clues=tuple(sorted(pointers.clues)),
            components=pointers.components,
            symbol=pointers.symbol,
            tried=pointers.tried,
            advised=pointers.advised,
            worked=pointers.worked,
            probes=tuple(_public_probe(catalog, probe) for probe in analysis.probes),
            pasted=analysis.pasted,
            guessed=not analysis.environment.framework.certain,
        )

    def setup(self, catalog: Catalog) -> Setup:
        stated = {name: getattr(self, name) for name in Fingerprint.model_fields}
        inferred = {name: value for name, value in vars(self.inferred).items() if value and not stated[name]}
        gpus = tuple(map(catalog.identify, self.gpus))
        return Setup().model_copy(update=stated | inferred | {"gpus": gpus, "inferred": tuple(sorted(inferred))})

    def recalled_errors(self, catalog: Catalog, table: Table) -> Iterator[Error]:
        """Raises UnknownNameError, as for a link that was made by a newer release."""
        unknown = {error.signature for error in self.errors} - table.signatures.keys()
        unknown |= {self.culprit or ""} - {"", *catalog.packages}
        if unknown:
            raise UnknownNameError(", ".join(sorted(unknown)))
        # These only refine an answer, and the table gains and loses them from one release to the next.
        pointers = Pointers(
            culprit=catalog.packages.get(self.culprit or ""),
            clues=tuple(name for name in self.clues if name in table.clues),
            components=tuple(name for name in self.components if name in table.components),
            symbol=self.symbol,
            tried=tuple(setting for setting in self.tried if setting in table.settings),
            advised=_of_known_packages(catalog, self.advised),
            worked=_of_known_packages(catalog, self.worked),
        )
        groups = groupby(self.errors, lambda error: (error.probe, error.is_failure))
        # Clues count even where there is no error.
        for (probe, is_failure), errors in groups if self.errors else [((None, False), ())]:
            hits = [
                _RecalledHit(
                    table.signatures[e.signature], "", _details(catalog, e.details), e.survived, unmatched=e.unmatched
                )
                for e in errors
            ]
            source = None if probe is None else self.probes[probe]
            yield Error(Paste(""), hits, probe=source, is_failure=is_failure, pointers=pointers)


class QuotedCase(Value):
    """What the full distribution sends of a log that it has read."""

    case: Case
    error: Annotated[str, StringConstraints(max_length=200_000)] = ""
    """Its error lines. The answer quotes them, and a newer server may know an error that the client did not."""


def with_quotes(error: Error, found: Sequence[Hit]) -> Error:
    """`found` are the signatures in a case's error lines."""
    known = [hit for hit in error.hits if not (hit.signature.catch_all or hit.signature.harmless)]
    news = [hit for hit in found if not (hit.signature.catch_all or hit.signature.harmless)]
    if error.is_failure and news and not known:
        return error._replace(hits=news)
    quotes = {hit.signature.name: hit for hit in found}
    hits = []
    for hit in error.hits:
        quote = quotes.get(hit.signature.name)
        hits.append(replace(hit, line=quote.line, groups=quote.groups | hit.groups) if quote else hit)
    return error._replace(hits=hits)


@dataclass(frozen=True)
class _RecalledHit(Hit):
    unmatched: str | None = None

    @property
    def group_name(self) -> str:
        return self.unmatched or self.signature.name


def is_recalled(analysis: "Analysis", recalled: "Analysis") -> bool:
    """Whether a case's analysis leads to the answer that its paste had. That of a project file needs the file."""

    def grounds(own: "Analysis") -> tuple[object, ...]:
        return (
            own.judgement.verdict,
            own.judgement.rule,
            own.wanted,
            bool(own.environment.prospect and own.judgement.verdict != "expected_to_work"),
        )

    return grounds(analysis) == grounds(recalled)


def public_gpu_name(catalog: Catalog, gpu: IdentifiedGpu) -> str | None:
    """One that the catalog takes just as it took the GPU's own, made of catalog words and model numbers alone."""
    if gpu.model or not gpu.name:
        return gpu.model
    if gpu.name.endswith(("...", "…")) and catalog.match_gpu(gpu.name).models:
        return gpu.name  # The start of a catalog name.
    names = [model.name for model in catalog.gpus] + [model.name for model in catalog.amd_gpus]
    known = _MAKERS.union(_WORD.findall(" ".join([*names, *catalog.notes.gpu_aliases]).lower()))
    words = [
        w if w.lower() in known or _MODEL_NUMBER.fullmatch(w.lower()) else UNLISTED for w in _WORD.findall(gpu.name)
    ]
    return " ".join([word for word, _ in groupby(words)][:10]) or UNLISTED


def public_packages(catalog: Catalog, packages: Mapping[str, str]) -> dict[str, str]:
    """Those that the catalog knows."""
    return {canonicalize_name(name): public_version(v) for name, v in packages.items() if _is_known(catalog, name)}


def public_releases(catalog: Catalog, setup: Setup) -> dict[str, str]:
    """Of those, the extensions and runtimes."""
    return {
        name: version
        for name, version in public_packages(catalog, setup.packages).items()
        if (package := catalog.owners.get(name)) and package.kind in ("extension", "runtime")
    }


def _of_known_packages(catalog: Catalog, requirements: Sequence[str]) -> tuple[str, ...]:
    return tuple(each for each in requirements if _is_known(catalog, re.split("[<>=]", each)[0]))


def _is_known(catalog: Catalog, name: str) -> bool:
    return catalog.knows(canonicalize_name(name))


def _public_facts(catalog: Catalog, setup: Setup) -> dict[str, object]:
    def known(names: Mapping[str, object]) -> dict[str, str]:
        return {name: canonicalize_name(name) for name in names if _is_known(catalog, name)}

    pins = {
        public: tuple(
            filter(None, (public_pin(p) for p in setup.pins[name] if _is_known(catalog, re.split("[<>=!~]", p)[0])))
        )
        for name, public in known(setup.pins).items()
    }
    libraries = [
        library.model_copy(update={"version": library.version and public_version(library.version)})
        for library in setup.libraries
        if _DETAIL.fullmatch(library.name)
    ]
    return {
        "gpus": tuple(_public_gpu(catalog, gpu) for gpu in setup.gpus),
        "packages": public_packages(catalog, setup.packages),
        "pins": pins,
        "binaries": {public: setup.binaries[name] for name, public in known(setup.binaries).items()},
        "extensions": tuple(name for name in setup.extensions if _is_known(catalog, name)),
        "libraries": tuple(libraries),
    }


def _public_gpu(catalog: Catalog, gpu: IdentifiedGpu) -> Gpu:
    name = public_gpu_name(catalog, gpu)
    by_name = catalog.identify(Gpu(name=name))
    stated = {field: value for field in Gpu.model_fields if (value := getattr(gpu, field)) != getattr(by_name, field)}
    return Gpu.model_validate(stated | {"name": name})


def _public_probe(catalog: Catalog, probe: Probe) -> Probe:
    package = probe.package and (probe.package if _is_known(catalog, probe.package) else UNLISTED)
    return probe.model_copy(update={"error": None, "seconds": None, "package": package})


def _named(catalog: Catalog, analysis: "Analysis") -> Iterator[NamedError]:
    for error in analysis.errors:
        for hit in () if error.is_implied else error.hits:
            yield NamedError(
                signature=hit.signature.name,
                details={} if hit.signature.catch_all else _details(catalog, hit.groups),
                unmatched=hit.group_name if hit.group_name != hit.signature.name else None,
                survived=hit.survived,
                probe=analysis.probes.index(error.probe) if error.probe else None,
                is_failure=error.is_failure,
            )


def _details(catalog: Catalog, groups: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in groups.items() if _DETAIL.fullmatch(text) or _is_known(catalog, text)}

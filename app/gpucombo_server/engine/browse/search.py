"""Finds what the catalog and the table of errors know, from a few words or a line of an error."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gpucombo_server.engine.browse.terms import NUMBER, Terms, spellings, starting_with, terms_of, words_of
from gpucombo_server.engine.catalog import Build, Catalog, Package
from gpucombo_server.engine.catalog.hardware import AmdGpu, Cuda, DriverBranch, GpuModel
from gpucombo_server.engine.diagnosis.table import Signature
from gpucombo_server.engine.pipeline import Engine
from gpucombo_server.engine.schemas.fingerprint import Gpu
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.engine.versions import agree

_MAKERS = frozenset({"nvidia", "amd", "gpu"})


class Release(NamedTuple):
    package: Package
    version: str
    builds: tuple[Build, ...]


class Found(NamedTuple):
    errors: tuple[Signature, ...] = ()
    gpus: tuple[GpuModel, ...] = ()
    amd_gpus: tuple[AmdGpu, ...] = ()
    packages: tuple[Package, ...] = ()
    releases: tuple[Release, ...] = ()
    cudas: tuple[Cuda, ...] = ()
    drivers: tuple[DriverBranch, ...] = ()
    pythons: tuple[str, ...] = ()
    lookup: Lookup | None = None
    """When the words ask about a GPU with something else."""
    remarks: tuple[str, ...] = ()
    """Of the words that led to nothing."""


def search(engine: Engine, text: str) -> Found:
    catalog, text = engine.catalog, " ".join(text.split())
    if not (words := words_of(text)):
        return Found()
    terms = terms_of(catalog, text)
    is_a_number = bool(NUMBER.fullmatch(text))
    versions = _bare_version(catalog, text) if is_a_number else _versions(catalog, terms)
    lookup = _lookup(catalog, terms)
    is_understood = (any(versions) or lookup) and (is_a_number or not terms.rest)
    errors, unused = ([], []) if is_understood else _errors(engine, text, terms)
    begun = _packages(catalog, words)
    packages = [*begun, *terms.packages]
    gpu = terms.gpu or text
    found = versions._replace(
        errors=tuple({error.name: error for error in errors}.values()),
        gpus=() if versions.cudas and text.isdecimal() else _gpus(catalog, text, gpu),
        amd_gpus=_amd_gpus(catalog, gpu),
        packages=tuple(dict.fromkeys(package for package in packages if package.kind not in ("library", "other"))),
        lookup=None if errors else lookup,
    )
    # Where the whole text was taken for the start of a name, no word was left out.
    if unused and (errors or terms != Terms(rest=terms.rest)) and not begun:
        return found._replace(remarks=(*found.remarks, f"Nothing matches “{' '.join(unused)}”, so that was left out."))
    return found


def _holds(text: str, words: list[str]) -> bool:
    """Each number whole, and each word whole or, from three letters, begun."""
    own = words_of(text)
    return all(w in own or (w.isalpha() and len(w) > 2 and any(o.startswith(w) for o in own)) for w in words)


def _errors(engine: Engine, text: str, terms: Terms) -> tuple[list[Signature], list[str]]:
    """With the words that none of them holds."""
    signatures = [signature for signature in engine.table.signatures.values() if not signature.catch_all]
    matched = (hit.signature for error in engine.read.text(text).errors for hit in error.hits)
    if found := [*(each for each in matched if not each.catch_all), *_holding(signatures, words_of(text))]:
        return found, []
    rest = words_of(" ".join(terms.rest))
    if found := _holding(signatures, rest):
        return found, []
    # Each machine prints a message with numbers of its own.
    plain = [word for word in words_of(text) if word.isalpha()]
    found = _holding(signatures, plain) if plain[2:] else []
    return found, [word for word in rest if not word.isalpha()] if found else terms.rest


def _holding(signatures: Iterable[Signature], words: list[str]) -> list[Signature]:
    """Those whose title holds the words come first. A number alone is a GPU's or a version."""
    if not any(word.isalpha() and len(word) > 1 for word in words):
        return []
    found = [s for s in signatures if _holds(" ".join([s.name, s.title, s.example, *s.phrases]), words)]
    return sorted(found, key=lambda signature: not _holds(signature.title, words))


def _gpus(catalog: Catalog, text: str, name: str) -> tuple[GpuModel, ...]:
    """The one that is meant comes first, and then the newest."""
    if level := re.fullmatch(r"(?:sm_?|compute(?: capability)?[ _]|(?=\d+\.))(\d\d?)\.?(\d)", text.lower()):
        return tuple(gpu for gpu in catalog.gpus if gpu.compute_capability == f"{level[1]}.{level[2]}")
    words = [word for word in words_of(name) if word not in _MAKERS]
    meant = [*catalog.match_gpu(text).models, *catalog.match_gpu(name).models]
    alike = [gpu for gpu in reversed(catalog.gpus) if words and _holds(f"{gpu.name} {gpu.architecture}", words)]
    return tuple(dict.fromkeys([*meant, *alike])) or catalog.match_gpu(text).similar


def _amd_gpus(catalog: Catalog, name: str) -> tuple[AmdGpu, ...]:
    meant, words = catalog.amd_gpu(Gpu(name=name[:200])), words_of(name)
    alike = [gpu for gpu in catalog.amd_gpus if "." not in name and _holds(f"amd {gpu.name} {gpu.gfx}", words)]
    return tuple(dict.fromkeys([*filter(None, [meant]), *alike]))


def _packages(catalog: Catalog, words: list[str]) -> list[Package]:
    typed = "".join(words)
    found = [p for p in catalog.packages.values() if any(typed in name for name in spellings(p))]
    is_a_start = len(typed) > 2 and words[0].isalpha() and not words[-1].isdecimal()
    found = found if is_a_start else [package for package in found if typed in spellings(package)]
    return sorted(found, key=lambda package: (typed not in spellings(package), package.name))


def _bare_version(catalog: Catalog, number: str) -> Found:
    """A number alone may be a framework's, a CUDA's or a driver's."""
    frameworks = dict.fromkeys(catalog.frameworks.values(), number) if "." in number else {}
    releases = _versions(catalog, Terms(packages={**frameworks})).releases
    return _versions(catalog, Terms(versions={"cuda": number, "driver": number}))._replace(releases=releases)


def _versions(catalog: Catalog, terms: Terms) -> Found:
    cuda, driver, python = map(terms.versions.get, ("cuda", "driver", "python"))
    builds = _builds(catalog, terms)
    fitting = [build for build in builds if _fits(build, terms)]
    by_release: dict[tuple[Package, str], list[Build]] = {}
    for build in reversed(fitting or builds):
        by_release.setdefault((build.package, build.version), []).append(build)
    branch = catalog.branch_of(driver) if driver else None
    return Found(
        releases=tuple(Release(*release, tuple(own)) for release, own in by_release.items()),
        cudas=tuple(row for row in reversed(catalog.cudas.values()) if cuda and agree(row.cuda, cuda)),
        drivers=(branch,) if branch else (),
        pythons=tuple(each for each in reversed(catalog.pythons) if python and agree(each, python)),
        remarks=("No build fits all of that. These are the ones that exist.",) if builds and not fitting else (),
    )


def _builds(catalog: Catalog, terms: Terms) -> list[Build]:
    """Those of the releases that are named. With other versions alone, those of the packages that are named."""
    narrowed = not terms.versions.keys().isdisjoint({"cuda", "cudnn", "rocm", "python"})
    named = {package: version for package, version in terms.packages.items() if version or narrowed}
    if not (named or terms.versions.keys().isdisjoint({"cudnn", "rocm"})):
        named = dict.fromkeys(catalog.frameworks.values())
    return [b for p, version in named.items() for b in catalog.builds_of(p) if agree(b.version, version or b.version)]


def _fits(build: Build, terms: Terms) -> bool:
    kind = build.accelerator.kind if build.accelerator else None
    own = {
        "cuda": [build.cuda] if kind == "cuda" else [],
        "rocm": [build.cuda.removeprefix("rocm")] if kind == "rocm" else [],
        "cudnn": [build.cudnn] if build.cudnn else [],
        "python": build.pythons,
    }
    asked = ((own[name], version) for name, version in terms.versions.items() if name in own)
    has_the_system = not terms.os or any(platform.startswith(terms.os) for platform in build.platforms)
    return has_the_system and all(any(agree(each, version) for each in has) for has, version in asked)


def _lookup(catalog: Catalog, terms: Terms) -> Lookup | None:
    """A package is asked for. With a CUDA, a framework's version names one build, and that is judged."""
    if not terms.gpu or not (terms.packages or terms.versions or terms.os):
        return None
    amd = None if catalog.match_gpu(terms.gpu).models else next(iter(_amd_gpus(catalog, terms.gpu)), None)
    asked: dict[str, object] = {name: version for name, version in terms.versions.items() if name != "rocm"}
    wanted = []
    for package, version in terms.packages.items():
        if package.framework and "framework" not in asked and ("cuda" in asked or not version):
            asked |= {"framework": package.framework, "framework_version": version}
        else:
            wanted.append(starting_with(package, version))
    return Lookup.model_validate(asked | {"gpu": [amd.name if amd else terms.gpu], "os": terms.os, "require": wanted})

"""Takes a search apart into GPUs, packages and versions, in whatever order they were typed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import permutations

from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.schemas.fingerprint import Gpu
from gpucombo_server.engine.versions import agree, cuda_version

_WORD = re.compile(r"[a-z]+|[0-9]+")
NUMBER = re.compile(r"[0-9]{1,4}(?:\.[0-9]{1,4}){0,3}")
_BETWEEN_TOKENS = re.compile(r"[\s,;=+?]+|(?<=[a-z])(?=[0-9]+\.[0-9])|(?<=\bcuda)(?=[0-9])|(?<=\br)(?=[3-6][0-9]{2}\b)")
_CUDA_TAG = re.compile(r"cu([0-9]{2,3})")
_LABELS = {
    "cuda": "cuda",
    "cudnn": "cudnn",
    "rocm": "rocm",
    "driver": "driver",
    "r": "driver",
    "python": "python",
    "py": "python",
}
_SYSTEMS = {"linux": "linux", "wsl": "linux", "wsl2": "linux", "ubuntu": "linux", "windows": "windows"}
_SHORT_NAMES = {"tensorflow": "tf"}
_FILLERS = frozenset(
    {"a", "amd", "an", "and", "can", "compatibility", "compatible", "does", "for", "gpu", "i", "install", "is", "my"}
    | {"nvidia", "on", "run", "support", "supports", "the", "toolkit", "v", "version", "which", "with", "work", "works"}
)
_LONGEST_NAME, _MOST_GPU_WORDS = 3, 5


@dataclass
class Terms:
    gpu: str | None = None
    packages: dict[Package, str | None] = field(default_factory=dict)
    """Each with its version, or the start of one."""
    versions: dict[str, str] = field(default_factory=dict)
    """Of cuda, cudnn, rocm, driver and python."""
    os: str | None = None
    rest: list[str] = field(default_factory=list)
    """The words that are none of those."""


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def spellings(package: Package) -> set[str]:
    names = (package.title, *package.distributions, *package.imports, *package.known_as, _SHORT_NAMES.get(package.name))
    return {"".join(words_of(name)) for name in names if name}


def starting_with(package: Package, version: str | None) -> str:
    """The requirement for a version as people type it, where 2.1 stands for each 2.1.x."""
    is_a_series = version and NUMBER.fullmatch(version)
    return package.distributions[0] + (f"=={version}.*" if is_a_series else f"=={version}" if version else "")


def terms_of(catalog: Catalog, text: str) -> Terms:
    left = dict(enumerate(filter(None, _BETWEEN_TOKENS.split(text.lower()))))
    terms = Terms()
    for place, token in list(left.items()):
        if tag := _CUDA_TAG.fullmatch(token):
            terms.versions["cuda"] = _as_cuda(tag[1]) or tag[1]
        elif token in _SYSTEMS:
            terms.os = _SYSTEMS[token]
        else:
            continue
        del left[place]
    _take_versions(catalog, terms, left)
    terms.gpu = _take_gpu(catalog, left)
    if terms != Terms():
        _take_bare_numbers(catalog, terms, left)
    terms.rest = [token for token in left.values() if token not in _FILLERS]
    return terms


def _take_versions(catalog: Catalog, terms: Terms, left: dict[int, str]) -> None:
    """A name takes a number that it can have: the one after it, or else the one before it, or else any."""
    subjects: dict[Package | str, range] = {_LABELS[t]: range(p, p + 1) for p, t in left.items() if t in _LABELS}
    subjects |= dict(_packages(catalog, {place: token for place, token in left.items() if token not in _LABELS}))
    numbers: dict[Package | str, str] = {}
    choices: list[Callable[[range], list[int]]] = [
        lambda at: [at.stop],
        lambda at: [at.start - 1],
        lambda _: list(left),
    ]
    for places_to_look in choices:
        for subject, at in subjects.items():
            fitting = (p for p in places_to_look(at) if _can_have(catalog, subject, left.get(p, "")))
            if subject not in numbers and (place := next(fitting, None)) is not None:
                numbers[subject] = left.pop(place)
    for subject, at in subjects.items():
        if isinstance(subject, Package):
            terms.packages[subject] = numbers.get(subject)
        elif subject in numbers:
            terms.versions[subject] = numbers[subject]
        elif subject not in terms.versions:
            continue
        for place in at:
            del left[place]


def _packages(catalog: Catalog, tokens: dict[int, str]) -> Iterator[tuple[Package, range]]:
    """The longest names first."""
    by_spelling = {name: p for p in catalog.packages.values() if p.kind != "library" for name in spellings(p)}
    for length in range(_LONGEST_NAME, 0, -1):
        for start in list(tokens):
            at = range(start, start + length)
            if all(place in tokens for place in at):
                names = ("".join(words_of(" ".join(order))) for order in permutations(tokens[place] for place in at))
                if package := next(filter(None, map(by_spelling.get, names)), None):
                    tokens = {place: token for place, token in tokens.items() if place not in at}
                    yield package, at


def _can_have(catalog: Catalog, subject: Package | str, number: str) -> bool:
    if not NUMBER.fullmatch(number):
        return False
    if subject == "driver":
        return bool(catalog.branch_of(number)) and int(number.partition(".")[0]) < 1000
    return any(map(partial(agree, number), _versions_of(catalog, subject)))


def _versions_of(catalog: Catalog, subject: Package | str) -> set[str]:
    if isinstance(subject, Package):
        return {build.version for build in catalog.builds_of(subject)}
    builds = [build for framework in catalog.frameworks.values() for build in catalog.builds_of(framework)]
    return {
        "cuda": set(catalog.cudas),
        "python": set(catalog.pythons),
        "cudnn": {build.cudnn for build in builds if build.cudnn},
        "rocm": {build.cuda.removeprefix("rocm") for build in builds if build.cuda.startswith("rocm")},
    }[subject]


def _take_gpu(catalog: Catalog, left: dict[int, str]) -> str | None:
    names = [gpu.name for gpu in catalog.gpus] + [f"{gpu.name} {gpu.gfx}" for gpu in catalog.amd_gpus]
    known = set(words_of(" ".join([*names, *catalog.notes.gpu_aliases])))
    own = {p: t for p, t in left.items() if "." not in t and words_of(t) and known.issuperset(words_of(t))}
    own = {place: token for place, token in own.items() if token not in _FILLERS}
    # A number may be a driver's as well as part of a name, so fewer words are tried in the end.
    for length in range(len(own) if len(own) <= _MOST_GPU_WORDS else 0, 0, -1):
        for places in permutations(own, length):
            if _is_a_gpu(catalog, name := " ".join(own[place] for place in places)):
                for place in places:
                    del left[place]
                return name
    return None


def _is_a_gpu(catalog: Catalog, name: str) -> bool:
    """All of its words must be the GPU's."""
    amd = catalog.amd_gpu(Gpu(name=name)) or catalog.amd_gpu(Gpu(name=f"radeon {name}"))
    found = [model.name for model in catalog.match_gpu(name).models] or ([f"{amd.name} {amd.gfx}"] if amd else [])
    return any(set(words_of(name)) <= {*words_of(each), "geforce", "tesla", "radeon"} for each in found)


def _take_bare_numbers(catalog: Catalog, terms: Terms, left: dict[int, str]) -> None:
    """Beside other terms, 535 is a driver, 11.8 a CUDA and 3.12 a Python."""
    for subject in ("driver", "cuda", "python"):
        fitting = (p for p, t in left.items() if (subject == "driver" or "." in t) and _can_have(catalog, subject, t))
        if subject not in terms.versions and (place := next(fitting, None)) is not None:
            terms.versions[subject] = left.pop(place)


def _as_cuda(number: str) -> str | None:
    try:
        return cuda_version(number)
    except ValueError:
        return None

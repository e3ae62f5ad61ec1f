"""Version strings: how they compare, and the spellings that people and programs use for them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from packaging.specifiers import SpecifierSet

Version = tuple[int, ...]

_NUMBERS = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})*")
_RELEASE = re.compile(r"v?([0-9]{1,4}(?:\.[0-9]{1,4}){0,3})((?:[._-]?(?:a|b|rc|dev|post)[0-9]{0,14}){0,2})")


@lru_cache(maxsize=4096)
def parts(version: str) -> Version:
    """The leading numbers, for ordering: "2.10.0rc1" is (2, 10, 0)."""
    match = _NUMBERS.match(version)
    return tuple(map(int, match.group().split("."))) if match else ()


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def major_minor(version: str) -> str:
    return dotted(parts(version)[:2])


def agree(one: str, other: str) -> bool:
    """True when one version is the other, perhaps with more parts."""
    first, second = parts(one), parts(other)
    return first[: len(second)] == second[: len(first)]


def older(one: str, other: str) -> bool:
    """Compared as far as both are given: driver "525" is not older than 525.60.13."""
    first, second = parts(one), parts(other)
    return first[: len(second)] < second[: len(first)]


def cuda_version(text: str) -> str:
    """Major.minor from 11.8, 11.8.89, cu118 or the driver API's 11080. A major alone stays one: JAX builds are so."""
    bare = re.sub(r"^\+?(?:cuda|cu|v)[ _-]?", "", text)
    if re.fullmatch(r"[0-9]{1,2}\.[0-9]{1,2}(?:\.[0-9]{1,4}){0,2}|1[0-9]|[5-9]", bare):
        return major_minor(bare)
    if re.fullmatch(r"[0-9]{2,3}", bare):
        return dotted(divmod(int(bare), 10))
    if re.fullmatch(r"[0-9]{4,5}", bare):
        return dotted((int(bare) // 1000, int(bare) % 1000 // 10))
    raise ValueError("should be a CUDA version such as 11.8 or cu118")


def cudnn_version(text: str) -> str:
    """From 8.9.2, 8.9.2.26 or cudnnGetVersion()'s 8902. From cuDNN 9 that number has five digits: 90100."""
    text = text.replace(", ", ".")
    if re.fullmatch(r"[0-9]{4,6}", text):
        major, rest = divmod(int(text), 1000 if len(text) == 4 else 10000)
        return dotted((major, *divmod(rest, 100)))
    if re.fullmatch(r"v?[0-9]{1,2}(?:\.[0-9]{1,4}){0,3}", text):
        return dotted(parts(text.removeprefix("v"))[:3])
    raise ValueError("should be a cuDNN version such as 8.9.2 or 8902")


def capability(text: str) -> str:
    """From 8.6, 86, sm_86 or sm_90a."""
    match = re.fullmatch(r"(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])[af]?", text)
    if not match:
        raise ValueError("should be a compute capability such as 8.6")
    return f"{match[1]}.{match[2]}"


def sass_and_ptx(archs: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The compute capabilities among sm_80 and compute_80. The a of 9.0a stays: it runs on that capability alone."""
    found: dict[str, set[str]] = {"sm": set(), "compute": set()}
    for kind, _, number in (arch.removesuffix("f").partition("_") for arch in archs):
        digits = number.removesuffix("a")
        found[kind].add(f"{digits[:-1]}.{digits[-1]}{number[len(digits) :]}")
    sass, ptx = ({a for a in levels if a.removesuffix("a") not in levels - {a}} for levels in found.values())
    return tuple(sorted(sass, key=parts)), tuple(sorted(ptx, key=parts))


def driver_version(text: str) -> str:
    """From 535.54.03, a branch alone, or Windows' 31.0.15.3713, whose last five digits are NVIDIA's 537.13."""
    if match := re.fullmatch(r"[0-9]{2}\.[0-9]{1,2}\.1([0-9])\.([0-9]{1,4})", text):
        digits = match[1] + match[2].zfill(4)
        return f"{digits[:3]}.{digits[3:]}"
    if match := re.fullmatch(r"[rv]?([1-9][0-9]{2,3}(?:\.[0-9]{1,3}){0,2})(?:\.x+)?", text):
        return match[1]
    raise ValueError("should be an NVIDIA driver version such as 535.54.03")


def is_linux_driver(driver: str | None) -> bool:
    """Windows drivers are numbered 537.13; only Linux has 535.54.03 or 440.100."""
    return len(driver or "") > len("537.13")


def python_version(text: str) -> str:
    """Major.minor from 3.10.12 or cp310. The t of a free-threaded build stays: it needs other wheels."""
    match = re.fullmatch(r"(?:python ?|cp|py)?([23])\.?([0-9]{1,2})(?:\.[0-9]{1,2}(?:(?:a|b|rc)[0-9])?\+?)?(t?)", text)
    if not match:
        raise ValueError("should be a Python version such as 3.10")
    return f"{match[1]}.{int(match[2])}{match[3]}"


def release(text: str) -> str:
    """A package's version without its local part: 2.1.0 from 2.1.0+cu118."""
    match = _RELEASE.fullmatch(text.partition("+")[0])
    if not match:
        raise ValueError("should be a release such as 2.1.0 or 2.1.0+cu118")
    return match[1] + match[2]


def build_tag(version: str) -> dict[str, str]:
    """The fingerprint fields that the local part of a version states: +cu118, +cpu, +rocm6.2."""
    local = version.partition("+")[2]
    if match := re.match(r"cu([0-9]{2,3})(?![0-9])", local):
        return {"cuda": cuda_version(match[1]), "backend": "cuda"}
    if match := re.match(r"rocm([0-9]{1,2}\.[0-9]{1,2})(?![0-9])", local):
        return {"rocm": match[1], "backend": "rocm"}
    return next(({"backend": backend} for backend in ("cpu", "rocm", "xpu") if local.startswith(backend)), {})


def what_a_tag_says(local: str) -> tuple[str | None, str | None, str | None]:
    """From a local part such as cu12.8torch2.9 or pt25cu124: cuda, rocm or cpu, its version, and what it needs of
    PyTorch, such as `==2.9.*`."""
    torch = re.search(r"torch([12]\.[0-9]{1,2})|pt([12])([0-9]{1,2})(?![0-9])", local)
    series = torch and (torch[1] or f"{torch[2]}.{torch[3]}")
    needs = series and (f">={series}" if "andhigher" in local else f"=={series}.*")
    if cuda := re.search(r"cu(?:da)?(1[0-9]\.[0-9]|1[0-9]{1,2})(?![0-9])", local):
        return "cuda", cuda_version(cuda[1]), needs
    rocm = re.search(r"rocm([0-9]{1,2}\.[0-9])", local)
    return ("rocm", rocm[1], needs) if rocm else ("cpu" if "cpu" in local else None, None, needs)


def abi_in_tag(local: str) -> bool | None:
    """Whether a local part such as cu12torch2.6cxx11abiTRUE states the C++11 ABI."""
    match = re.search(r"cxx11\.?abi(true|false)?", local.lower())
    return match[1] != "false" if match else None


def allows_series(versions: SpecifierSet, series: str) -> bool:
    """Whether they allow some release of a series such as 3.12."""
    return any(f"{series.removesuffix('t')}.{patch}" in versions for patch in range(30))


def in_words(versions: SpecifierSet) -> str:
    """Such as "from 9.8 and before 9.15, except 9.10.*"."""
    by_operator: dict[str, list[str]] = {}
    for specifier in sorted(versions, key=lambda each: parts(each.version)):
        by_operator.setdefault(specifier.operator, []).append(specifier.version)
    forms = {"==": "{}", "~=": "{}", ">=": "from {}", ">": "after {}", "<": "before {}", "<=": "up to {}"}
    bounds = [form.format(version) for operator, form in forms.items() for version in by_operator.get(operator, ())]
    if by_operator.keys() - {"!="} == {">="}:
        bounds = [f"{by_operator['>='][-1]} and later"]
    exceptions = f", except {', '.join(by_operator['!='])}" if "!=" in by_operator else ""
    return (" and ".join(bounds) or "all releases") + exceptions

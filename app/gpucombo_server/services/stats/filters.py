"""What a list of combinations can be narrowed to."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.model.combination import GROUP_PARTS, Combination, Group, public_name
from gpucombo_server.engine.schemas.fingerprint import Gpu, IdentifiedGpu
from gpucombo_server.engine.schemas.lookup import InstalledPackage, MachineQuery
from gpucombo_server.engine.versions import build_tag, cuda_version, release
from gpucombo_server.evidence.similarity import Match

_NOTHING = "-"
"""No combination has this as a part."""
_WHOLE_VERSION = {"driver": 3, "framework_version": 3, "cuda": 2, "cudnn": 3}
"""How many numbers it has. Fewer stand for every version that starts with them."""


def _group(text: str) -> tuple[Group, Combination]:
    kind, _, key = text.partition("/")
    for group, parts in GROUP_PARTS.items():
        if group == kind and len(parts) == key.count("|") + 1 and key.isprintable():
            return group, Combination.of_group(group, key)
    raise ValueError("should be a group's kind and key with a slash between them, such as cuda/11.8")


def group_label(text: str) -> tuple[Group, str]:
    group, parts = _group(text)
    return group, parts.label(group)


class Filters(MachineQuery):
    """A name stands for all its variants, and a short version for all that start with it: a100, 2.1, 535.104."""

    cuda: str | None = None
    """Such as 12, 11.8 or cu118; or cpu, xpu, rocm or rocm6.4."""
    architecture: Annotated[str, StringConstraints(max_length=40)] | None = None
    """Such as Ampere."""
    package: list[InstalledPackage] = Field(default_factory=list, max_length=20)
    """Only those that were reported with this installed, such as vllm or vllm==0.8. Repeatable."""
    group: list[
        Annotated[str, StringConstraints(max_length=300), AfterValidator(lambda text: text and _group(text) and text)]
    ] = Field(default_factory=list, max_length=20)
    """Exactly the combinations of a group: its `group` and `key` with a slash between them. Repeatable."""
    failing: bool = False
    """Only those with a failure, a crash, a package's error, an imported report or a shared paste. With one `package`,
    only those with an error that came from it."""

    @model_validator(mode="before")
    @classmethod
    def _split_the_build_tag(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(version := data.get("framework_version"), str):
            return data | {"cuda": data.get("cuda") or _accelerator_of(version)}
        return data

    @field_validator("framework_version")
    @classmethod
    def _canonical_release(cls, version: str | None) -> str | None:
        return release(version.strip().lower().replace(" ", "+")) if version and version.strip() else None

    @field_validator("cuda")
    @classmethod
    def _canonical_accelerator(cls, cuda: str | None) -> str | None:
        if (text := (cuda or "").lower().replace(" ", "")) in ("", "unknown", "none", "n/a"):
            return None
        return text if re.fullmatch(r"cpu|xpu|rocm([0-9]{1,2}(\.[0-9]{1,2})?)?", text) else cuda_version(text)

    def matches(self, catalog: Catalog) -> list[Match]:
        """A combination must meet them all."""
        found = [Match(part, (value,)) for part in ("framework", "os") if (value := getattr(self, part))]
        found += [
            _version(part, value) for part in ("framework_version", "cuda", "cudnn") if (value := vars(self)[part])
        ]
        if self.driver:
            branch = catalog.driver_branch(self.driver)
            found += [Match("driver_branch", (str(branch),))] if branch else []
            found += [_version("driver", self.driver)] if "." in self.driver or not branch else []
        if self.architecture:
            known = {name.lower(): name for name in _architectures(catalog)}
            found.append(Match("architecture", (known.get(self.architecture.strip().lower(), _NOTHING),)))
        if gpus := self.gpus():
            found.append(Match("gpu", tuple(sorted({n for gpu in gpus for n in _names(catalog, gpu)})) or (_NOTHING,)))
        for name, _, version in (text.partition("==") for text in self.package if text):
            found += _of_package(catalog.owners.get(name), version)
        if self.failing and (package := self.only_package(catalog)):
            found.append(Match("culprit", (package,)))
        for group, shared in map(_group, filter(None, self.group)):
            found += [Match(part, (getattr(shared, part),)) for part in GROUP_PARTS[group]]
        return found

    def only_package(self, catalog: Catalog) -> str | None:
        """Where the list is of one package beside the framework, that one's errors are what is asked for."""
        named = {catalog.owners.get(text.partition("==")[0]) for text in self.package}
        own = [package.name for package in named if package and is_counted(package)]
        return own[0] if len(own) == 1 else None

    def warnings(self, catalog: Catalog) -> Iterator[str]:
        """Why a filter can match nothing."""
        for gpu in self.gpus():
            if not _names(catalog, gpu):
                yield f"The catalog has no GPU named {gpu.name}. One that it lacks is listed by its compute capability."
        for name in (text.partition("==")[0] for text in self.package if text):
            if not (package := catalog.owners.get(name)) or not (package.framework or is_counted(package)):
                yield f"Reports are not counted by {name}: it is not one of the catalog's GPU packages."


def is_counted(package: Package) -> bool:
    """Whether it stands beside a framework in environments, and so has votes and a page."""
    return package.kind in ("extension", "runtime") or (package.kind == "other" and bool(package.projects))


def _version(part: str, version: str) -> Match:
    if version == "rocm":
        return Match(part, starts=(version,))
    whole = version.isalpha() or version.count(".") + 1 >= _WHOLE_VERSION[part]
    return Match(part, (version,), () if whole else (f"{version}.",))


def _accelerator_of(version: str) -> str | None:
    tag = build_tag(version.strip().lower().replace(" ", "+"))
    return tag.get("cuda") or (tag["backend"] + tag.get("rocm", "") if tag else None)


def _of_package(package: Package | None, full_version: str) -> list[Match]:
    version = full_version.partition("+")[0]
    if package and package.framework:
        parts = {"framework_version": version, "cuda": _accelerator_of(full_version)}
        return [Match("framework", (package.framework,)), *[_version(part, v) for part, v in parts.items() if v]]
    start = f"{package.name if package else _NOTHING}=={version}"
    return [Match("release", (start,), (f"{start}." if version else start,))]


def _architectures(catalog: Catalog) -> set[str]:
    return {gpu.architecture for gpu in catalog.gpus} | {gpu.architecture or "" for gpu in catalog.amd_gpus} - {""}


def _names(catalog: Catalog, gpu: Gpu) -> list[str]:
    if gpu.name:
        found = catalog.identify(gpu)
        return [*filter(None, [found.model]), *found.candidates, *[m.name for m in catalog.gpu_names.family(gpu.name)]]
    if gpu.gfx:
        return [gpu.gfx, *[card.name for card in catalog.amd_gpus if card.gfx == gpu.gfx]]
    models = [model.name for model in catalog.gpus if model.compute_capability == gpu.compute_capability]
    return [*models, public_name(IdentifiedGpu(compute_capability=gpu.compute_capability))]

"""A repair as data. It is solved once, and then rendered as a command or as an edit to a file."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from typing import Any, Dict, Literal, Optional, Tuple

Reinstall = Literal["no", "alone", "with_dependencies"]

_REQUIREMENT = re.compile(r"([A-Za-z0-9._-]+)(?:\[([^\]]*)\])?(.*)")


@dataclass(frozen=True)
class Compile:
    """How a package is built from its sources."""

    options: Tuple[str, ...] = ()
    variables: Dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Install:
    """One package to install."""

    name: str
    versions: str = ""
    """Such as ==2.6.0+cu126 or <2. Empty beside an address."""
    extras: Tuple[str, ...] = ()
    url: Optional[str] = None
    index: Optional[str] = None
    """The one that has it, where the plain index does not."""
    find_links: Optional[str] = None
    only_from_index: bool = False
    """Its version does not tell it from the plain index's build."""
    reinstall: Reinstall = "no"
    """For one that an installer would take to be there already."""
    compile: Optional[Compile] = None
    against_pins: bool = False
    """Another package pins another version of it, so an installer would refuse the two in one command."""

    @classmethod
    def of(cls, requirement: str, **more: Any) -> Install:
        """From such as jax[cuda12]==0.7.0."""
        match = _REQUIREMENT.fullmatch(requirement)
        if not match:
            raise ValueError(f"{requirement!r} is no requirement")
        name, extras, versions = match.groups("")
        return cls(name, versions, tuple(filter(None, extras.split(","))), **more)

    @property
    def requirement(self) -> str:
        """As a project file states it."""
        name = f"{self.name}[{','.join(self.extras)}]" if self.extras else self.name
        return f"{name} @ {self.url}" if self.url else name + self.versions

    @property
    def source(self) -> str | None:
        return self.index or self.find_links

    @property
    def index_option(self) -> str | None:
        # A lone --index-url would hide the plain index from the other packages, and pip 23.0 cannot read PyTorch's.
        if self.index:
            return f"--extra-index-url {self.index}"
        return f"-f {self.find_links}" if self.find_links else None


@dataclass(frozen=True)
class CondaInstall:
    """The same repair with conda's packages."""

    packages: Tuple[str, ...]
    channels: Tuple[str, ...]
    new_environment: Optional[str] = None
    """Its name, where the repair needs another Python."""
    then_pip: bool = False
    """conda brings CUDA's libraries, and pip the rest."""
    exports: Dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Fix:
    install: Tuple[Install, ...] = ()
    remove: Tuple[str, ...] = ()
    """These go first."""
    variables: Dict[str, str] = field(default_factory=dict, hash=False)
    """To be set for the program."""
    python: Optional[str] = None
    """The one that its wheels are for."""
    driver: Optional[str] = None
    """The driver must first be updated to this one, by hand."""
    remove_with_conda: Tuple[str, ...] = ()
    """conda's packages whose files pip or uv would overwrite. They go before those do anything."""
    conda: Optional[CondaInstall] = None
    check: Optional[str] = None
    """Python source that confirms that the GPU is used."""

    @classmethod
    def from_json(cls, document: Any) -> Fix:
        """Raises ValueError. Fields that a later release adds are left out."""
        try:
            installs = []
            for item in document.get("install", ()):
                compiled = _built(Compile, item["compile"]) if item.get("compile") else None
                installs.append(_built(Install, {**item, "compile": compiled}))
            conda = _built(CondaInstall, document["conda"]) if document.get("conda") else None
            fix: Fix = _built(cls, {**document, "install": installs, "conda": conda})
        except (AttributeError, TypeError) as error:
            raise ValueError("this is not a fix") from error
        return fix


def _built(kind: Any, document: dict[str, Any]) -> Any:
    known = {each.name: document[each.name] for each in fields(kind) if each.name in document}
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in known.items()})

"""The shape of catalog.toml: what fits neither a table nor one package's file."""

import datetime

from gpucombo_server.engine.catalog.cells import Capability, MajorMinor, Numbers
from gpucombo_server.engine.catalog.packages import Name
from gpucombo_server.engine.datafiles import Entry
from gpucombo_server.engine.schemas.fingerprint import Framework, Os


class CpuOnly(Entry):
    """Releases of a framework that have no CUDA build for one system."""

    framework: Framework
    os: Os
    since: Numbers
    source: str


class Assumptions(Entry):
    """What recipes take for granted where nothing is stated."""

    package: Name
    driver: Numbers
    gpu: Capability
    new_gpu: Capability
    old_gpu: Capability
    cuda: Numbers
    jetpacks: dict[Capability, Numbers]


class Layout(Entry):
    """A known kind of installation with a Python of its own."""

    python: str | None = None
    python_on_windows: str | None = None
    note: str | None = None
    source: str


class Notes(Entry):
    date: datetime.date = datetime.date.min
    assumed: Assumptions | None = None
    gpu_aliases: dict[str, str] = {}
    examples: dict[Capability, str] = {}
    cpu_only: tuple[CpuOnly, ...] = ()
    layouts: dict[str, Layout] = {}
    ptx_versions: dict[MajorMinor, MajorMinor] = {}
    without_gpu_code: tuple[Name, ...] = ()
    commonplace: frozenset[Name] = frozenset()
    instead_of_rocm: str | None = None
    extensions: dict[str, str] = {}
    """An operator's compiled extensions, each with its import name: short for a file in packages/."""

    def extended_by(self, other: "Notes") -> "Notes":
        """Tables and lists are joined. Of other values, the later one holds."""
        merged = {}
        for name in other.model_fields_set:
            old, new = getattr(self, name), getattr(other, name)
            merged[name] = (
                old | new if isinstance(new, dict | frozenset) else old + new if isinstance(new, tuple) else new
            )
        return self.model_copy(update=merged | {"date": max(self.date, other.date)})

"""The user's own numbers, for the placeholders in explanations and steps."""

from collections.abc import Mapping

from app.core.catalog.builds import FRAMEWORK_NAMES
from app.core.diagnosis.situation import Situation
from app.core.rules.judging import build_name

SAFE_NUMBERS = frozenset({"capability", "cuda", "first_cuda", "extension", "last_branch"})
"""Validated versions and catalog names. Only these may appear in a step."""
NUMBERS = SAFE_NUMBERS | {"gpu", "build", "framework", "driver", "toolkit", "free_memory"}


class Numbers:
    """For `str.format_map`. Each of NUMBERS is a method, since a text needs few of them."""

    def __init__(self, situation: Situation, groups: Mapping[str, str] | None = None) -> None:
        """`groups` are those of the error's pattern."""
        self._situation = situation
        self._setup = situation.setup
        self._groups = groups or {}

    def __getitem__(self, name: str) -> str:
        return self._groups.get(name) or (getattr(self, name)() if name in NUMBERS else "it")

    def gpu(self) -> str:
        gpus = self._setup.gpus
        return f"the {gpus[0].model or gpus[0].name}" if len(gpus) == 1 and gpus[0].name else "the GPU"

    def capability(self) -> str:
        return ";".join(self._situation.capabilities) or "X.Y"

    def framework(self) -> str:
        return FRAMEWORK_NAMES[self._setup.framework] if self._setup.framework else "the framework"

    def build(self) -> str:
        return build_name(self._setup) if self._setup.framework else "the build"

    def driver(self) -> str:
        return f"driver {self._setup.driver}" if self._setup.driver else "the driver"

    def cuda(self) -> str:
        return self._setup.cuda or "X.Y"

    def toolkit(self) -> str:
        return f"CUDA {self._setup.toolkit}" if self._setup.toolkit else "an unknown CUDA"

    def first_cuda(self) -> str:
        levels = self._situation.capabilities
        return (self._situation.catalog.first_cuda_for(levels[-1]) if levels else None) or "a newer version"

    def last_branch(self) -> str:
        levels = self._situation.capabilities
        typical = self._situation.catalog.typical(levels[0]) if levels else None
        return str(typical.last_driver_branch if typical else None)

    def extension(self) -> str:
        installed = self._situation.catalog.known_extensions(self._setup)
        return self._situation.extension or next(iter(installed), "the extension")

    def free_memory(self) -> str:
        return f"{min(self._situation.free_memory, default=(0,))[0]} MiB"

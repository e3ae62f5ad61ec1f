"""Fills the placeholders of explanations and steps with the user's own values."""

import re
from collections.abc import Mapping
from string import Formatter

from gpucombo_server.engine.catalog import Package
from gpucombo_server.engine.datafiles import CatalogError, group_names
from gpucombo_server.engine.diagnosis.situation import Situation
from gpucombo_server.engine.diagnosis.table import Table
from gpucombo_server.engine.render.step_values import Remedy, Values

_NUMBER = re.compile(r"[0-9]{1,6}(?:\.[0-9]{1,6}){0,3}")


class _Names:
    """Each public method is a placeholder for explanations alone, since it may hold a user's words."""

    def __init__(self, situation: Situation, package: Package | None) -> None:
        self._situation, self._setup, self._package = situation, situation.setup, package

    def gpu(self) -> str:
        gpus = self._setup.gpus
        return f"the {gpus[0].model or gpus[0].name}" if len(gpus) == 1 and gpus[0].name else "the GPU"

    def framework(self) -> str:
        if self._package and self._package.kind == "runtime":
            return self._package.title
        return self._situation.framework.package.title if self._setup.framework else "the framework"

    def build(self) -> str:
        if self._package and self._package.kind == "runtime":
            return f"this build of {self._package.title}"
        return str(self._situation.framework) if self._setup.framework else "the build"

    def extension(self) -> str:
        return self._package.title if self._package else "an extension"

    def driver(self) -> str:
        return f"driver {self._setup.driver}" if self._setup.driver else "the driver"

    def toolkit(self) -> str:
        return f"CUDA {self._setup.toolkit}" if self._setup.toolkit else "an unknown CUDA"

    def free_memory(self) -> str:
        return f"{min(self._situation.free_memory, default=(0,))[0]} MiB"


IN_STEPS = frozenset(name for name in vars(Values) if not name.startswith("_"))
IN_EXPLANATIONS = IN_STEPS | {name for name in vars(_Names) if not name.startswith("_")}


def check_placeholders(table: Table) -> None:
    """Raises CatalogError for one that nothing would fill."""
    for signature in table.signatures.values():
        groups = group_names(signature.pattern or "")
        for meaning in signature.means:
            in_steps = {name for step in meaning.steps for name in _names_in(step.text)}
            if unknown := ((_names_in(meaning.explanation) - IN_EXPLANATIONS) | (in_steps - IN_STEPS)) - groups:
                raise CatalogError(f"the signature {signature.name}: nothing fills {{{unknown.pop()}}}")

    for component in table.components.values():
        if unknown := {name for step in component.steps for name in _names_in(step.text)} - IN_STEPS:
            raise CatalogError(f"the component {component.name}: nothing fills {{{unknown.pop()}}}")


def needs_no_values(template: str) -> bool:
    """Whether it reads well where nothing is known, as with "the GPU" for a GPU's name."""
    return _names_in(template) <= {"gpu", "framework", "build", "extension", "driver"}


def _names_in(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name}


class UnknownValueError(LookupError):
    pass


class Placeholders:
    """For `str.format_map`."""

    def __init__(
        self, situation: Situation, remedy: Remedy, groups: Mapping[str, str], package: str | None = None
    ) -> None:
        """`groups` are those of the error's pattern. `package` stands in for the one that the error comes from."""
        at_fault = situation.catalog.packages[package] if package else situation.culprit
        numbers = {name: text for name, text in groups.items() if _NUMBER.fullmatch(text)}
        self.remedy, self._groups, self._names = remedy, groups, _Names(situation, at_fault)
        self._values = Values(situation, remedy, numbers, at_fault)
        self.for_steps = _ForSteps(self._values, numbers)

    def __getitem__(self, name: str) -> str:
        source = self._values if name in IN_STEPS else self._names
        return self._groups.get(name) or (name in IN_EXPLANATIONS and getattr(source, name)()) or "it"


class _ForSteps:
    def __init__(self, values: Values, numbers: Mapping[str, str]) -> None:
        self._values, self._numbers = values, numbers

    def __getitem__(self, name: str) -> str:
        if value := getattr(self._values, name)() if name in IN_STEPS else self._numbers.get(name):
            return str(value)
        raise UnknownValueError(name)

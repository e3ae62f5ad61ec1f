"""The shape of the TOML files beside it. docs/contributing.md says how to add an error."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, StringConstraints, ValidationInfo, field_validator, model_validator

from gpucombo_server.engine.catalog.advisories import Phrase, Switches
from gpucombo_server.engine.catalog.packages import RequirementText
from gpucombo_server.engine.datafiles import Entry
from gpucombo_server.engine.schemas.verdicts import CauseCode, Confidence

# What a step has someone set, unless the step is to take it away again.
_SETTING = re.compile(
    r"\b[A-Z][A-Z0-9_]{3,}=[\w.:^,-]*\w|--(?:disable|no|enforce)-[a-z-]+|torch\.backends\.[\w.]+(?: = |\()False\)?"
)
_WITH_A_CODE = ("cuda error {}", "cuda error: {}", "cuda error code {}", "cuda failure {}", "cuda runtime error ({})")
_UNDOES = re.compile(r"(?i)\b(?:remove|drop|without|unset|install)\b")


class Conditional(Entry):
    when: frozenset[str] = frozenset()
    """Circumstances that must all hold."""
    unless: frozenset[str] = frozenset()

    def applies(self, circumstances: frozenset[str]) -> bool:
        return self.when <= circumstances and self.unless.isdisjoint(circumstances)


class Step(Conditional):
    text: str
    installs: tuple[RequirementText, ...] = ()
    """What it has someone install, where `gpucombo fix` can try just that."""

    @cached_property
    def settings(self) -> frozenset[str]:
        return settings_in(self.text)


def settings_in(step: str) -> frozenset[str]:
    return frozenset(() if _UNDOES.search(step) else _SETTING.findall(step))


def _with_shared(entries: list[Any], info: ValidationInfo) -> list[object]:
    """An entry `{ shared = [NAMES] }` stands for those entries of steps.toml or meanings.toml."""
    known: dict[str, tuple[Entry, ...]] = (info.context or {}).get(info.field_name, {})
    found: list[object] = []
    for entry in entries:
        names = entry.get("shared", ()) if isinstance(entry, dict) else ()
        if unknown := set(names) - known.keys():
            raise ValueError(f"nothing is shared under the name {unknown.pop()}")
        found += [each for name in names for each in known[name]] or [entry]
    return found


Steps = Annotated[
    tuple[Annotated[Step, BeforeValidator(lambda step: {"text": step} if isinstance(step, str) else step)], ...],
    BeforeValidator(_with_shared),
]


class Meaning(Conditional):
    cause: CauseCode
    confidence: Confidence
    explanation: str
    title: str | None = None
    """In place of the cause's own, where that would mislead."""
    steps: Steps = ()
    """With none, the cause's usual steps."""
    reinstall: bool | None = None
    advisory: str | None = None
    """The fault that it shows, whose `fixed` releases a recipe then keeps to."""
    of_framework: bool = False
    """It lies in the framework, whichever package the error passed through."""

    def reinstalls(self, usual: bool) -> bool:
        """`usual` is what holds for its cause."""
        return usual if self.reinstall is None else self.reinstall


class Signature(Entry):
    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]
    """Stored with reports and used in addresses, so it never changes."""
    title: str
    example: str
    """A line that it must match. The reference page shows it."""
    source: str
    """The file, thread or manual that was read for its message or its fix, or "recalled"."""
    cuda_codes: tuple[int, ...] = ()
    """Its values of cudaError_t, as in CUDA 12.8's driver_types.h. Many programs print only that number."""
    phrases: tuple[str, ...]
    """Lower case and whole words. Any one of them makes a match."""
    pattern: str | None = None
    """When given, this must match too. Its named groups can be used in explanations."""
    means: Annotated[tuple[Meaning, ...], BeforeValidator(_with_shared)] = ()
    """For each cause, the first meaning that applies is used."""
    harmless: str | None = None
    """Why the message needs no action. Nothing inside its match counts as an error."""
    package: str | None = None
    """The package that prints it."""
    transient: bool = False
    """A program can recover from it."""
    warning: bool = False
    """It is printed by programs that work too, so it is no error where none of its meanings applies."""
    from_installer: bool = False
    """It is printed while installing, so it does not show that anything is installed."""
    from_nvidia_smi: bool = False
    """nvidia-smi fails while it lasts, so a later table of GPUs shows it cured."""
    gpu_ran: bool = False
    """It can only be printed by kernels that ran."""
    catch_all: bool = False
    """It stands for a whole family, so each distinct message is grouped by a hash instead."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        """Compiled when a phrase first matches: all of them together take a tenth of a command's start."""
        return re.compile(self.pattern or "")

    @field_validator("phrases")
    @classmethod
    def _with_the_codes(cls, phrases: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return *phrases, *(form.format(code) for code in info.data.get("cuda_codes", ()) for form in _WITH_A_CODE)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if any(phrase != phrase.lower() for phrase in self.phrases):
            raise ValueError(f"{self.name}: phrases must be lower case")
        return self


class StepFile(Entry):
    steps: dict[str, Steps]


class MeaningFile(Entry):
    meaning: dict[str, Meaning]


class SignatureFile(Entry):
    signature: tuple[Signature, ...]


class CauseKind(Entry):
    title: str
    title_for_a_package: str | None = None
    meaning: str
    reinstall: bool
    reinstall_when: frozenset[str] = frozenset()
    """Circumstances that together make a recipe the advice after all."""
    blames_combination: bool
    ruled_out_by: frozenset[str] = frozenset()
    """Circumstances, any one of which shows that an error does not mean this."""
    acquits_packages: bool = False
    """No change of packages can cure it."""
    steps: Steps
    otherwise: str | None = None
    """The step for when too little is known for any other. Without one, that is to run `gpucombo check`."""


class CauseFile(Entry):
    cause: dict[CauseCode, CauseKind]


class Clue(Entry):
    meaning: str
    phrases: tuple[str, ...]


class ClueFile(Entry):
    clue: dict[str, Clue]


class Switch(Conditional):
    title: str
    """What it does, such as "Turn off cuDNN's attention"."""
    variables: Switches

    @cached_property
    def settings(self) -> frozenset[str]:
        return frozenset(f"{name}={value}" for name, value in self.variables.items())


class Component(Entry):
    """A part of the stack that an error can come from. It gives a lead for an error that nobody listed."""

    name: str
    title: str
    """As it stands in a sentence."""
    about: str
    """What it does, and why it usually fails."""
    phrases: tuple[Phrase, ...]
    """What its errors and its frames hold: names from its code, and never a word that people would write."""
    names: tuple[Phrase, ...] = ()
    """Its bare names, which count only in the error's own lines."""
    supplied_by: str | None = None
    """The package that holds it."""
    part_of: str | None = None
    """A wider component, which it stands in for where both are found."""
    without_pytorch: bool = False
    """Those who run it need no PyTorch."""
    switches: tuple[Switch, ...] = ()
    """Environment variables that turn it off or go round it. `gpucombo fix` tries them."""
    steps: Steps = ()
    """They come before the usual ones for an unexplained error."""
    example: str
    """An error in which it must be found."""
    source: str


@dataclass(frozen=True)
class Table:
    clues: dict[str, Clue]
    components: dict[str, Component]
    causes: dict[CauseCode, CauseKind]
    signatures: dict[str, Signature]
    """In order: of two equally sure explanations, the earlier is the likelier root."""

    @cached_property
    def steps(self) -> list[Step]:
        meanings = [meaning for signature in self.signatures.values() for meaning in signature.means]
        lists = [each.steps for each in meanings] + [each.steps for each in self.causes.values()]
        return [step for steps in (*lists, *(each.steps for each in self.components.values())) for step in steps]

    @cached_property
    def switches(self) -> list[Switch]:
        return [switch for component in self.components.values() for switch in component.switches]

    @cached_property
    def settings(self) -> list[str]:
        of_steps = {setting for step in self.steps for setting in step.settings}
        return sorted(of_steps.union(*(switch.settings for switch in self.switches)))

    def title_of(self, signature: str) -> str | None:
        return known.title if (known := self.signatures.get(signature)) else None

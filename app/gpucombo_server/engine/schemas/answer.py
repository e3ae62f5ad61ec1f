"""The Answer: what every way of asking returns."""

from datetime import date
from typing import Literal

from gpucombo.repair.fix import Fix
from gpucombo_server.engine.schemas.evidence import Evidence
from gpucombo_server.engine.schemas.fingerprint import Installer, Setup, Value
from gpucombo_server.engine.schemas.verdicts import Basis, CauseCode, Confidence, Effect, Verdict


class Cause(Value):
    code: CauseCode
    confidence: Confidence
    title: str
    explanation: str
    """With this user's own numbers."""
    line: str | None = None
    """The line of the input that it rests on; null when it rests on the catalog or the crowd."""
    signature: str | None = None
    """The name of the error that the line matched."""
    steps: tuple[str, ...] = ()
    """What to do, in order. Commands stand between backticks."""
    recipe_step: int | None = None
    """The index of the step that the first recipe's command carries out, if any does."""
    advisories: tuple[str, ...] = ()
    """The names of the known faults that the error is a symptom of."""


class Change(Value):
    package: str
    installed: str | None
    """The version that it replaces. Null when the package is new, or its version was not stated."""
    version: str
    why: str


class Recipe(Value):
    framework: str
    """pytorch, tensorflow or jax. Where no framework is used, the main package."""
    framework_version: str
    cuda: str
    cudnn: str | None = None
    python: str
    needs_driver: str | None = None
    """The lowest driver that runs it, when the user's own is too old."""
    standing: Literal["catalog", "confirmed"] = "catalog"
    installed: bool = False
    """Whether this is the build that the user already has."""
    commands: dict[Installer, str]
    """Only the forms that exist for this build. One may span several lines."""
    verify: str
    """A command that confirms that the GPU is really used."""
    notes: tuple[str, ...] = ()
    packages: dict[str, str] = {}
    """The GPU packages, with their versions once it has run."""
    changes: tuple[Change, ...] = ()
    pyproject: str | None = None
    """For a uv project, where `uv sync` would undo a command: the lines for pyproject.toml."""
    fix: Fix
    """What its commands do, as data."""
    cured: int = 0
    tried: int = 0
    """Installations with this error, on like hardware, that tried it. `cured` of them were cured by it."""


class Workaround(Value):
    title: str
    """What it does, such as "Turn off cuDNN's attention"."""
    fix: Fix
    cured: int = 0
    tried: int = 0
    """As in a recipe."""


class KnownFault(Value):
    """An advisory."""

    name: str
    title: str
    effect: Effect
    package: str | None
    affected: str
    """The releases that have it, in words."""
    machines: tuple[str, ...]
    """What else must hold, in words."""
    description: str
    cures: tuple[str, ...]
    source: str


class Missing(Value):
    field: str
    command: str
    """Prints the missing value."""


class Answer(Value):
    fingerprint: Setup
    verdict: Verdict
    """About the combination."""
    basis: Basis
    summary: str
    causes: tuple[Cause, ...]
    """About this user's problem, likeliest first. Empty when nothing is wrong."""
    reinstall: bool
    """Whether changing the installed packages is the advice."""
    evidence: Evidence
    recipes: tuple[Recipe, ...]
    """Known-good installs for this machine, best first. Where the installed build is sound, it is the first."""
    workarounds: tuple[Workaround, ...] = ()
    """Other things to try, likeliest first. Most are environment variables."""
    advisories: tuple[KnownFault, ...] = ()
    """The known faults of these releases on this machine. Silently wrong results come first."""
    unjudged: tuple[str, ...] = ()
    """The GPU packages that were seen and could not be judged."""
    missing: tuple[Missing, ...]
    warnings: tuple[str, ...]
    templates: dict[str, str] = {}
    """Each step or note that holds a command, with {python}, {pip}, {uv} and {conda} left open."""
    catalog_date: date
    """The catalog knows nothing released after this day."""

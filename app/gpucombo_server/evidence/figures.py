"""What the lists and their pages show. All of it is safe to publish."""

from datetime import date

from gpucombo_server.engine.model.combination import Group
from gpucombo_server.engine.schemas.evidence import Evidence, PackageEvidence
from gpucombo_server.engine.schemas.fingerprint import Value
from gpucombo_server.engine.schemas.verdicts import Basis, CauseCode, Verdict
from gpucombo_server.evidence.traits import Trait


class Week(Value):
    start: date
    """A Monday."""
    passed: int
    failed: int
    """Installations that failed or crashed in that week."""


class ErrorCount(Value):
    signature: str
    title: str | None
    """Null for an error that no known one matches. Its text is never public."""
    installations: int
    counted: int
    """Of those, the ones for whom their combination may be to blame: not user code, memory, set-up or hardware."""
    imported: int
    shared: int
    cause: CauseCode | None = None
    """What it was most often put down to. Null for a group of combinations."""


class PackageErrors(Value):
    """Those who reported an error that came from one package."""

    name: str
    installations: int
    imported: int
    shared: int


class Combo(Value):
    """A combination, or a group of them. A part that is unknown, or that the group does not share, is null."""

    key: str
    """Of a combination, its address under /api/v1/combos."""
    group: Group | None
    label: str
    gpu: str | None
    """The catalog's name, or "Compute capability 8.6" for a GPU that it lacks."""
    compute_capability: str | None
    architecture: str | None
    driver: str | None
    driver_branch: str | None
    framework: str | None
    framework_version: str | None
    cuda: str | None
    """For a build without CUDA, what it has instead: cpu, xpu, or rocm with its version, as in rocm6.4."""
    cudnn: str | None
    os: str | None
    verdict: Verdict
    basis: Basis
    reason: str | None
    """What the catalog says of a combination."""
    installations: int
    """All that reported on it, whatever they found."""
    failures: int
    """Installations that failed or crashed, once each."""
    evidence: Evidence
    """Its own. Where `basis` is `similar`, the verdict rests on other combinations'."""
    package_errors: dict[str, int] = {}
    """The packages that its errors came from, each with how many reported one. They do not count against it."""
    of_package: PackageErrors | None = None
    """In a list that is filtered by one package, the reports of errors that came from it."""
    top_error: ErrorCount | None
    """In such a list, that package's where it has one."""
    trend: tuple[int, ...]
    """Installations that failed or crashed in each of the last 12 weeks, oldest first."""


class WorkingBuild(Value):
    label: str
    framework: str
    framework_version: str
    cuda: str
    passed: int
    """Installations with this compute capability, on this driver branch if `same_driver_branch`, or else on any."""
    same_driver_branch: bool


class ComboDetail(Combo):
    grounds: tuple[str, ...]
    """The evidence behind the verdict in plain sentences, as a lookup gives it."""
    errors: tuple[ErrorCount, ...]
    next: str | None
    """The `cursor` of more errors."""
    packages: tuple[PackageEvidence, ...]
    """The releases that were probed, or crashed, on it."""
    working_builds: tuple[WorkingBuild, ...]
    """Other builds that work on this compute capability by the crowd's word. Closest first."""
    weeks: tuple[Week, ...]
    """From the first week with a report to this one."""
    nearest_working: tuple[Combo, ...]
    """Combinations with this GPU, or one of its compute capability, that work by the crowd's word. Closest first."""
    sources: tuple[str, ...]
    """Links to the public bug reports that were imported."""


class ErrorGroup(ErrorCount):
    """One error, whatever its paths, addresses or sizes."""

    causes: dict[CauseCode, int]
    """What it was put down to, and how often. Commonest first."""
    first_seen: date | None
    last_seen: date | None
    trend: tuple[int, ...]


class Sighting(Value):
    """Those who saw an error on one combination."""

    combo: Combo
    installations: int
    imported: int
    shared: int


class ErrorDetail(ErrorGroup):
    weeks: tuple[Week, ...]
    seen_on: tuple[Sighting, ...]
    next: str | None
    """The `cursor` of more that it was seen on."""
    in_common: tuple[Trait, ...]
    """What its reporters share, against everyone else. Only where the numbers support it."""


class PackageReports(Value):
    name: str
    installations: int
    """Those that probed it, or met an error that came from it."""
    passed: int
    failures: int
    """Installations on which a release of it failed or crashed."""
    imported: int
    shared: int
    last_seen: date | None
    errors: tuple[ErrorCount, ...]
    sources: tuple[str, ...]


class PassedEnvironment(Value):
    """Exact versions whose probes passed on one GPU model and driver branch."""

    gpu: str
    compute_capability: str | None
    drivers: tuple[str, ...]
    """Those on which it passed."""
    os: str | None
    arch: str | None
    python: str | None
    build: str | None
    """Such as "PyTorch 2.6.0 with CUDA 12.6". Null without a framework."""
    packages: dict[str, str]
    """Only published releases of what the catalog knows. The machines may have had more."""
    tested: tuple[str, ...]
    """The packages whose probes ran and passed. The others were only installed."""
    requirements: tuple[str, ...]
    """The lines of a requirements file, with the catalog's indexes and addresses."""
    passed: int
    """Installations."""
    failed: int
    first_passed: date
    last_passed: date


class Share(Value):
    key: str
    """A cause's code, a package's name, a GPU's group, or a month's first day."""
    label: str
    reports: int


class Overview(Value):
    """What goes wrong. Each installation with an error, imported report and shared paste counts as one report."""

    installations: int
    imported: int
    shared: int
    causes: tuple[Share, ...]
    """Commonest first, as are the GPUs and the packages, but with `unexplained` last."""
    gpus: tuple[Share, ...]
    packages: tuple[Share, ...]
    months: tuple[Share, ...]
    """The last three years at most, oldest first."""


class Totals(Value):
    installations: int
    passed: int
    failures: int
    """Installations that failed or crashed."""
    imported: int
    shared: int
    combinations: int
    failing_combinations: int
    """Those with a failure, a crash, a package's error, an imported report or a shared paste."""
    last_seen: date | None
    window_days: int

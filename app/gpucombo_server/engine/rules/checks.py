"""Applies every rule to an environment on its machine, and weighs each finding against what has been seen to run."""

from collections.abc import Iterator
from typing import NamedTuple

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.model.environment import UNNAMED, Environment, Installed, Prospect
from gpucombo_server.engine.model.finding import Finding, Judgement
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules import images, libraries
from gpucombo_server.engine.rules.advisories import advisory_findings
from gpucombo_server.engine.rules.framework import framework_findings, no_wheel_findings
from gpucombo_server.engine.rules.packages import beside_other_frameworks, package_findings, same_files_findings
from gpucombo_server.engine.rules.verdict import judge, too_little_known, unjudged

# A framework whose probes passed on the GPU has disproved these.
_CANNOT_RUN = ("no-cuda-in-build", "maybe-no-cuda-in-build", "other-maker", "no-kernels", "cudnn-lacks-gpu")
_ONLY_SOURCES = "The index has only sources, so the result depends on the machine that installs."
# These hold whichever builds are installed.
_OF_THE_MACHINE = ("driver-dropped-gpu", "driver-predates-gpu", "memory-errors")


class Assessment(NamedTuple):
    findings: tuple[Finding, ...]
    judgement: Judgement
    unjudged: tuple[str, ...]


def check(catalog: Catalog, machine: Machine, environment: Environment, doubts: tuple[Finding, ...] = ()) -> Assessment:
    """`doubts` are a reader's, about what was stated."""
    if machine.fault:
        reason = f"{machine.fault.title}. Run `gpucombo check` on the node for the steps."
        broken = (Finding("node-fault", machine.fault.cause, "rules_out", reason, package=""),)
        return Assessment(broken, judge(catalog, machine, environment, broken), ())
    findings = (*doubts, *_every_finding(catalog, machine, environment))
    left = unjudged(environment, findings)
    if environment.prospect:
        gaps = _gaps(catalog, machine, environment, environment.prospect, left)
        findings += tuple([Finding("not-known", "unexplained", "doubt", text) for text in gaps])
    return Assessment(findings, judge(catalog, machine, environment, findings), left)


def _gaps(
    catalog: Catalog, machine: Machine, environment: Environment, prospect: Prospect, left: tuple[str, ...]
) -> Iterator[str]:
    """Nothing can be probed before it is installed, so whatever was not judged leaves a plan open."""
    if machine.other_platform:
        yield machine.other_platform
        return
    if left:
        only_sources = prospect.from_source.issuperset(left)
        why = _ONLY_SOURCES if only_sources else "The catalog does not know the binaries that would be installed."
        yield f"Not judged: {listing(left)}. {why}"
    lacks_a_framework = machine.identified and not environment.framework.version
    is_told = prospect.fails_to_install or (lacks_a_framework and (prospect.findings or environment.strangers))
    if not is_told and (reason := too_little_known(catalog, machine, environment)):
        yield reason


def _every_finding(catalog: Catalog, machine: Machine, environment: Environment) -> tuple[Finding, ...]:
    findings: list[Finding] = []
    if prospect := environment.prospect:
        if machine.other_platform:
            return ()
        if prospect.image:
            started = images.start(catalog, prospect.image, machine)
            findings += started.findings
            machine = machine._replace(driver=started.brings_driver or machine.driver)
        if prospect.fails_to_install:
            return (*findings, *prospect.findings)
    weighed = (_weighed(finding, environment) for finding in dict.fromkeys(_findings(catalog, machine, environment)))
    return (*findings, *filter(None, weighed), *(prospect.findings if prospect else ()))


def as_likely(finding: Finding) -> Finding:
    """For a fault of builds that may not be the ones installed."""
    if finding.weight != "rules_out" or finding.rule in _OF_THE_MACHINE:
        return finding
    return finding._replace(weight="doubt", explanation=f"By what is known: {finding.explanation}", assumed=True)


def _findings(catalog: Catalog, machine: Machine, environment: Environment) -> Iterator[Finding]:
    main, image = environment.framework, environment.prospect.image if environment.prospect else None
    if image and image.cuda and main.package is UNNAMED and not environment.packages:
        yield from images.gpu_findings(catalog, machine, image.reference, image.cuda)
        return
    yield from framework_findings(catalog, machine, environment, main)
    # No fault of the combination, so it is filed apart, as those of packages are.
    yield from (
        Finding("memory-errors", "hardware_fault", "rules_out", text, package="") for text in machine.memory_faults
    )
    if not machine.other_platform:
        yield from _of_packages(catalog, machine, environment)
        yield from advisory_findings(catalog, machine, environment)
    # Another index or a compiler may have supplied what is only listed. It may as well be listed beside another Python.
    is_only_listed = environment.exists and not (environment.prospect or main.by_conda) and main.finds_gpu is None
    if main.builds and (not environment.exists or (is_only_listed and not (environment.ran or main.passed))):
        for finding in no_wheel_findings(machine, main.builds):
            yield finding._replace(weight="doubt") if environment.ran or environment.exists else finding


def _of_packages(catalog: Catalog, machine: Machine, environment: Environment) -> Iterator[Finding]:
    for framework in environment.frameworks:
        if framework is not environment.framework:
            own = [*framework_findings(catalog, machine, environment, framework)]
            own += beside_other_frameworks(environment, framework)
            yield from (finding._replace(package=framework.package.name) for finding in own)
        if not machine.amd:
            yield from libraries.wheel_findings(catalog, machine, environment, framework)
    for installed in environment.installed:
        if installed.package.kind not in ("framework", "library"):
            yield from package_findings(catalog, machine, environment, installed)
        yield from libraries.supply_findings(catalog, machine, environment, installed)
    for installed in environment.installed[1:]:
        yield from same_files_findings(environment, installed)


def _weighed(finding: Finding, environment: Environment) -> Finding | None:
    subject = next((i for i in environment.installed if i.package.name == finding.package), environment.framework)
    if (
        not (subject.certain and environment.framework_of(subject.package).certain)
        and finding.rule != "needs-libraries"
    ):
        return as_likely(finding)
    if finding.advisory:
        return _advisory_against_the_run(finding, subject)
    if subject.package.kind == "framework" and finding.package in (None, subject.package.name):
        return _against_the_run(finding, subject, environment.kernels_ran and subject is environment.framework)
    return finding


def _advisory_against_the_run(finding: Finding, subject: Installed) -> Finding:
    if finding.weight == "doubt" and finding.package and subject.finds_gpu and not subject.passed:
        return finding.weakened("caveat", "Yet it finds a GPU here.")
    if finding.weight != "caveat" and finding.package and subject.passed:
        return finding.weakened("caveat", "Yet its probe passed.")
    return finding


def _against_the_run(finding: Finding, framework: Installed, kernels_ran: bool) -> Finding | None:
    """What ran outranks any table that says that it cannot."""
    if framework.finds_gpu and finding.rule in ("other-toolkit", "maybe-no-cuda-in-build"):
        return None
    if finding.weight != "rules_out":
        return finding
    if framework.passed and (finding.package or (framework.finds_gpu and finding.rule in _CANNOT_RUN)):
        return finding.weakened("doubt", "Yet its probes passed here.")
    if finding.rule.startswith("driver-") and (kernels_ran or framework.finds_gpu):
        return finding.weakened("doubt", "Yet CUDA started here, perhaps through NVIDIA's cuda-compat package.")
    if finding.rule == "no-kernels" and kernels_ran and not framework.compiled_archs:
        return finding.weakened("doubt", "Yet kernels ran here, so this may be another build than the released one.")
    return finding

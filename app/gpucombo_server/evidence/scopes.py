"""Which tallies a ballot counts in, and what it adds to each.

A scope names a tally, as CATEGORY/NAME. A category is a list that is read together, such as all combinations or all
errors. Every public figure is the number of installations in a scope of which some fact is true.

When a stored ballot comes to count in other scopes or with other facts, add a migration that counts afresh, as 0004
does. Otherwise the counter would subtract what it had never added.
"""

import hashlib
from collections.abc import Iterator

from gpucombo_server.engine.model.combination import GROUP_PARTS, Combination
from gpucombo_server.engine.model.crowd import BuildKey, PackageKey
from gpucombo_server.evidence.ballots import TIMELESS, AttemptRun, Ballot, EnvironmentRun, Release, Source
from gpucombo_server.evidence.calendar import DAY, day_of, month_of, week_of
from gpucombo_server.evidence.tally import Fact

COMBINATIONS = "combination"
ERRORS = "error"
ENVIRONMENTS = "environment"
PACKAGES = "package"
SITE = "site/all"
PROBLEMS = "site/problems"
"""Everyone who reported an error, voter or not."""
ANY_BRANCH = "any"

_COUNTED_AS: dict[Source, str] = {"client": "installations", "shared": "shared", "imported": "imported"}
_ERROR_FAMILY: dict[Source, str] = {"client": "error", "shared": "shared_error", "imported": "imported_error"}


def combination_scope(key: str) -> str:
    return f"{COMBINATIONS}/{key}"


def error_scope(signature: str) -> str:
    return f"{ERRORS}/{signature}"


def package_scope(package: str) -> str:
    return f"{PACKAGES}/{package}"


def culprit_family(package: str) -> str:
    """In a combination's tally: who reported an error from this package, and which errors."""
    return f"from:{package}"


def sightings_category(signature: str) -> str:
    """The combinations on which an error was seen."""
    return f"sightings|{signature}"


def builds_category(capability: str, branch: str, framework: str, os: str) -> str:
    """How each build fares on similar machines. An unstated OS is taken for Linux, as it is for recipes."""
    return f"builds|{capability}|{branch}|{framework}|{os or 'linux'}"


def similar_scope(machine: Combination, branch: str) -> str:
    category = builds_category(machine.compute_capability, branch, machine.framework, machine.os)
    return f"{category}/{'|'.join(machine.build)}"


def build_key(name: str) -> BuildKey:
    """The way back from the name in a build's scope."""
    framework_version, _, cuda = name.partition("|")
    return framework_version, cuda


def releases_category(capability: str, package: str, os: str) -> str:
    """How each of a package's releases fares beside each framework build."""
    return f"releases|{capability}|{package}|{os or 'linux'}"


def release_scope(machine: Combination, release: Release) -> str:
    category = releases_category(machine.compute_capability, release.package, machine.os)
    return f"{category}/{'|'.join([release.version, *machine.build])}"


def package_key(category: str, name: str) -> PackageKey:
    """The way back from a release's scope."""
    version, framework_version, cuda = name.split("|")
    return category.split("|")[2], version, framework_version, cuda


def attempts_category(signature: str, machine: Combination) -> str:
    """How each fix fares on one error, on like hardware."""
    return f"attempts|{signature}|{machine.compute_capability}|{machine.os or 'linux'}"


def _attempt_scope(machine: Combination, run: AttemptRun) -> str:
    return f"{attempts_category(run.signature, machine)}/{_digest(run.fix.pack())}"


def _environment_parts(machine: Combination) -> str:
    """The drivers of one branch share an environment."""
    return machine._replace(driver="", rule="").pack()


def _environment_scope(machine: Combination, run: EnvironmentRun) -> str:
    words = [_environment_parts(machine), run.python, run.arch, *map(Release.pack, run.releases)]
    return f"{ENVIRONMENTS}/{_digest(' '.join(words))}"


def _digest(text: str) -> str:
    """The text itself could be too long for an index."""
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def scopes_of(ballot: Ballot) -> list[str]:
    machine, history = ballot.combination, ballot.history
    scopes = [combination_scope(ballot.key), SITE, *[f"{group}/{machine.group_name(group)}" for group in GROUP_PARTS]]
    scopes += _similar_scopes(ballot)
    scopes += [PROBLEMS] if history.causes else []
    for signature in history.signatures:
        scopes += error_scope(signature), f"{sightings_category(signature)}/{ballot.key}"
    if history.releases:
        scopes += [release_scope(machine, release) for release in _voted_on(ballot)]
        scopes += map(package_scope, _packages(ballot))
    scopes += [_environment_scope(machine, run) for run in ballot.environment_runs]
    scopes += [_attempt_scope(machine, run) for run in ballot.attempt_runs]
    return scopes


def facts_of(ballot: Ballot) -> dict[str, set[Fact]]:
    """By scope. A scope takes only what is read from it, so that its row stays small."""
    machine, history, reporter = ballot.combination, ballot.history, ("count", _COUNTED_AS[ballot.source])
    outcomes, details, dates = {reporter, *_outcomes(ballot)}, {*_details(ballot)}, {*_dates(ballot)}
    errors, links = {*_errors(ballot, history.signatures)}, {("link", link) for link in history.links}
    # There is no end to unmatched errors, so groups leave them out.
    in_groups = outcomes | dates | {fact for fact in errors if not fact[1].startswith("unmatched-")}
    facts = dict.fromkeys([SITE, *[f"{group}/{machine.group_name(group)}" for group in GROUP_PARTS]], in_groups)
    facts |= dict.fromkeys(_similar_scopes(ballot), outcomes | details)
    facts[combination_scope(ballot.key)] = outcomes.union(
        details,
        dates,
        errors,
        links,
        _causes(ballot, history.signatures),
        _releases(ballot),
        [("parts", machine.pack())],
    )
    if history.causes:
        facts[PROBLEMS] = {reporter, *_problems(ballot)}
    for signature in history.signatures:
        seen = {reporter, ("count", "troubled")} if signature in history.blamed else {reporter}
        facts[f"{sightings_category(signature)}/{ballot.key}"] = seen
        facts[error_scope(signature)] = seen.union(_error_details(ballot, signature))
    for release in _voted_on(ballot):
        fixes = [("fix", remedy.pack()) for mended, remedy in history.release_remedies if mended == release]
        facts[release_scope(machine, release)] = {reporter, *_release_outcomes(ballot, release), *fixes}
    for package in _packages(ballot):
        facts[package_scope(package)] = {reporter, *_package_details(ballot, package), *links}
    for run in ballot.environment_runs:
        facts[_environment_scope(machine, run)] = {reporter, *_environment_details(machine, run)}
    for attempt in ballot.attempt_runs:
        facts[_attempt_scope(machine, attempt)] = {reporter, *_attempt_details(attempt)}
    return facts


def _environment_details(machine: Combination, run: EnvironmentRun) -> Iterator[Fact]:
    yield "parts", _environment_parts(machine)
    yield from (("release", f"installed:{release.pack()}") for release in run.releases)
    stated = {"python": run.python, "arch": run.arch}
    if run.outcome == "passed":
        stated |= {"count": "passed", "day": str(day_of(run.observed_at)), "driver": machine.driver}
        yield from (("tested", name) for name in run.tested)
    else:
        yield "count", "troubled"
    yield from (fact for fact in stated.items() if fact[1])


def _attempt_details(run: AttemptRun) -> Iterator[Fact]:
    yield "fix", run.fix.pack()
    if run.outcome != "passed":
        yield "count", "troubled"
        return
    yield "count", "passed"
    yield from (("replaced", name) for name in run.replaced)
    if run.gpu_tested:
        yield "count", "passed_on_a_gpu"


def _similar_scopes(ballot: Ballot) -> list[str]:
    machine = ballot.combination
    if not machine.specific or ballot.source != "client":
        return []
    # A build that an old driver cannot run says nothing about that build on other drivers.
    branches = [machine.driver_branch, "" if machine.rule else ANY_BRANCH]
    return [similar_scope(machine, branch) for branch in branches if branch]


def _voted_on(ballot: Ballot) -> set[Release]:
    """Votes cannot decide a release whose version, GPU or framework build is not known."""
    machine, tried = ballot.combination, {run.release for run in ballot.release_runs} | ballot.history.crashed_releases
    known = machine.compute_capability and (machine.framework_version or not machine.framework)
    return {release for release in tried if release.version} if known else set()


def _packages(ballot: Ballot) -> set[str]:
    return {run.release.package for run in ballot.release_runs} | {name for name, _ in ballot.history.package_errors}


def _outcomes(ballot: Ballot) -> Iterator[Fact]:
    if ballot.probes.outcome:
        yield "count", ballot.probes.outcome
    if ballot.history.crashed:
        yield "count", "crashed"
    if ballot.failed_or_crashed:
        yield "count", "troubled"
    if ballot.source == "client" and ballot.history.package_errors:
        yield "count", "package_errors"


def _release_outcomes(ballot: Ballot, release: Release) -> Iterator[Fact]:
    yield from (("count", run.outcome) for run in ballot.release_runs if run.release == release)
    if release in ballot.history.crashed_releases:
        yield "count", "crashed"
    if release in ballot.troubled_releases:
        yield "count", "troubled"


def _releases(ballot: Ballot) -> Iterator[Fact]:
    """Such as `installed:vllm==0.8.5`, which the list's filter looks for."""
    yield from (("release", f"installed:{release.pack()}") for release in ballot.history.releases)
    yield from (("release", f"{run.outcome}:{run.release.pack()}") for run in ballot.release_runs)
    yield from (("release", f"crashed:{release.pack()}") for release in ballot.history.crashed_releases)
    yield from (("release", f"failures:{release.pack()}") for release in ballot.troubled_releases)
    for package, signature in ballot.history.package_errors:
        yield "culprit", package
        yield culprit_family(package), _COUNTED_AS[ballot.source]
        yield culprit_family(package), f"{_ERROR_FAMILY[ballot.source]}:{signature}"


def _details(ballot: Ballot) -> Iterator[Fact]:
    yield from (("probe", f"{name}:{outcome}") for name, outcome in ballot.probes.results)
    yield from (("fix", remedy.pack()) for remedy in ballot.history.remedies)


def _days(ballot: Ballot) -> Iterator[Fact]:
    own_days = () if ballot.last_at == TIMELESS else (day_of(ballot.first_at), day_of(ballot.last_at))
    yield from (("day", str(day)) for day in (*own_days, *ballot.history.days))


def _dates(ballot: Ballot) -> Iterator[Fact]:
    yield from _days(ballot)
    yield from (("passes", str(week)) for week in ballot.history.passed_weeks)
    yield from (("failures", str(week)) for week in ballot.history.failed_weeks)


def _errors(ballot: Ballot, signatures: set[str]) -> Iterator[Fact]:
    yield from ((_ERROR_FAMILY[ballot.source], signature) for signature in signatures)
    yield from (("blamed", signature) for signature in ballot.history.blamed & signatures)


def _causes(ballot: Ballot, signatures: set[str]) -> Iterator[Fact]:
    yield from (("error_cause", f"{error}:{cause}") for error, cause in ballot.history.causes if error in signatures)


def _problems(ballot: Ballot) -> Iterator[Fact]:
    history, machine = ballot.history, ballot.combination
    yield from (("cause", cause) for _, cause in history.causes)
    yield from (("package", package) for package, _ in history.package_errors)
    yield from (("month", str(month_of(day))) for _, day in history.error_days)
    if machine.model:
        yield "gpu", machine.group_name("gpu")


def _error_details(ballot: Ballot, signature: str) -> Iterator[Fact]:
    days = [day for error, day in ballot.history.error_days if error == signature]
    yield from (("cause", cause) for error, cause in ballot.history.causes if error == signature)
    yield from (("day", str(day)) for day in days)
    if ballot.source == "client":
        yield from (("failures", str(week_of(day * DAY))) for day in days)
        yield from ((group, ballot.combination.group_name(group)) for group in GROUP_PARTS)


def _package_details(ballot: Ballot, package: str) -> Iterator[Fact]:
    signatures = {signature for name, signature in ballot.history.package_errors if name == package}
    yield from _errors(ballot, signatures)
    yield from _causes(ballot, signatures)
    yield from _days(ballot)
    for release in ballot.history.releases:
        yield from _release_outcomes(ballot, release) if release.package == package else ()

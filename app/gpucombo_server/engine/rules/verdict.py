"""Sums findings up in the catalog's verdict."""

from collections.abc import Sequence

from gpucombo.wording import listing
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.model.environment import UNNAMED, Environment, Image, Installed
from gpucombo_server.engine.model.finding import Finding, Judgement
from gpucombo_server.engine.model.machine import Machine

_NO_ONE_BUILD = "What was given matches no released build, so it cannot be judged."


def judge(catalog: Catalog, machine: Machine, environment: Environment, findings: Sequence[Finding]) -> Judgement:
    if faults := [finding for finding in findings if finding.weight == "rules_out"]:
        return Judgement("fails", faults[0].explanation, faults[0].rule, faults[0].cause)
    doubts = [_NO_ONE_BUILD if f.rule == "no-such-build" else f.explanation for f in findings if f.weight == "doubt"]
    if environment.prospect and doubts:
        return Judgement("unknown", doubts[0])
    if reason := machine.other_platform or too_little_known(catalog, machine, environment) or next(iter(doubts), None):
        return Judgement("unknown", reason)
    return Judgement("expected_to_work", _why_it_should_work(machine, environment, findings))


def _why_it_should_work(machine: Machine, environment: Environment, findings: Sequence[Finding]) -> str:
    framework, gpus = environment.framework, " and ".join({card.name: None for card in machine.cards})
    names = [str(framework)] if framework.version or framework.accelerator or framework.compiled_archs else []
    if framework.package is UNNAMED and framework.accelerator:
        names = [str(framework.accelerator)]
    names += [str(installed) for installed in environment.packages if installed.judged]
    if environment.prospect and environment.prospect.hardware_alone:
        return f"Driver {machine.driver} supports the {gpus}. No software was judged: name a project's file for that."
    if not names and (image := _bare_image(environment)):
        return f"{image.reference} starts on the {gpus}, and its CUDA supports that GPU."
    driver = f" and driver {machine.driver}" if machine.driver else ""
    verb = "supports" if len(names) == 1 else "fit together, and support"
    borrows = any(finding.rule == "needs-libraries" for finding in findings)
    proviso = ", if CUDA's libraries are there" if borrows else ""
    return f"{listing(names)} {verb} the {gpus}{driver}{proviso}."


def unjudged(environment: Environment, findings: Sequence[Finding]) -> tuple[str, ...]:
    """A probe that passed stands in for the catalog, and so does a judged package that pins it."""
    vouched = {*environment.passed, *(finding.package for finding in findings if finding.weight == "rules_out")}
    for build in (item.builds[0] for item in environment.packages if item.builds and item.judged):
        vouched |= {name for name, versions in build.requires.items() if str(versions).startswith("==")}
    unknown = (item.name for item in environment.packages if not item.judged and item.package.name not in vouched)
    return (*unknown, *environment.strangers)


def _bare_image(environment: Environment) -> Image | None:
    """One with a CUDA, into which no GPU package is installed."""
    image = environment.prospect.image if environment.prospect else None
    is_bare = environment.framework.package is UNNAMED and not environment.packages
    return image if image and image.cuda and is_bare else None


def too_little_known(catalog: Catalog, machine: Machine, environment: Environment) -> str | None:
    return _of_the_gpus(catalog, machine) or _of_the_builds(catalog, machine, environment)


def _of_the_gpus(catalog: Catalog, machine: Machine) -> str | None:
    if not machine.cards:
        return "No GPU is named or was found, so the combination cannot be judged."
    if machine.identified:
        return None
    match = catalog.match_gpu(next(card.name for card in machine.cards if not card.capabilities))
    unclear = not machine.amd and (match.models or match.similar)
    problem = "could be one of several" if unclear else f"is not in the catalog of {catalog.date}"
    return f"The GPU {problem}, so its {'gfx name' if machine.amd else 'compute capability'} is needed."


def _of_the_builds(catalog: Catalog, machine: Machine, environment: Environment) -> str | None:
    framework = environment.framework
    if _bare_image(environment):
        return None
    if machine.amd and framework.backend != "rocm":
        return "This is an AMD GPU, which needs a ROCm build. Whether one is installed is not known."
    if environment.prospect and environment.prospect.hardware_alone:
        return _of_the_driver(catalog, machine)
    if framework.compiled_archs or framework.builds:
        return None
    if framework.version:
        return _not_in_the_catalog(catalog, machine, framework)
    if framework.cuda:
        return (
            None if catalog.cuda(framework.cuda) else f"CUDA {framework.cuda} is not in the catalog of {catalog.date}."
        )
    judged = [
        item.package for item in environment.packages if item.builds and item.judged and item.builds[0].accelerator
    ]
    if framework.package is UNNAMED and judged and not any(package.extends for package in judged):
        return None
    if framework.package is UNNAMED and environment.packages and not judged:
        return "The catalog does not know how these packages were built."
    return "No framework build is named, so there is no combination to judge."


def _of_the_driver(catalog: Catalog, machine: Machine) -> str | None:
    if not machine.driver:
        return "No driver is stated, and no project's file, so there is nothing to judge."
    is_known = any(machine.driver.partition(".")[0] == str(branch.branch) for branch in catalog.branches)
    return None if is_known else f"Driver {machine.driver} is of no branch in the catalog of {catalog.date}."


def _not_in_the_catalog(catalog: Catalog, machine: Machine, framework: Installed) -> str:
    release = catalog.releases(framework.package, framework.version or "") if framework.cuda else ()
    others = [build.cuda for build in release if not machine.platforms.isdisjoint(build.platforms)]
    if cudas := ", ".join(dict.fromkeys(cuda for cuda in others if cuda[0].isdecimal())):
        return (
            f"The catalog has no {framework}: that release is built for CUDA {cudas}, "
            "and the number in nvidia-smi's header is the driver's, not the build's."
        )
    return f"{framework} is not a build in the catalog of {catalog.date}, so its kernels are not known."

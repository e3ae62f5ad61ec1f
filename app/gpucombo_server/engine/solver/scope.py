"""Which packages a repair must take in, and which GPU it assumes where none is named."""

from gpucombo_server.engine.analysis import Analysis
from gpucombo_server.engine.catalog import Advisory, Catalog, Package
from gpucombo_server.engine.diagnosis import Suspect
from gpucombo_server.engine.model.environment import UNNAMED, Installed
from gpucombo_server.engine.model.machine import Card, Machine
from gpucombo_server.engine.rules.cuda import serves
from gpucombo_server.engine.solver.candidates import candidates
from gpucombo_server.engine.versions import parts

_PINS_OF_A_PROGRAM = 3


def packages_to_solve(catalog: Catalog, analysis: Analysis, cause: Suspect | None) -> list[Package]:
    """The main one first, then those that pin others. Empty where no repair can be named."""
    passed_through = analysis.situation.culprit if analysis.situation else None
    culprit = passed_through if cause and cause.reinstall and cause.blames_package else None
    if _is_beyond_repair(catalog, analysis, culprit, cause):
        return []
    listed = [item.package for item in analysis.environment.packages if _takes_part(catalog, analysis, item)]
    # A new framework would break a program that pins it, such as vLLM, though no list names that program.
    if passed_through and cause and cause.reinstall and _is_a_program(catalog, analysis.machine, passed_through):
        listed.append(passed_through)
    others = list(dict.fromkeys([*filter(None, [culprit]), *analysis.wanted, *listed]))
    frameworks = _frameworks(catalog, analysis, others, culprit, cause)
    bases = {None, *(framework.name for framework in frameworks)}
    others = [package for package in others if not package.framework and package.extends in bases]
    others.sort(key=lambda package: (package is not culprit and not frameworks, -_pinning(catalog, package)))
    return frameworks + others


def machine_to_solve_for(
    catalog: Catalog, analysis: Analysis, packages: list[Package], cause: Suspect | None
) -> Machine | None:
    machine = analysis.machine
    if machine.other_platform or machine.identified:
        return None if machine.other_platform else machine
    has_a_repair = cause and (cause.reinstall or (cause.finding and cause.finding.advisory))
    if machine.cards or machine.amd or not (has_a_repair or analysis.wanted):
        return None
    examples, cards = catalog.notes.examples, []
    for level in _assumed_capabilities(catalog, analysis, packages, cause.code if cause else None):
        name = f"GPU such as the {examples[level]}" if level in examples else f"GPU of capability {level}"
        cards.append(Card.of(catalog, name, (level,)))
    return machine._replace(cards=tuple(cards))


def _is_beyond_repair(catalog: Catalog, analysis: Analysis, culprit: Package | None, cause: Suspect | None) -> bool:
    environment = analysis.environment
    if environment.prospect and environment.prospect.fails_to_install:
        return True
    if culprit and not catalog.can_install(culprit):
        return True  # That the catalog lacks its builds does not show that there are none.
    if environment.framework.version:
        # AMD publishes its own builds for Windows, and the catalog has none of them.
        return analysis.machine.os == "windows" and environment.framework.backend == "rocm" and analysis.machine.amd
    if cause and cause.finding and cause.finding.advisory and _is_apart(catalog, cause.finding.advisory):
        return True
    if culprit:
        # It must fit whichever framework is there. Only a program, or a framework's own companion, may replace that.
        brings_its_own = _is_a_program(catalog, analysis.machine, culprit) or _is_a_companion(catalog, culprit)
        return bool(culprit.extends) and not brings_its_own
    # A release that the catalog lacks pins a framework that is not known, and any other would break it.
    unknown = any(item.package.extends and item.version and not item.judged for item in environment.packages)
    return unknown and not (cause or analysis.wanted)


def _is_apart(catalog: Catalog, advisory: Advisory) -> bool:
    """Between two packages without builds, such as PEFT and Transformers: its cure changes no framework."""
    names = (advisory.package, advisory.second.name) if advisory.second else ()
    return bool(names) and not any(name in catalog.packages for name in names)


def _takes_part(catalog: Catalog, analysis: Analysis, installed: Installed) -> bool:
    """Another framework does only when at fault. So does Triton, which the installer replaces with its framework."""
    package, main = installed.package, analysis.environment.framework
    base = analysis.environment.framework_of(package)
    # Some releases require it only on some Pythons, and the catalog then has no pin.
    releases = catalog.builds_of(main.package) if main.build and package.kind == "other" else ()
    follows = any(package.name in build.requires for build in reversed(releases))
    if not (package.framework or follows or base is not main):
        return True
    concerns = (package.name, base.package.name) if base is not main else (package.name,)
    return any(
        f.package in concerns and (f.weight != "caveat" or (follows and not f.advisory)) for f in analysis.findings
    )


def _frameworks(
    catalog: Catalog, analysis: Analysis, others: list[Package], culprit: Package | None, cause: Suspect | None
) -> list[Package]:
    main, situation = analysis.environment.framework, analysis.situation
    found = [package for package in others if package.framework]
    found += [catalog.packages[package.extends] for package in others if package.extends]
    of_a_runtime = bool(situation and situation.culprit and situation.culprit.kind == "runtime")
    of_a_runtime = of_a_runtime and not (cause and cause.meaning and cause.meaning.of_framework)
    # A framework that was merely mentioned beside a runtime's error is left as it is.
    if main.package is not UNNAMED and (main.version or not of_a_runtime):
        found.insert(0, main.package)
    if found or of_a_runtime:
        # Beside the first, only those that are asked for or at fault.
        return [package for package in dict.fromkeys(found) if package is found[0] or package in others]
    # Triton and its like come with a framework.
    comes_with_one = all(package.kind == "other" and cause and package is not culprit for package in others)
    return [catalog.packages[catalog.assumed.package]] if comes_with_one and _wants_one(analysis, cause) else []


def _wants_one(analysis: Analysis, cause: Suspect | None) -> bool:
    """Of someone who names no framework."""
    if analysis.situation and analysis.situation.runs_another_stack:
        return False
    return bool(cause and cause.reinstall) or not (analysis.failures or analysis.unjudged)


def _pinning(catalog: Catalog, package: Package) -> int:
    builds = catalog.builds_of(package)
    return len(builds[-1].requires) if builds else 0


def _is_a_companion(catalog: Catalog, package: Package) -> bool:
    return bool(package.extends) and package.name in catalog.packages[package.extends or ""].companions


def _is_a_program(catalog: Catalog, machine: Machine, package: Package) -> bool:
    pins_much = _pinning(catalog, package) >= _PINS_OF_A_PROGRAM
    return pins_much and bool(candidates(catalog, package, machine.platform, machine.capabilities))


def _assumed_capabilities(catalog: Catalog, analysis: Analysis, packages: list[Package], code: str | None) -> list[str]:
    assumed, machine, installed = catalog.assumed, analysis.machine, analysis.environment.get(packages[0])
    if code in ("gpu_too_new", "gpu_too_old"):
        return [assumed.new_gpu if code == "gpu_too_new" else assumed.old_gpu]
    # The GPU is most likely one that the installed build serves.
    archs = installed.builds[-1].sass_archs if installed and installed.builds else ()
    if archs and not any(serves(arch, assumed.gpu) for arch in archs):
        return [archs[-1].removesuffix("a")]
    both = [assumed.gpu, assumed.new_gpu]
    driver, first = machine.known_driver(catalog), Card.of(catalog, "", (assumed.new_gpu,)).first_branch
    predates = code == "driver_too_old" or (driver and first and parts(driver)[0] < first)
    if predates or (installed and installed.version):
        return [assumed.gpu]
    serves_both = all(p.from_source or candidates(catalog, p, machine.platform, frozenset(both)) for p in packages)
    return both if serves_both else [assumed.gpu]

"""Carries out a Fix in a trial environment, and takes along the packages that it would otherwise break."""

from __future__ import annotations

from typing import Collection, Mapping, Sequence

from gpucombo.probe.vocabulary import PACKAGE_OF, normalised
from gpucombo.repair.commands import BUILD_TOOLS
from gpucombo.repair.environment import Environment
from gpucombo.repair.fix import Fix, Install
from gpucombo.repair.installers import Installer, NotInstallableError, conda_install, conda_remove, find_conda

Unmet = Mapping["tuple[str, str]", str]
_ROUNDS_OF_TAKING_ALONG = 3


def carry_out(fix: Fix, environment: Environment, installer: Installer, unmet_before: Unmet) -> None:
    """Raises NotInstallableError."""
    installs = list(fix.install)
    if fix.conda:
        conda_install(environment, fix.conda.packages, fix.conda.channels)
        installs = installs if fix.conda.then_pip else []
    else:  # Or pip would overwrite conda's files.
        conda_remove(environment, [name for name in fix.remove_with_conda if name in environment.conda_packages()])
    installs = _after_conda(installs, environment)
    named = {normalised(each.name) for each in installs}
    going = set(map(normalised, fix.remove))
    again = {normalised(each.name) for each in installs if each.reinstall != "no" or each.only_from_index}
    _remove(going | again, named, environment, installer)
    _install_wheels(installs, environment, installer, unmet_before)
    _compile(installs, environment, installer)
    _remove(going - named, (), environment, installer)  # A package that requires one may have brought it back.


def _install_wheels(
    installs: list[Install], environment: Environment, installer: Installer, unmet_before: Unmet
) -> None:
    for each in installs:
        if each.only_from_index:
            installer.install_only_from_its_index(environment, each)
    wheels = [each for each in installs if not (each.compile or each.against_pins)]
    installer.install(environment, [each for each in wheels if each.reinstall != "alone"])
    installer.install(environment, [each for each in wheels if each.reinstall == "alone"], "--no-deps")
    _take_along(wheels, environment, installer, unmet_before)
    installer.install(environment, [each for each in installs if each.against_pins], "--no-deps")


def _compile(installs: list[Install], environment: Environment, installer: Installer) -> None:
    for each in installs:
        if each.compile:
            if "--no-build-isolation" in each.compile.options:
                installer.install(environment, [Install(name) for name in BUILD_TOOLS])
            alone = ["--no-deps"] if each.reinstall != "no" else []
            installer.install(environment, [each], "--no-cache-dir", *alone, *each.compile.options)


def newly_unmet(environment: Environment, now: Unmet, before: Unmet) -> dict[tuple[str, str], str]:
    """Another distribution of the same package will do, as onnxruntime-gpu does for onnxruntime."""
    installed = environment.distributions()
    packages = {PACKAGE_OF[name] for name in installed if name in PACKAGE_OF}
    return {
        (owner, name): requirement
        for (owner, name), requirement in now.items()
        if (owner, name) not in before and (name in installed or PACKAGE_OF.get(name) not in packages)
    }


def _after_conda(installs: list[Install], environment: Environment) -> list[Install]:
    """What conda installed, conda replaces, so that its records stay true. Returns the rest."""
    owned = environment.conda_packages()
    plain = (each for each in installs if not (each.url or each.source or each.extras or each.compile))
    condas = [each for each in plain if normalised(each.name) in owned and "+" not in each.versions]
    if not (condas and find_conda()):
        return installs
    conda_install(environment, [each.requirement for each in condas], ())
    return [each for each in installs if each not in condas]


def _remove(names: Collection[str], coming: Collection[str], environment: Environment, installer: Installer) -> None:
    """A package that has files in common with one that goes is installed again, or it would be left without them."""
    installed = environment.distributions()
    going = sorted(name for name in names if name in installed)
    if not going:
        return
    files = {file for name in going for file in installed[name].files}
    staying = {name: each for name, each in installed.items() if name not in going and each.is_from_an_index}
    sharing = [name for name, each in staying.items() if not files.isdisjoint(each.files)]
    installer.uninstall(environment, [*going, *sharing])
    same = [Install(name, f"=={installed[name].version}") for name in sharing if name not in coming]
    installer.install(environment, same, "--no-deps")


def _take_along(wheels: Sequence[Install], environment: Environment, installer: Installer, before: Unmet) -> None:
    """An installer looks only at what it is asked for. Asked for the others too, it finds releases that all agree."""
    along: set[str] = set()
    for _ in range(_ROUNDS_OF_TAKING_ALONG if wheels else 0):
        installed, condas = environment.distributions(), environment.conda_packages()
        owners = {owner for owner, _ in newly_unmet(environment, installer.unmet(environment), before)} - along
        movable = {name for name in owners - set(condas) if name in installed and installed[name].is_from_an_index}
        if not movable:
            return
        along |= movable
        try:
            installer.install(environment, [*wheels, *map(Install, sorted(along))])
        except NotInstallableError:
            return  # The requirement stays unmet, and the attempt is judged by that.

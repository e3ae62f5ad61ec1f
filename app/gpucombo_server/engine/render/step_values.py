"""What a step may hold: validated versions and catalog text. Steps hold commands, so nothing else gets in."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpucombo.repair.commands import uninstall
from gpucombo_server.engine.catalog import Package
from gpucombo_server.engine.catalog.libraries import putting_on_the_path
from gpucombo_server.engine.diagnosis.situation import Situation
from gpucombo_server.engine.rules.cuda import driver_range, drivers_from, dropped
from gpucombo_server.engine.solver.candidates import candidates, running_beside
from gpucombo_server.engine.versions import major_minor, parts


class Remedy(NamedTuple):
    """What the solver found, as far as steps refer to it."""

    installer: str
    """pip or uv."""
    rebuild: Callable[[Package], str | None]
    change: str | None = None
    """What the first recipe does, when running it is the advice."""
    obstacle: str | None = None
    driver: str | None = None
    """The newer one that the first recipe needs."""
    where: str | None = None
    """The folder to run commands in, when they name an installation's own Python."""
    in_project: bool = False
    """The first recipe has lines for this uv project's pyproject.toml."""


class Values:
    """Each public method is a placeholder, and gives None when its value is not known."""

    def __init__(
        self, situation: Situation, remedy: Remedy, numbers: Mapping[str, str], package: Package | None
    ) -> None:
        """`numbers` are those that the error states. `package` is the one at fault."""
        self._situation, self._setup, self._catalog = situation, situation.setup, situation.catalog
        self._remedy, self._numbers, self._package = remedy, numbers, package

    # The tools stay open here, and are filled last.

    def python(self) -> str:
        return "{python}"

    def pip(self) -> str:
        return f"{{{self._remedy.installer}}}"

    def conda(self) -> str:
        return "{conda}"

    def uninstall(self) -> str:
        return uninstall(self._remedy.installer)

    def package(self) -> str | None:
        if not self._package:
            return None
        installed = self._situation.environment.get(self._package)
        return installed.distributions[0] if installed and installed.distributions else self._package.name

    def rebuild(self) -> str | None:
        return self._remedy.rebuild(self._package) if self._package else None

    def instead(self) -> str | None:
        return (self._package or self._situation.framework.package).instead

    def duplicates(self) -> str | None:
        names = {finding.package for finding in self._situation.findings if finding.rule == "same-files"}
        environment = self._situation.environment
        items = [item for item in (*environment.packages, *environment.libraries) if item.package.name in names]
        return " ".join(name for item in items for name in item.distributions)

    def capability(self) -> str | None:
        return ";".join(self._situation.capabilities)

    def first_cuda(self) -> str | None:
        levels = [*self._situation.capabilities, *filter(None, [self._stated_capability()])]
        return self._catalog.first_cuda_for(levels[-1]) if levels else None

    def toolkit_to_compile(self) -> str | None:
        """PyTorch refuses to compile an extension with a toolkit of another major version than its own."""
        first = self.first_cuda()
        if self._setup.cuda and parts(self._setup.cuda) >= parts(first or "0"):
            return f"CUDA {self._setup.cuda}, like the framework's build"
        return first and f"the framework's own CUDA, which must be {first} or later"

    def _stated_capability(self) -> str | None:
        digits = self._numbers.get("sm", "")
        return f"{digits[:-1]}.{digits[-1]}" if digits.isdecimal() and len(digits) > 1 else None

    def last_branch(self) -> str | None:
        return next((str(card.last_branch) for card in self._situation.machine.cards if card.last_branch), None)

    def drivers_that_cure(self) -> str | None:
        first = self._first_driver_that_cures()
        return drivers_from(first, self._situation.machine) if first else None

    def _first_driver_that_cures(self) -> str | None:
        """The driver that would run what is installed. None where no driver can."""
        situation, machine = self._situation, self._situation.machine
        if any(finding.weight == "rules_out" and finding.cause.startswith("gpu_too") for finding in situation.findings):
            return None
        stated = self._numbers.get("needed") or self._catalog.notes.ptx_versions.get(self._numbers.get("ptx", ""))
        cuda = self._cuda_to_run(stated)
        in_full = stated or not {"error:ptx-too-new", "error:kernel-image-invalid"}.isdisjoint(situation.circumstances)
        if not (limits := driver_range(self._catalog, cuda, machine.windows_driver)):
            return None
        floors = [str(card.listed_branch or card.first_branch or 0) for card in machine.cards]
        needed, driver = max([limits[bool(in_full)], *floors], key=parts), machine.known_driver(self._catalog)
        if driver and parts(driver) >= parts(needed):
            needed = max(limits[1], *floors, "0", key=parts)
        needed = max(needed, self._remedy.driver or "0", key=parts)
        helps = not (driver and parts(driver) >= parts(needed))
        return needed if helps and not any(dropped(self._catalog, card, needed) for card in machine.cards) else None

    def _cuda_to_run(self, stated: str | None) -> str:
        installed = self._situation.environment.get(self._package) if self._package else None
        own = installed.builds[-1].cuda if installed and installed.builds else None
        # A runtime's CUDA need not be the framework's.
        frameworks = None if self._package and self._package.kind == "runtime" else self._setup.cuda
        cuda = stated or frameworks or own or self._first_cuda_beyond_the_driver()
        return own if own and own[0].isdecimal() and parts(own)[0] > parts(cuda)[0] else cuda

    def _first_cuda_beyond_the_driver(self) -> str:
        """The first release of the newest major version; for a driver that runs that, the newest release."""
        newest = next(reversed(self._catalog.cudas))
        first = f"{parts(newest)[0]}.0"
        return newest if parts(self.driver_ceiling() or "0") >= parts(first) else first

    def driver_ceiling(self) -> str | None:
        branch = self._catalog.branch_of(self._setup.driver) if self._setup.driver else None
        reads = self._catalog.notes.ptx_versions.get(self._numbers.get("reads", ""))
        return reads or self._setup.driver_cuda or (branch.max_cuda if branch else None)

    def cuda(self) -> str | None:
        return self._setup.cuda

    def cuda_major(self) -> str | None:
        return (self._setup.cuda or "").partition(".")[0]

    def cuda_tag(self) -> str | None:
        return f"cu{self._setup.cuda.replace('.', '')}" if self._setup.cuda and "." in self._setup.cuda else None

    def other_cuda_tag(self) -> str | None:
        """That of the framework's builds which is nearest to the toolkit, within its major version."""
        toolkit, framework = self._setup.toolkit or "0", self._situation.framework
        builds = self._catalog.releases(framework.package, framework.version or "") or self._catalog.builds_of(
            framework.package
        )
        cudas = {b.cuda for b in builds if b.local.startswith("cu") and parts(b.cuda)[0] == parts(toolkit)[0]}
        nearest = min(cudas, key=lambda cuda: abs(parts(cuda)[1] - parts(f"{toolkit}.0")[1]), default=None)
        return nearest and f"cu{nearest.replace('.', '')}"

    def version(self) -> str | None:
        return self._setup.framework_version

    def series(self) -> str | None:
        return major_minor(self._setup.framework_version or "")

    def python_version(self) -> str | None:
        return self._setup.python

    def _pythons(self) -> list[str]:
        """Those that the release in question has wheels for."""
        situation = self._situation
        installed = situation.environment.get(self._package) if self._package else situation.framework
        builds = self._catalog.releases(installed.package, installed.version) if installed and installed.version else ()
        here = [build for build in builds if situation.machine.platform in build.platforms]
        return sorted({python for build in here for python in build.pythons if python[-1] != "t"}, key=parts)

    def pythons(self) -> str | None:
        return f"{found[0]} to {found[-1]}" if (found := self._pythons()) else None

    def last_python(self) -> str | None:
        """None when this Python is one of them."""
        return found[-1] if (found := self._pythons()) and self._setup.python not in found else None

    def likely_cuda(self) -> str:
        return self.cuda_major() or self._catalog.assumed.cuda

    def usual_cuda_tag(self) -> str | None:
        """The index with the newest PyTorch for these GPUs, among those of the CUDA that most drivers run."""
        return self._newest_tag(f"cu{self._catalog.assumed.cuda}", "rocm")

    def _newest_tag(self, *starts: str) -> str | None:
        machine, catalog = self._situation.machine, self._catalog
        levels = machine.capabilities or frozenset([catalog.assumed.gpu, catalog.assumed.new_gpu])
        found = candidates(catalog, catalog.packages[catalog.assumed.package], machine.platform, levels)
        tags = [c.build.local for c in found if c.build.local.startswith(starts)]
        return tags[-1] if tags and not machine.other_platform else None

    def matching_release(self) -> str | None:
        """A pin of the package's newest release that goes with the installed framework."""
        situation, machine = self._situation, self._situation.machine
        framework = situation.framework.build or next(
            iter(situation.framework._replace(builds=()).possible_builds), None
        )
        if not (self._package and framework):
            return None
        found = running_beside(self._catalog, framework, self._package, machine)
        return next((f"{b.distribution}=={b.version}" for b in reversed(found) if b.is_default), None)

    def jetson_index(self) -> str | None:
        row = self._catalog.jetpack(self._setup.jetpack or "0")
        # The others are folders of files.
        return row.wheels if row and row.wheels and not row.wheels.endswith("/") else None

    def cudnn_needed(self) -> str | None:
        return self._setup.cudnn

    def max_gcc(self) -> str | None:
        row = self._catalog.host_compilers.get(self._setup.toolkit or self._setup.cuda or "")
        return self._numbers.get("gcc") or (row.max_gcc if row else None)

    def msvc_toolset(self) -> str | None:
        row = self._catalog.host_compilers.get(self._setup.toolkit or self._setup.cuda or "")
        return row.max_msvc_toolset if row else None

    def library_cuda(self) -> str | None:
        library = self._situation.library
        return library and (library.cuda or self._runtimes_cuda() or self.likely_cuda())

    def library_cuda_tag(self) -> str | None:
        """The index with the newest PyTorch for these GPUs and the missing library's CUDA."""
        return self._newest_tag(f"cu{self.library_cuda()}")

    def _runtimes_cuda(self) -> str | None:
        """A runtime's CUDA need not be the framework's."""
        if not self._package or self._package.kind != "runtime":
            return None
        installed = self._situation.environment.get(self._package)
        own = installed.builds[-1].cuda.partition(".")[0] if installed and installed.builds else ""
        return own if own.isdecimal() else self._catalog.assumed.cuda

    def library_wheels(self) -> str | None:
        library, major = self._situation.library, self.library_cuda()
        if not library or not major or not (own := self._catalog.libraries.wheel(library.package, major)):
            return None
        if folder := self._folder_apart():
            return f'--no-deps --target {folder} "{own}=={library.cudnn}.*"'
        more = self._catalog.libraries.wheels(self._package, major) if self._package else ()
        return " ".join(
            [f'"{own}=={library.cudnn}.*"' if library.cudnn else own, *(name for name in more if name != own)]
        )

    def library_path(self) -> str | None:
        if folder := self._folder_apart():
            setting = f"export LD_LIBRARY_PATH=$PWD/{folder}/nvidia/cudnn/lib:$LD_LIBRARY_PATH"
            return f"put that folder, which spares the framework's own cuDNN, on the library path: `{setting}`"
        return putting_on_the_path(self._setup.os)

    def _folder_apart(self) -> str | None:
        """On Linux the wheels of all cuDNN majors have one name, so a second would replace the framework's."""
        library, own = self._situation.library, parts(self._setup.cudnn or "")
        if self._setup.os == "windows" or not (library and library.cudnn and self._package and self._setup.framework):
            return None
        is_another = own[:1] != parts(library.cudnn) if own else library.outdated
        return f"cudnn{library.cudnn}" if is_another else None

    def override(self) -> str | None:
        return next(filter(None, map(self._catalog.gfx_override, self._situation.machine.capabilities)), None)

    def jetson(self) -> str | None:
        return self._situation.machine.other_platform if self._situation.machine.jetson else None

"""An environment with its errors: all that decides what an ambiguous error means."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.catalog.libraries import Library
from gpucombo_server.engine.diagnosis.circumstances import CIRCUMSTANCES
from gpucombo_server.engine.diagnosis.facts import Facts, Pointers
from gpucombo_server.engine.diagnosis.matcher import Hit
from gpucombo_server.engine.diagnosis.symbols import MissingSymbol, missing_symbol
from gpucombo_server.engine.diagnosis.table import Table
from gpucombo_server.engine.model.finding import Finding
from gpucombo_server.engine.model.machine import Machine
from gpucombo_server.engine.rules.advisories import matches
from gpucombo_server.engine.schemas.fingerprint import Setup
from gpucombo_server.engine.schemas.report import Probe
from gpucombo_server.engine.versions import parts


class Situation:
    def __init__(
        self,
        catalog: Catalog,
        table: Table,
        facts: Facts,
        findings: Sequence[Finding],
        hits: Sequence[Hit],
        pointers: Pointers,
    ) -> None:
        self.catalog: Catalog = catalog
        self.setup: Setup = facts.setup
        self.machine: Machine = facts.machine
        self.hits: Sequence[Hit] = hits
        self.culprit: Package | None = pointers.culprit
        self.environment, self.framework = facts.environment, facts.environment.framework
        self.probes: Sequence[Probe] = facts.probes
        self.pointers = pointers
        crashes = [error for error in facts.errors if error.is_failure and not error.probe]
        self.crashed = bool(crashes)
        self.of_the_crash = {hit.signature.name for error in crashes for hit in error.hits}
        self.components = [table.components[name] for name in pointers.components]
        self.capabilities = [] if self.machine.amd else sorted(self.machine.capabilities, key=parts)
        own = (None, self.culprit.name if self.culprit else None)
        self.findings = sorted(findings, key=lambda finding: finding.package not in own)
        """Of two packages with the same kind of fault, the one that failed comes first."""

    @cached_property
    def library(self) -> Library | None:
        """The one of NVIDIA's that the error asks for."""
        named = (hit.groups["library"] for hit in self.hits if "library" in hit.groups)
        return next(filter(None, map(self.catalog.libraries.named, named)), None)

    @cached_property
    def symbol(self) -> MissingSymbol | None:
        return missing_symbol(self.catalog, self.pointers.symbol, self.environment) if self.pointers.symbol else None

    @cached_property
    def free_memory(self) -> list[tuple[int, float]]:
        """For each GPU that tells, in MiB and as a share."""
        sizes = [(gpu.memory_free_mib, gpu.memory_total_mib) for gpu in self.setup.gpus]
        return [(free, free / total) for free, total in sizes if free is not None and total]

    @property
    def runs_another_stack(self) -> bool:
        return "other-program" in self.pointers.clues or any(each.without_pytorch for each in self.components)

    @cached_property
    def circumstances(self) -> frozenset[str]:
        """Those of CIRCUMSTANCES that hold, and those with a prefix such as `rule:` or `clue:`."""
        plain = (name for name, each in CIRCUMSTANCES.items() if each.holds and each.holds(self))
        return frozenset([*plain, *self._of_findings(), *self._of_the_text(), *self._of_the_machine()])

    def _of_findings(self) -> Iterator[str]:
        for finding in self.findings:
            yield f"rule:{finding.rule}"
            if finding.weight != "caveat":
                yield f"suspect:{finding.cause}"
            elif finding.advisory:
                yield f"caveat:{finding.cause}"
        yield from (f"advisory:{each.advisory.name}" for each in matches(self.catalog, self.machine, self.environment))

    def _of_the_text(self) -> Iterator[str]:
        yield from (f"error:{hit.signature.name}" for hit in self.hits if not hit.signature.harmless)
        yield from (f"clue:{name}" for name in self.pointers.clues)
        yield from (f"component:{name}" for name in self.pointers.components)
        if self.culprit:
            yield f"package:{self.culprit.name}"

    def _of_the_machine(self) -> Iterator[str]:
        yield from (f"capability:{level}" for level in self.capabilities)
        yield f"layout:{self.setup.layout}"
        yield f"cuda:{(self.setup.cuda or '').partition('.')[0]}"

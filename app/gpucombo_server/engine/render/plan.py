"""Puts what was judged and chosen for a project into the words of a Plan."""

from collections.abc import Iterator, Mapping, Sequence

from gpucombo.project_kinds import kind_of
from gpucombo.wording import counted, listing
from gpucombo_server.engine.installer.images import ubuntu_of
from gpucombo_server.engine.installer.resolver import is_gpu_package
from gpucombo_server.engine.model.project import without_passwords
from gpucombo_server.engine.plan.changes import Change, edits
from gpucombo_server.engine.plan.judging import Judged
from gpucombo_server.engine.plan.repairs import Fixer, Repair
from gpucombo_server.engine.readers.fleet import Group
from gpucombo_server.engine.readers.project import PlannedProject
from gpucombo_server.engine.render.advisories import warnings_of
from gpucombo_server.engine.schemas.plan import WORST_FIRST, Move, Outcome, PlanFix
from gpucombo_server.engine.solver.candidates import candidates
from gpucombo_server.engine.versions import older


class Writer:
    def __init__(self, planned: PlannedProject, fixer: Fixer) -> None:
        self._catalog, self._project = planned.forecaster.catalog, planned.forecaster.project
        self._files, self._groups, self._changes, self._judged = (
            planned.files,
            planned.groups,
            fixer.changes,
            fixer.judged,
        )

    def outcome(self, group: Group) -> Outcome:
        judged, before = self._judged[group.machine], group.machine._replace(driver=group.driver_before)
        return Outcome(
            file=listing(self._project.parts),
            machine=str(group),
            nodes=group.nodes,
            verdict=judged.verdict,
            before=self._changes.unchanged(before).verdict if group.driver_before else None,
            cause=judged.faults[0].cause if judged.faults else None,
            reasons=judged.reasons,
            packages={} if judged.picked.blamed else _packages(judged),
            basis=judged.forecast.basis,
            cuda=judged.forecast.environment.framework.cuda,
            python=judged.machine.python,
            unjudged=judged.unjudged,
            notes=tuple(
                map(
                    without_passwords,
                    dict.fromkeys([*self._notes(judged), *self._floating(judged), *_why_predicted(judged)]),
                )
            ),
        )

    def fix(self, repair: Repair) -> PlanFix:
        files, change = self._files, repair.change
        served = [group for group in self._groups if group.machine in repair.served]
        texts = {name: text for name, text in change.texts.items() if text != files.texts[name]}
        notes = [*self._how_to_apply(change), *self._what_remains(repair), *self._or_a_driver(repair)]
        machine, first = next(iter(repair.served.items()))
        verdicts = [after.verdict for after in repair.served.values()]
        return PlanFix(
            file=listing(self._project.parts),
            machines=tuple(map(str, served)),
            nodes=tuple(node for group in served for node in group.nodes),
            verdict="unknown" if change.lifted else min(verdicts, key=WORST_FIRST.index),
            edits=tuple(edits(files, texts)),
            files={name: text for name, text in texts.items() if name not in files.made_up},
            packages=_packages(first),
            basis=first.forecast.basis,
            moves=_moves(self._judged[machine], first),
            dropped=tuple(f"{need} ({need.place.file})" for need in (change.pins.dropped if change.pins else ())),
            needs_driver=repair.needs_driver,
            needs_python=repair.needs_python,
            needs_extra=change.extra,
            relock=change.relock,
            notes=tuple(map(without_passwords, dict.fromkeys(notes))),
        )

    def warnings(self, repairs: Sequence[Repair]) -> Iterator[str]:
        project = self._project
        yield from project.notes
        served = {machine for repair in repairs for machine in repair.served}
        # Where only libraries are lacking, the reason itself says what to add.
        failing = (g for g in self._groups if any(f.rule != "needs-libraries" for f in self._judged[g.machine].faults))
        hopeless = {g.machine: str(g) for g in failing if not (g.machine in served or g.machine.fault)}
        if hopeless and not project.hardware_alone:
            names = list(hopeless.values())
            more = f" and {len(names) - 5} more" if names[5:] else ""
            yield f"No change to {project.name} was found that makes it run on {'; '.join(names[:5])}{more}."
            yield from (
                reason for machine in list(hopeless)[:5] for reason in self._without_builds(self._judged[machine])
            )
        if self._changes.exhausted:
            yield "The search for a fix was cut short. Plan for fewer kinds of machine at a time."
        yield from self._assumptions()

    def _assumptions(self) -> Iterator[str]:
        catalog, project, stated = self._catalog, self._project, self._groups[0].stated
        first = self._judged[self._groups[0].machine]
        told = stated.python or project.python or (first.image and first.image.python == first.machine.python)
        assumed = {
            f"Python {first.machine.python} (--python)": first.picked.needs and not told,
            "Linux (--os)": not (stated.os or project.base),
            "x86_64 (--arch)": not stated.arch and first.machine.arch == "x86_64",
        }
        if any(assumed.values()):
            yield f"Assumed: {listing(text for text, holds in assumed.items() if holds)}."
        needs = [need for need in first.picked.needs if need.role == "install"]
        loose = any(not need.pinned and is_gpu_package(catalog, need.name) for need in needs)
        if (
            loose
            and first.forecast.basis != "uv"
            and any(need.name not in catalog.owners and need.name != "python" for need in needs)
        ):
            yield "Only GPU packages were resolved. Another package's requirements could hold them to older releases."

    def _notes(self, judged: Judged) -> Iterator[str]:
        stated, environment = judged.stated, judged.forecast.environment
        if stated.python and stated.python != judged.machine.python:
            yield f"{self._project.name} brings its own Python {judged.machine.python}."
        if judged.faults:
            yield from (finding.explanation for finding in judged.doubts if finding.rule == "not-known")
            return
        yield from warnings_of([finding for finding in judged.findings if finding.weight == "caveat"])
        yield from judged.picked.notes
        for package in dict.fromkeys(o.package for o in judged.picked.offers.values() if o.package.framework):
            if not environment.get(package):
                yield f"{package.title} is installed without CUDA libraries of its own, and is taken to run on the CPU."
        if not stated.driver and (lowest := judged.lowest_driver(self._catalog)):
            yield f"No driver was stated. This needs {lowest} or newer."

    def _floating(self, judged: Judged) -> Iterator[str]:
        needs, offers = judged.picked.needs, judged.picked.offers
        capped = {need.name for need in needs if need.url or not need.versions.contains("999")}
        named = (need.name for need in needs if need.role == "install" and need.name not in capped)
        floating = [name for name in named if name in offers and offers[name] not in judged.forecast.held]
        if floating and not judged.faults:
            later = "a later release" if judged.forecast.basis == "uv" else f"a release after {self._catalog.date}"
            yield f"Nothing holds back {listing(dict.fromkeys(floating))}, so {later} may be picked."

    def _how_to_apply(self, change: Change) -> Iterator[str]:
        old = {name: self._files.texts[name] for name in change.texts}
        if any("--hash" in text for text in old.values()):
            yield "The new lines have no hashes: compile the file again."
        for need, conflict in change.lifted.items():
            yield f"With {need} kept, {conflict[:1].lower()}{conflict[1:]}"
            yield f"Still not known: whether the release of {need.name} that is then taken works with the others."
        for name in change.pins.fix.remove if change.pins else ():
            package = self._catalog.owners[name]
            yield f"No release of {name} goes with a framework that runs here. {package.instead or ''}".strip()
        if change.pins and change.pins.dropped:
            yield "Whether the project's code and its other packages work with the new versions was not judged."
        if change.image and (base := self._project.base):
            yield "The image's tag comes from gpucombo's tables, and was not pulled."
            if (was := ubuntu_of(base.reference)) and was != (now := ubuntu_of(change.image)):
                yield f"That CUDA has no image with Ubuntu {was}. On {now}, apt has another Python and other versions."
        yield from self._about_indexes(change, old)

    def _about_indexes(self, change: Change, old: Mapping[str, str]) -> Iterator[str]:
        options = dict.fromkeys(pin.index_option for pin in (change.pins.fix.install if change.pins else ()))
        if indexes := " ".join(filter(None, options)):
            step = self._changes.edited.steps[0]
            in_toml = any(kind_of(name, text) == "pyproject" for name, text in old.items())
            if in_toml and step.installer == "uv" and not (change.relock or any("tool.uv" in t for t in old.values())):
                yield f"pip does not read [tool.uv.sources]. With pip, add `{indexes}` to the command."
            elif step.installer == "uv" and not (in_toml or self._project.base):
                yield "Give uv `--index-strategy unsafe-best-match`, or it takes all that the new index has from there."

    def _what_remains(self, repair: Repair) -> Iterator[str]:
        for after in repair.served.values():
            yield from (f"Still not known: {reason}" for reason in after.reasons if after.verdict == "unknown")
            yield from [*self._notes(after), *_why_predicted(after)] if repair.change else ()
            for offer in after.picked.offers.values() if repair.change.pins else ():
                if offer.builds and offer.builds[0].origin == "source" and (recipe := offer.package.from_source):
                    how = f", with `{' '.join(recipe.options)}`" if recipe.options else ""
                    yield f"{offer.name} is compiled as it is installed. Install it after the rest{how}."

    def _or_a_driver(self, repair: Repair) -> Iterator[str]:
        for machine in () if repair.needs_driver else repair.served:
            before = self._judged[machine]
            lowest = before.lowest_driver(self._catalog) if before.faults else None
            is_older = lowest and machine.driver and older(machine.driver, lowest)
            if is_older and self._changes.unchanged(machine._replace(driver=lowest)).verdict == "expected_to_work":
                yield f"On driver {lowest} or newer, the {machine.gpu_names} would need no change."

    def _without_builds(self, judged: Judged) -> Iterator[str]:
        machine = judged.machine
        named = (judged.picked.offers.get(need.name) for need in judged.picked.needs if need.role == "install")
        for package in dict.fromkeys(o.package for o in named if o and o.builds and not o.package.framework):
            options = candidates(self._catalog, package, machine.platform, machine.capabilities)
            if machine.identified and not any(option.build.origin != "source" for option in options):
                yield f"No wheel of {package.title} runs on the {machine.gpu_names}. {package.instead or ''}".strip()


def summary(outcomes: Sequence[Outcome]) -> str:
    """`outcomes` begin with the worst."""
    worst = outcomes[0]
    if len(outcomes) == 1 and len(worst.nodes) < 2 and not worst.before:
        return worst.reasons[0]
    noun = "node" if worst.nodes else "target"
    after = _worst_by_machine([(outcome, outcome.verdict) for outcome in outcomes])
    phrases = {"fails": "It fails on", "unknown": "It cannot be judged on", "expected_to_work": "It should work on"}
    sentences = [
        f"{phrases[verdict]} {number} of {counted(len(after), noun)}."
        for verdict in WORST_FIRST
        if (number := list(after.values()).count(verdict))
        and (verdict != "expected_to_work" or verdict == worst.verdict)
    ]
    if before := _worst_by_machine([(outcome, outcome.before) for outcome in outcomes if outcome.before]):
        breaks = sum(after[name] == "fails" != verdict for name, verdict in before.items())
        cured = sum(verdict == "fails" and after[name] == "expected_to_work" for name, verdict in before.items())
        sentences.insert(0, f"The move to this driver breaks {counted(breaks, noun)} and cures {cured}.")
    return " ".join(sentences)


def _worst_by_machine(verdicts: Sequence[tuple[Outcome, str]]) -> dict[str, str]:
    """A machine has an outcome for each project."""
    best_first = sorted(verdicts, key=lambda each: -WORST_FIRST.index(each[1]))
    return {name: verdict for outcome, verdict in best_first for name in outcome.nodes or [outcome.machine]}


def _why_predicted(judged: Judged) -> list[str]:
    why = judged.forecast.unresolved
    return [f"These versions are the catalog's prediction, since {why.removesuffix('.')}."] if why else []


def _moves(before: Judged, after: Judged) -> tuple[Move, ...]:
    old, new = _packages(before), _packages(after)
    if before.forecast.basis == after.forecast.basis == "uv" and not before.picked.failure:
        old, new = before.picked.resolved | old, after.picked.resolved | new
    elif before.picked.failure:
        old = {need.name: need.pinned for need in before.picked.needs if need.pinned and need.name in new} | old
    names = dict.fromkeys([*_packages(after), *new, *old])
    return tuple(Move(package=n, before=old.get(n), after=new.get(n)) for n in names if old.get(n) != new.get(n))


def _packages(judged: Judged) -> dict[str, str]:
    offers = sorted(judged.picked.offers.values(), key=lambda offer: (not offer.package.framework, offer.name))
    return {offer.name: offer.version for offer in offers}

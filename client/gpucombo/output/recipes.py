"""A recipe, as the command to type and what to know about it."""

from __future__ import annotations

from typing import Any, Iterator

from gpucombo.output.blocks import Block, Code, Heading, Prose
from gpucombo.output.facts import framework_name
from gpucombo.probe.vocabulary import PACKAGE_OF
from gpucombo.result import record, records, words

_LONGEST_TO_COPY = 250


def recipe_heading(recipe: dict[str, Any], lead: str) -> Heading:
    standing = ", which works for others" if recipe.get("standing") == "confirmed" else ""
    return Heading(f"{lead} {_changed(recipe) or _build(recipe)}{standing}")


def first_recipe(answer: dict[str, Any], in_full: bool) -> Iterator[Block]:
    best, *others = records(answer.get("recipes"))
    if best.get("needs_driver"):
        yield Prose(f"First update the NVIDIA driver to {best['needs_driver']} or newer.", "-")
    yield from _installation(best, str(record(answer.get("fingerprint")).get("installer")))
    yield from (Prose(note, "-") for note in words(best.get("notes")))
    if in_full:
        yield from _particulars(best, others[:3])


def _installation(recipe: dict[str, Any], installer: str) -> Iterator[Block]:
    commands = record(recipe.get("commands"))
    if words(recipe.get("pyproject")):
        yield Prose("Put this in pyproject.toml and run `uv sync`:")
        yield Code(str(recipe["pyproject"]))
        yield Prose("Or try it first, with a command that the next `uv sync` undoes:")
    yield from [Code(str(commands[name])) for name in (installer, "pip", *commands) if commands.get(name)][:1]


def _particulars(best: dict[str, Any], others: list[dict[str, Any]]) -> Iterator[Block]:
    yield from (Prose(_change(change), "-") for change in records(best.get("changes")))
    for command in words(best.get("verify")):
        yield Prose("To confirm afterwards that the GPU is used:", "-")
        yield Code(command if len(command) <= _LONGEST_TO_COPY else "gpucombo check")
    choices = [
        _build(each) + (f", after an update to driver {each['needs_driver']}" if each.get("needs_driver") else "")
        for each in others
    ]
    if choices:
        yield Prose(f"Other choices (`--format json` has their commands): {'; '.join(choices)}.", "-")


def _change(change: dict[str, Any]) -> str:
    installed = change.get("installed")
    replaced = f", in place of {installed}" if installed and installed != change.get("version") else ""
    return ": ".join(words([f"{change.get('package')} {change.get('version')}{replaced}", change.get("why")]))


def _changed(recipe: dict[str, Any]) -> str:
    """Empty unless the recipe leaves the main package alone, whose name would then mislead."""
    changes = records(recipe.get("changes"))
    main = PACKAGE_OF.get(str(recipe.get("framework")), recipe.get("framework"))
    if any(PACKAGE_OF.get(str(change.get("package")), change.get("package")) == main for change in changes):
        return ""
    return ", ".join(f"{change.get('package')} {change.get('version')}" for change in changes)


def _build(recipe: dict[str, Any]) -> str:
    parts = (("", "framework"), ("", "framework_version"), ("with CUDA ", "cuda"), ("for Python ", "python"))
    text = " ".join(label + framework_name(recipe[field]) for label, field in parts if recipe.get(field))
    return text.replace("CUDA rocm", "ROCm ")

"""Reads what the pages' forms send."""

import re
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import unquote

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData

from gpucombo_server.engine.schemas.lookup import REPEATABLE, Lookup

Model = TypeVar("Model", bound=BaseModel)

MOST_FILES = 20
# The size of the whole body is limited before it gets here.
_NO_LIMIT = 2**31
_LABELS = {
    "gpu": "GPU",
    "gpus": "GPU",
    "framework_version": "Version",
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "os": "System",
    "arch": "Processor",
    "package": "Installed packages",
    "require": "Wanted packages",
}
# Before a name, but not inside "torch>=2,<2.6", nor in "2.1.0 cu118", whose + a query string made a space.
_BETWEEN_PACKAGES = re.compile(
    r"\n|,(?! ?[<>=!~0-9])| (?=[a-z])(?!(?:cu|cuda|rocm|pt|torch)[0-9]|[cx]pu\b)", re.ASCII | re.IGNORECASE
)
_NO_PACKAGE = (
    r"Package Version\b|[- ]+$|```",  # the heading, or a forum's fence
    r"\[notice\]|WARNING:|DEPRECATION:|You should consider|Using Python \d|Note: you may need",  # pip's remarks
    r".*\b(?:pip3?|conda|mamba) (?:list|freeze)\b",  # the command, after any prompt
    r".*[$#%>\u276f] ?$",  # the next prompt
)
# What stands around a name and its version in such a list: comments, and where it came from.
_AROUND_PACKAGES = re.compile(
    rf"^ ?(?:{'|'.join(_NO_PACKAGE)}).*|(?:^| )#.*| @ .*|(?<=\w) (?:/|[a-z]:\\).*|^-e \S*#egg=",
    re.MULTILINE | re.IGNORECASE,
)
_FROM_A_WHEEL = re.compile(r"(?<=\w) ?@ ?\S*/[\w.]+-(?P<version>[0-9][^-/\s]*)-[^/\s]*\.whl.*")


def stated(request: Request) -> dict[str, object]:
    """The query without its blanks."""
    query = request.query_params
    gpus = {"gpu": names} if (names := [name for name in query.getlist("gpu") if name.strip()]) else {}
    return {**{name: value for name, value in query.items() if value.strip()}, **gpus}


def lookup_fields(request: Request) -> dict[str, object]:
    """One field of the form holds a whole list of packages."""
    fields = {name: value for name, value in stated(request).items() if name in Lookup.model_fields}
    for name in set(REPEATABLE) - {"gpu"}:
        texts = map(_only_packages, request.query_params.getlist(name))
        if items := [item.strip() for text in texts for item in _BETWEEN_PACKAGES.split(text) if item.strip()]:
            fields[name] = items
    return fields


def _only_packages(text: str) -> str:
    """Of what `pip list` or `pip freeze` printed. A wheel's address tells its version."""
    text = _FROM_A_WHEEL.sub(lambda wheel: f"=={unquote(wheel['version'])}", re.sub(r"[^\S\n]+", " ", text))
    return _AROUND_PACKAGES.sub("", text)


def lookup_of(request: Request) -> Lookup | None:
    """None when the query names no part of a machine. Raises ValidationError."""
    return Lookup.model_validate(fields) if (fields := lookup_fields(request)) else None


def what_is_valid(model: type[Model], fields: Mapping[str, object]) -> tuple[Model, list[str]]:
    """The model without its wrong fields, so that one mistake costs no other choice, and what is wrong with those."""
    try:
        return model.model_validate(fields), []
    except ValidationError as error:
        wrong = {fault["loc"][0] for fault in error.errors() if fault["loc"]} & fields.keys()
        rest = {name: value for name, value in fields.items() if wrong and name not in wrong}
        valid, more = what_is_valid(model, rest)
        return valid, complaints(error) + more


def complaints(error: ValidationError) -> list[str]:
    found = []
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
        field, _, message = (f"{fault['loc'][0]}: {message}" if fault["loc"] else message).partition(": ")
        label = _LABELS.get(field, field.replace("_", " ").capitalize())
        if field in ("package", "require"):
            label += f': "{str(fault["input"])[:60]}"' if len(fault["loc"]) > 1 else ":"
        found.append(f"{label} {message}".strip() + ".")
    return found


async def form_of(request: Request, most_fields: int = 8) -> FormData:
    # More files than are read are taken in, so that the page can say which were left out.
    return await request.form(max_files=10 * MOST_FILES, max_fields=most_fields, max_part_size=_NO_LIMIT)

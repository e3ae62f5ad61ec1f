"""Reads the core's data files into validated values. This is the only I/O in the core, and it happens once."""

import csv
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError


class CatalogError(Exception):
    """A data file is unreadable or wrong. The message names the file, the place and the cause."""


class Entry(BaseModel):
    """One row or table of a data file. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # Each is loaded once, so it equals only itself. Comparing every field would slow the caches that it is a key of.
    __eq__ = object.__eq__

    def __hash__(self) -> int:
        return id(self)


E = TypeVar("E", bound=Entry)


def read_toml(path: Path, shape: type[E], context: object = None) -> E:
    try:
        return shape.model_validate(tomllib.loads(_text(path)), context=context)
    except tomllib.TOMLDecodeError as error:
        raise CatalogError(f"{path}: {error}") from error
    except ValidationError as error:
        raise CatalogError(f"{path}: {_describe(error)}") from error


def read_csv(path: Path, shape: type[E]) -> dict[str, E]:
    """The rows by their place, "FILE, line N". An empty cell is an absent value."""
    reader = csv.DictReader(_text(path).splitlines())
    rows = {}
    for cells in reader:
        place = f"{path}, line {reader.line_num}"
        if None in cells:
            raise CatalogError(f"{place}: more cells than the header has columns")
        try:
            if filled := {column.strip(): cell.strip() for column, cell in cells.items() if cell and cell.strip()}:
                rows[place] = shape.model_validate(filled)
        except ValidationError as error:
            raise CatalogError(f"{place}: {_describe(error)}") from error
    return rows


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise CatalogError(f"{path}: cannot be read as UTF-8 text: {error}") from error


def _describe(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc'])) or 'row'}: {fault['msg']}" for fault in error.errors()[:5])

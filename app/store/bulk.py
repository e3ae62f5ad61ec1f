"""Many rows in one call to the driver, as one JSON value.

Row by row, the drivers cost more than the databases do, and sqlite3 gives up the GIL at every row, then waits for a
busy event loop to hand it back.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Integer, Table, TextClause, text

Query = tuple[tuple[str, ...], str]
"""Columns, and what follows FROM."""
Rows = list[list[Any]]


def insert(connection: Connection, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[object]]) -> int:
    """Skips the rows that are there already, and returns how many were written."""
    if not rows:
        return 0
    return connection.execute(_insert(connection.dialect.name, table, columns), {"rows": encode(rows)}).rowcount


def insert_returning(
    connection: Connection,
    table: Table,
    columns: tuple[str, ...],
    rows: Sequence[Sequence[object]],
    returning: tuple[str, ...],
) -> list[tuple[Any, ...]]:
    """Skips the rows that are there already, and returns these columns of the others."""
    statement = _insert(connection.dialect.name, table, columns, returning=returning)
    return [tuple(row) for row in connection.execute(statement, {"rows": encode(rows)}).all()]


def put(connection: Connection, rows: str, table: Table, only: tuple[str, ...] = ()) -> None:
    """Takes whole rows, as JSON. Of one that is there already it replaces `only` these columns, or else all."""
    columns = tuple(table.columns.keys())
    replaced = only or tuple(name for name in columns if name not in table.primary_key.columns)
    connection.execute(_insert(connection.dialect.name, table, columns, replaced), {"rows": rows})


def drop(connection: Connection, rows: str, table: Table) -> None:
    """Takes primary keys, as JSON."""
    key = tuple(table.primary_key.columns.keys())
    selection = _selection(connection.dialect.name, table, key)
    connection.execute(text(f"DELETE FROM {table.name} WHERE ({', '.join(key)}) IN ({selection})"), {"rows": rows})


def fetch(connection: Connection, columns: Sequence[str], source: str, **parameters: object) -> Rows:
    """The rows of `SELECT columns FROM source`, in no order.

    In `source`, `IN :name` takes a collection of strings. A column given as `json(name)` comes parsed.
    """
    return fetch_each(connection, ((tuple(columns), source),), **parameters)[0]


def fetch_each(connection: Connection, queries: tuple[Query, ...], **parameters: object) -> list[Rows]:
    """Several fetches in one trip."""
    statement = _fetch(connection.dialect.name, queries, _lists(parameters))
    return [from_json(rows or "[]") for rows in connection.execute(statement, _encoded(parameters)).one()]


def encode(value: object) -> str:
    return to_json(value).decode()


def _lists(parameters: dict[str, Any]) -> tuple[str, ...]:
    return tuple(name for name, value in parameters.items() if not isinstance(value, str | int))


def _encoded(parameters: dict[str, Any]) -> dict[str, object]:
    return parameters | {name: encode(list(parameters[name])) for name in _lists(parameters)}


def _with_lists(dialect: str, statement: str, lists: Iterable[str]) -> str:
    for name in lists:
        if dialect == "sqlite":
            among = f"IN (SELECT value FROM json_each(:{name}))"
        else:
            among = f"= ANY(ARRAY(SELECT json_array_elements_text(CAST(:{name} AS json))))"
        statement = statement.replace(f"IN :{name}", among)
    return statement


@cache
def _fetch(dialect: str, queries: tuple[Query, ...], lists: tuple[str, ...]) -> TextClause:
    gather = (
        "json_group_array(json_array({}))" if dialect == "sqlite" else "CAST(json_agg(json_build_array({})) AS text)"
    )
    selects = [f"(SELECT {gather.format(', '.join(columns))} FROM {source})" for columns, source in queries]
    return text(_with_lists(dialect, f"SELECT {', '.join(selects)}", lists))


@cache
def _insert(
    dialect: str,
    table: Table,
    columns: tuple[str, ...],
    replaced: tuple[str, ...] = (),
    returning: tuple[str, ...] = (),
) -> TextClause:
    action = "DO NOTHING"
    if replaced:
        changes = [f'"{column}" = excluded."{column}"' for column in replaced]
        action = f"({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {', '.join(changes)}"
    if returning:
        action += f" RETURNING {', '.join(returning)}"
    quoted = ", ".join(f'"{column}"' for column in columns)
    return text(f"INSERT INTO {table.name} ({quoted}) {_selection(dialect, table, columns)} ON CONFLICT {action}")


def _selection(dialect: str, table: Table, columns: tuple[str, ...]) -> str:
    """Turns the parameter `rows` into rows with these columns."""
    if dialect == "sqlite":
        values = [f"json_extract(value, '$[{index}]')" for index in range(len(columns))]
        # Without a WHERE, SQLite would read an ON that follows as part of a join.
        return f"SELECT {', '.join(values)} FROM json_each(:rows) WHERE true"
    kinds = ["bigint" if isinstance(table.c[column].type, Integer) else "text" for column in columns]
    values = [f"CAST(value ->> {index} AS {kind})" for index, kind in enumerate(kinds)]
    return f"SELECT {', '.join(values)} FROM jsonb_array_elements(CAST(:rows AS jsonb))"

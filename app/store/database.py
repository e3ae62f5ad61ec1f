"""Connections and transactions."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, make_url, select

logger = logging.getLogger(__name__)
T = TypeVar("T")

_PATIENCE_SECONDS = 10
_REPLICA_REST_SECONDS = 5
_FAULTS = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)


class DatabaseError(Exception):
    """The database cannot be used as it is named or found."""


class UnavailableError(DatabaseError):
    """The database is down, full or too busy. Trying again later may work."""


class Lock(IntEnum):
    """Postgres advisory locks. SQLite needs none: it has one writer at a time."""

    MIGRATION = 0x67707501
    COUNTING = 0x67707502


class Database:
    def __init__(self, url: str, replica_url: str | None = None, password: str | None = None) -> None:
        self.url = _parse(url, password)
        self._writer = _engine(self.url, writes=True)
        self._reader = _engine(self.url, writes=False)
        self._replica = _engine(_parse(replica_url, password), writes=False) if replica_url else None
        self._replica_rests_until = 0.0
        # SQLite's own wait for its lock is a sleeping poll, which is slow and unfair to this process's threads.
        self._turn: AbstractContextManager[object] = threading.Lock() if self.file else nullcontext()

    @property
    def file(self) -> Path | None:
        return Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Durable once the block ends."""
        with _faults_named(), self._turn, self._writer.begin() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For a long read that must see one moment, without holding up writers."""
        with _faults_named(), self._reader.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.file else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            try:
                yield connection
            finally:
                if not connection.invalidated:
                    connection.exec_driver_sql("ROLLBACK")

    def read(self, query: Callable[[Connection], T]) -> T:
        """From the primary, so it sees every write."""
        return _read(self._reader, query)

    def read_public(self, query: Callable[[Connection], T]) -> T:
        """From the replica while there is one that answers, so it may lag."""
        if self._replica and time.monotonic() >= self._replica_rests_until:
            try:
                return _read(self._replica, query)
            except UnavailableError as error:
                logger.warning("The read replica is unavailable, so the primary answers: %s", error)
                self._replica_rests_until = time.monotonic() + _REPLICA_REST_SECONDS
        return self.read(query)

    def checkpoint(self, *, wipe: bool = False) -> None:
        """Copies SQLite's log into its file while writers go on. Left to a commit, this would hold them all up.

        `wipe` also empties the log, which still holds what was deleted, unless a long read is using it.
        """
        if not self.file:
            return
        with _faults_named(), self._reader.connect() as connection:
            run = connection.exec_driver_sql
            run("PRAGMA wal_checkpoint(PASSIVE)").all()
            # The log starts over only once all of it is copied. What came meanwhile is little.
            with self._turn:
                run("PRAGMA busy_timeout = 100").all()
                try:
                    run(f"PRAGMA wal_checkpoint({'TRUNCATE' if wipe else 'PASSIVE'})").all()
                finally:
                    run(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}").all()

    def close(self) -> None:
        for engine in filter(None, (self._writer, self._reader, self._replica)):
            engine.dispose()


def take_lock(connection: Connection, lock: Lock, patience: int) -> bool:
    """Holds it until the transaction ends. While another has it, waits `patience` seconds, or with 0 returns False."""
    if connection.dialect.name == "sqlite":
        return True
    if connection.scalar(select(func.pg_try_advisory_xact_lock(int(lock)))):
        return True
    if patience:
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{patience}s'")
        connection.execute(select(func.pg_advisory_xact_lock(int(lock))))
    return bool(patience)


def _read(engine: Engine, query: Callable[[Connection], T]) -> T:
    with _faults_named():
        try:
            with engine.connect() as connection:
                return query(connection)
        except exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
        # The pool held a connection from before a restart, and has now dropped them all.
        with engine.connect() as connection:
            return query(connection)


@contextmanager
def _faults_named() -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise UnavailableError(str(getattr(error, "orig", error)).strip().partition("\n")[0]) from error
    except exc.DatabaseError as error:
        if type(error.orig) is sqlite3.DatabaseError:
            raise DatabaseError(str(error.orig)) from error
        raise


def _parse(text: str, password: str | None) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg", password=url.password or password)
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        if sqlite3.sqlite_version_info < (3, 35):
            raise DatabaseError(f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 is needed. Or use Postgres")
        return url.set(drivername="sqlite")
    raise DatabaseError("the database should be named as sqlite:///PATH or postgresql://USER@HOST/NAME")


def _engine(url: URL, *, writes: bool) -> Engine:
    options: dict[str, Any] = {"pool_timeout": _PATIENCE_SECONDS, "pool_size": 4, "max_overflow": 4}
    # Errors reach the log, which must never hold a report.
    options["hide_parameters"] = True
    if not writes:
        options |= {"isolation_level": "AUTOCOMMIT", "skip_autocommit_rollback": True}
    if url.get_backend_name() == "postgresql":
        defaults = {"connect_timeout": "3", "tcp_user_timeout": "15000", "keepalives_idle": "15"}
        url = url.update_query_dict({name: value for name, value in defaults.items() if name not in url.query})
        # A statement prepared while a table was empty would keep its plan, a scan, as the table grows.
        return create_engine(url, connect_args={"prepare_threshold": None, "client_encoding": "utf8"}, **options)

    engine = create_engine(url, connect_args={"timeout": _PATIENCE_SECONDS}, **options)
    event.listen(engine, "connect", _prepare_sqlite)
    if writes:
        # A plain BEGIN that reads and then writes fails at once if another process wrote in between.
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # The switch ignores the busy time-out, and two servers may be creating the file together.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = FULL")
    # A commit that checkpoints holds up all others. `checkpoint` is called long before this.
    connection.execute("PRAGMA wal_autocheckpoint = 40000")
    connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
    # A deleted report must not stay readable in the file's free pages.
    connection.execute("PRAGMA secure_delete = ON")

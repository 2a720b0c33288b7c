"""Transactions that are safe under concurrent claims, on SQLite and on PostgreSQL."""

import contextlib
import functools
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Executable, Select, create_engine, event, func, insert, make_url, select, text
from sqlalchemy import Table as SqlTable
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from farm.common.clock import OWN_CLOCK, SteadyClock
from farm.common.resources import MIGRATIONS
from farm.errors import BadInput, FarmError
from farm.store.columns import parse_json, utcnow
from farm.store.shared_commits import Change, SharedCommits
from farm.store.tables import Table

MIGRATION_LOCK = 0x6661726D
POSTGRES_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
DATABASE_TIME = select(func.clock_timestamp())
# The database is away, full or busy, or has ended a transaction that stood still. None is a fault of the work.
OUTAGES = (OperationalError, InterfaceError, InternalError, PoolTimeout)
# A transaction that changes runs one by one takes this many, so that other writers never wait long.
RUNS_PER_WRITE = 50
# Another process polls for SQLite's lock, and would never find it free between writes that follow at once.
PAUSE_BETWEEN_PARTS_SECONDS = 0.02
T = TypeVar("T")
Q = TypeVar("Q", bound=Select[Any])
# Alembic keeps a migration's state in module globals.
_migrating = threading.Lock()


class JsonText(str):
    """A value for a JSON column that was written out before the transaction began."""


class Database:
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url)
        except (ArgumentError, ValueError):
            address = make_url("unknown://")
        self._write_turn: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        if address.get_backend_name() == "sqlite":
            self.clock = OWN_CLOCK
            self.engine = self._writer = create_engine(
                address,
                connect_args={"timeout": 30},
                pool_size=20,
                max_overflow=-1,
                pool_use_lifo=True,
                hide_parameters=True,
                json_serializer=_to_json,
                json_deserializer=parse_json,
            )
            # Many rows to a statement: after each statement, a thread may have to wait for Python's own lock.
            self.engine.dialect.use_insertmanyvalues_wo_returning = True
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            # Queueing here is fairer and faster than SQLite's own sleep-and-retry.
            self._write_turn = threading.Lock()
        elif address.get_backend_name() in ("postgresql", "postgres"):
            address = address.set(drivername="postgresql+psycopg")
            self._writer = create_engine(
                address,
                pool_pre_ping=True,
                pool_size=10,
                connect_args=POSTGRES_TIMEOUTS,
                hide_parameters=True,
                json_serializer=_to_json,
                json_deserializer=parse_json,
            )
            event.listen(self._writer, "connect", _configure_postgres)
            self.clock = SteadyClock("The database's clock")
            self._writer.update_execution_options(clock=self.clock)
            # A reader holds no transaction, so it may take its time.
            self.engine = self._writer.execution_options(isolation_level="AUTOCOMMIT")
        else:
            raise BadInput("FARM_DATABASE_URL must be postgresql://user:password@host/name or sqlite:///path.")
        self._writer = self._writer.execution_options(writes=True)
        self._shared_commits = SharedCommits(self.write)

    @contextlib.contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextlib.contextmanager
    def write(self) -> Iterator[Session]:
        """Commits on leaving. Never hold it across a call to a board."""
        with self._write_turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    def write_with_others(self, change: Change) -> None:
        """As `write`, for changes that come in bursts. One may be made twice, if its first try is rolled back."""
        if self.engine.name == "sqlite":
            self._shared_commits.commit(change)
            return
        # PostgreSQL takes many writers at once.
        with self.write() as session:
            change(session)

    def write_until(self, write_part: Callable[[Session], T | None]) -> T:
        """Gives each part of a long change a transaction, until one returns something true."""
        while True:
            with self.write() as session:
                if result := write_part(session):
                    return result
            time.sleep(PAUSE_BETWEEN_PARTS_SECONDS)

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """The whole database as of one moment, while writers go on."""
        with self.engine.connect() as connection:
            if self.engine.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @functools.cached_property
    def identity(self) -> str:
        """The same for every process that uses this database, and another for a copy of it."""
        if self.engine.name == "sqlite":
            return str(Path(self.engine.url.database or "").stat().st_ino)
        with self.read() as session:
            own = session.scalar(text("SELECT oid FROM pg_database WHERE datname = current_database()"))
            if not session.scalar(select(func.has_function_privilege("pg_control_system()", "EXECUTE"))):
                return str(own)
            return f"{session.scalar(text('SELECT system_identifier FROM pg_control_system()'))}:{own}"

    def migrate(self) -> None:
        try:
            with _migrating, self.write() as session:
                if self.engine.name == "postgresql":
                    session.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
                command.upgrade(alembic_config(session.connection()), "head")
        except OperationalError as error:
            raise FarmError(f"Cannot open the database: {error.orig}. Check FARM_DATABASE_URL.") from None
        except CommandError as error:
            raise FarmError(f"The database was written by a newer Inferfarm ({error}). Upgrade this one.") from None

    def close(self) -> None:
        self.engine.dispose()


def open_database(url: str) -> Database:
    database = Database(url)
    database.migrate()
    return database


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def shared_now(session: Session) -> datetime:
    """The time that leases go by. With PostgreSQL it is the database's, since workers' clocks differ."""
    if session.get_bind().dialect.name == "sqlite":
        return utcnow()
    connection = session.connection()
    clock: SteadyClock = connection.get_execution_options()["clock"]
    return clock.steady(connection.execute(DATABASE_TIME).scalar_one())


def locked(query: Q, skip: bool = False) -> Q:
    """Locks the rows and reads them afresh. This kind of lock still lets other rows refer to them."""
    rows = query.column_descriptions[0]["entity"]
    return query.with_for_update(of=rows, key_share=True, skip_locked=skip).execution_options(populate_existing=True)


def in_parts(runs: Sequence[T]) -> list[Sequence[T]]:
    """Splits the runs into parts that are small enough for one transaction each."""
    return [runs[start : start + RUNS_PER_WRITE] for start in range(0, len(runs), RUNS_PER_WRITE)]


def column_values(rows: Sequence[Table]) -> list[dict[str, Any]]:
    """The values for inserting rows of one table, with JSON as text. A column that any row sets is in all.

    The id is left out: a row has one already if its first insert was rolled back.
    """
    if not rows:
        return []
    table, _ = _insert(type(rows[0]))
    given = (set(table.c.keys()) - {"id"}) & set().union(*map(vars, rows))
    return [{name: _written_out(vars(row).get(name)) for name in given} for row in rows]


def _written_out(value: object) -> object:
    return JsonText(json.dumps(value)) if isinstance(value, dict | list) else value


def insert_rows(session: Session, rows: Sequence[Table], values: list[dict[str, Any]] | None = None) -> None:
    """The rows get their ids but do not join the session. `values` are their `column_values`, if at hand."""
    if not rows:
        return
    connection, (table, returning_ids) = session.connection(), _insert(type(rows[0]))
    values = values or column_values(rows)
    ids: Iterable[int]
    if len(rows) > 1 and connection.dialect.name == "sqlite":
        # SQLite returns ids in order only for one row at a time. These are what it would give, and nobody else writes.
        first = (connection.scalar(select(func.max(table.c.id))) or 0) + 1
        ids = range(first, first + len(rows))
        connection.execute(insert(table), [row | {"id": new_id} for row, new_id in zip(values, ids, strict=True)])
    else:
        ids = connection.execute(returning_ids, values).scalars()
    for row, new_id in zip(rows, ids, strict=True):
        vars(row)["id"] = new_id


@functools.cache
def _insert(kind: type[Table]) -> tuple[SqlTable, Executable]:
    table = kind.metadata.tables[kind.__tablename__]
    return table, insert(table).returning(table.c.id, sort_by_parameter_order=True)


def upsert(session: Session, table: type[Any]) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can say what to do on a conflict."""
    return (sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert)(table)


def _to_json(value: object) -> str:
    return str(value) if isinstance(value, JsonText) else json.dumps(value)


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres(connection: Any, _record: Any) -> None:
    # A worker that freezes inside a transaction would keep its rows locked for good.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.commit()


def _begin_sqlite(connection: Connection) -> None:
    if connection.get_execution_options().get("writes"):
        # A transaction that reads and then writes must hold the write lock from its start, or two claims both succeed.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.connection.cursor().execute("BEGIN")

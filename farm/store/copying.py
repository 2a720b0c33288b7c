"""Copies a whole database into an empty one of the same schema, between SQLite and PostgreSQL in either direction."""

from sqlalchemy import Connection, Integer, delete, func, insert, select

from farm.errors import Conflict
from farm.store.database import Database
from farm.store.tables import BoardRow, JobRow, Table

ROWS_AT_ONCE = 200


def refuse_unless_empty(target: Database) -> None:
    with target.read() as session:
        if any(session.scalar(select(table.id).limit(1)) for table in (BoardRow, JobRow)):
            raise Conflict("This farm has boards or jobs already. Point FARM_DATABASE_URL or FARM_HOME at a new one.")


def copy_database(source: Database, target: Database) -> dict[str, int]:
    """From one snapshot, in one transaction. Returns each table's count of rows."""
    tables, counts = Table.metadata.sorted_tables, {}
    with source.snapshot() as reading, target.write() as session:
        writing = session.connection()
        _no_idle_limit(reading, writing)
        # A farm that has only been started holds a token and its cookie key.
        for table in reversed(tables):
            writing.execute(delete(table))
        for table in tables:
            counts[table.name] = 0
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=ROWS_AT_ONCE)
            for rows in reading.execute(query).mappings().partitions():
                writing.execute(insert(table), [dict(row) for row in rows])
                counts[table.name] += len(rows)
            if writing.dialect.name == "postgresql" and "id" in table.c and isinstance(table.c.id.type, Integer):
                sequence = func.pg_get_serial_sequence(table.name, "id")
                writing.execute(select(func.setval(sequence, func.max(table.c.id))))
    return counts


def _no_idle_limit(*connections: Connection) -> None:
    for connection in connections:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")

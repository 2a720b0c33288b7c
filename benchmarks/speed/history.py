"""Fills a database with a lab's last so many days, by copying one week of it again and again in SQL.

A short history is the end of a long one. Each type of board is reflashed every quarter, the types in turn; each model
is retrained every four months, which starts new cases; and every gate brings a case of its own.
"""

import hashlib
from datetime import timedelta

from sqlalchemy import Column, MetaData, Table, Text, case, cast, func, insert, select, text, type_coerce, update
from sqlalchemy.orm import Session, lazyload

from benchmarks.speed.lab_week import TYPES
from farm.store.columns import UtcTime, utcnow
from farm.store.newest import BLANK, remember
from farm.store.tables import BaselineRow, BatchRow, BoardRow, BspRow, EventRow, JobRow, RepeatRow, RunRow
from tests.lab.planning import store_boards

DAYS_PER_BSP, DAYS_PER_MODEL, DAYS_PER_BASELINE = 91, 120, 30
DAYS_SINCE_LAST_REFLASH = 4
COPIED = [row.__table__ for row in (JobRow, BatchRow, RunRow, RepeatRow, EventRow)]
REFERS_TO = {"job_id": "jobs", "batch_id": "batches", "run_id": "runs"}


def bsp_label(kind, days_ago):
    reflashed = DAYS_SINCE_LAST_REFLASH + TYPES.index(kind) * DAYS_PER_BSP // len(TYPES)
    return f"{kind}-{50 + (reflashed - 1 - days_ago) // DAYS_PER_BSP}.0"


def fill(database, week, lab, days):
    """`week` is the database that `store_week` wrote."""
    store_boards(database, *lab.boards)
    with database.engine.connect() as connection, Session(connection) as session:
        history = History(session, week, lab)
        for day in range(days):
            history.add_day(day, days - 1 - day)
            session.commit()
        history.finish()
        session.commit()
        # It holds temporary tables and settings.
        connection.invalidate()
    if database.engine.name == "postgresql":
        # What autovacuum would have done over the years. Nothing analyses an SQLite farm.
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))


class History:
    def __init__(self, session, week, lab):
        self.session, self.lab, self.sqlite = session, lab, session.get_bind().dialect.name == "sqlite"
        # Copies need no check of their foreign keys.
        session.execute(text("PRAGMA cache_size=-500000" if self.sqlite else "SET session_replication_role=replica"))
        self.boards = session.scalars(select(BoardRow).order_by(BoardRow.id)).all()
        self.board_types = {board.id: lab.boards[board.name] for board in self.boards}
        session.execute(EventRow.__table__.delete())
        self.templates, self.per_day, self.bsps, self.flashed, self.events = {}, {}, {}, {}, 0
        with week.engine.connect() as source:
            for table in COPIED:
                self._load(source, table)

    def _load(self, source, table):
        columns = (Column(c.name, c.type, primary_key=c.primary_key, autoincrement=False) for c in table.c)
        template = self.templates[table.name] = Table(f"week_{table.name}", MetaData(), *columns, prefixes=["TEMP"])
        template.create(self.session.connection())
        rows = [dict(row) for row in source.execute(select(table).order_by(*table.primary_key)).mappings()]
        if table.name == "events":
            rows = [row | {"id": n} for n, row in enumerate((row for row in rows if row["job_id"]), 1)]
        self.session.execute(insert(template), rows)
        self.per_day[table.name] = len(rows) // self.lab.days

    def add_day(self, day, days_ago):
        self._reflash(days_ago)
        weekday = -days_ago % self.lab.days
        shifts = {name: (day - weekday) * count for name, count in self.per_day.items()}
        shifts["events"] = self.events - weekday * self.per_day["events"]
        self.events += self.per_day["events"]
        for table in COPIED:
            old = self.templates[table.name].c
            new = {c.name: c for c in old}
            new |= {c.name: self._earlier(c, days_ago) for c in old if isinstance(c.type, UtcTime)}
            new |= {
                name: old[name] + shifts[to] for name, to in (REFERS_TO | {"id": table.name}).items() if name in old
            }
            if table.name == "jobs":
                new["labels"] = self._prefixed(old.labels, "commit", hashlib.sha256(b"%d" % days_ago).hexdigest()[:8])
            if table.name == "runs":
                new |= self._run_changes(old, weekday, days_ago)
            key, count = (old.id, self.per_day[table.name]) if "id" in old else (old.run_id, self.per_day["runs"])
            copies = select(*new.values()).where(key.between(weekday * count + 1, (weekday + 1) * count)).order_by(key)
            self.session.execute(insert(table).from_select(list(new), copies))
        self._promote(day, days_ago)

    def _run_changes(self, old, weekday, days_ago):
        stagger = DAYS_PER_MODEL // len(self.lab.models)
        versions = {
            name: f"f{(days_ago + n * stagger) // DAYS_PER_MODEL:03x}" for n, name in enumerate(self.lab.models)
        }
        gated = (old.job_id <= weekday * self.lab.jobs_per_day + self.lab.gates_per_day) & (old.role == "asked")
        version = case((gated, f"{days_ago:04x}"), else_=case(versions, value=old.model_name))
        return {
            "case": func.substr(old.case, 1, 12, type_=Text) + version,
            "heading": self._prefixed(old.heading, "sha256", version),
            "bsp_id": case(self.flashed, value=old.board_id),
        }

    def _earlier(self, column, days):
        if self.sqlite:
            return func.strftime("%Y-%m-%d %H:%M:%f000", column, f"-{days} days")
        return column - func.make_interval(0, 0, 0, days)

    def _prefixed(self, column, key, prefix):
        changed = func.replace(cast(column, Text), f'"{key}": "', f'"{key}": "' + prefix)
        return (type_coerce if self.sqlite else cast)(changed, column.type)

    def _reflash(self, days_ago):
        for board_id, kind in self.board_types.items():
            label = bsp_label(kind, days_ago)
            if label not in self.bsps:
                facts = {"os_id": "labos", "os_version": label, "kernel": f"6.{len(self.bsps)}.0", "arch": "aarch64"}
                row = {"label": label, "fingerprint": hashlib.sha256(label.encode()).hexdigest()[:16], "facts": facts}
                self.bsps[label] = self.session.scalar(insert(BspRow).values(row).returning(BspRow.id))
            if (before := self.flashed.get(board_id)) != self.bsps[label]:
                self.flashed[board_id], self.events = self.bsps[label], self.events + 1
                event = EventRow(id=self.events, kind="bsp", board_id=board_id, message=f"BSP changed to {label}.")
                event.at, event.bsp_before_id, event.bsp_after_id = _ago(days_ago), before, self.bsps[label]
                self.session.add(event)

    def _promote(self, day, days_ago):
        for number, name in enumerate(self.lab.models):
            if day == 0 or (days_ago + number) % DAYS_PER_BASELINE == 0:
                job = day * self.lab.jobs_per_day + self.lab.gates_per_day + number + 1
                runs = self.session.scalars(select(RunRow.id).filter_by(job_id=job, verdict="verified")).all()
                row = BaselineRow(name=name, job_id=job, run_ids=sorted(runs), promoted_by="ci", why="A release.")
                row.promoted_at = _ago(days_ago)
                self.session.add(row)

    def finish(self):
        for board_id, kind in self.board_types.items():
            self.session.execute(
                update(BoardRow).filter_by(id=board_id).values(type=kind, bsp_id=self.flashed[board_id])
            )
        # The runs between the first and the last of a thing would leave no trace.
        keys = [RunRow.state == "skipped", RunRow.role, *(getattr(RunRow, name) for name in BLANK)]
        ends = self.session.execute(select(func.min(RunRow.id), func.max(RunRow.id)).group_by(*keys))
        ids = sorted({run_id for pair in ends for run_id in pair})
        for start in range(0, len(ids), 2000):
            some = select(RunRow).where(RunRow.id.in_(ids[start : start + 2000])).options(lazyload("*"))
            remember(self.session, self.session.scalars(some))
        for name in [] if self.sqlite else ["jobs", "batches", "runs", "events"]:
            self.session.execute(text(f"SELECT setval('{name}_id_seq', (SELECT max(id) FROM {name}))"))


def _ago(days):
    return utcnow() - timedelta(days=days)

"""Runs with their repeats' figures, selected as gates, comparisons and exports need them."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import JSON, Select, Text, cast, func, select, true
from sqlalchemy.orm import Session, aliased

from farm.analysis.measured import History, Measured, Summarised, batch_of, figures_of
from farm.common.limits import MAX_ID
from farm.common.schema import Name, OneOrMore, Section
from farm.results.documents import Run
from farm.results.reading import Reading
from farm.store.runs import run_document
from farm.store.tables import BoardRow, BspRow, RecordRow, RepeatRow, RunRow

BATCHES_OF_HISTORY = 20
RUNS_PER_QUERY = 500
REPEATS_IN_MEMORY = 50


class RunFilter(Section):
    """Each key takes one value or several."""

    model: OneOrMore[Name] | None = None
    backend: OneOrMore[Name] | None = None
    board: OneOrMore[Name] | None = None
    bsp: OneOrMore[Name] | None = None
    case: OneOrMore[Name] | None = None
    job: int | None = Field(None, ge=1, le=MAX_ID)

    def query(self) -> Select[RunRow]:
        """Newest first."""
        query = (
            select(RunRow).outerjoin(BoardRow, RunRow.board).outerjoin(BspRow, RunRow.bsp).order_by(RunRow.id.desc())
        )
        columns = (RunRow.model_name, RunRow.backend_name, BoardRow.name, BspRow.label, RunRow.case, RunRow.job_id)
        wanted = (self.model, self.backend, self.board, self.bsp, self.case, self.job and [self.job])
        return query.where(*(column.in_(values) for column, values in zip(columns, wanted, strict=True) if values))


def timed_repeats(session: Session, run_ids: Sequence[int], column: Any) -> Iterator[tuple[int, Any]]:
    """One column of each timed repeat, in order, with its run's id."""
    query = select(RepeatRow.run_id, column).select_from(RepeatRow).filter_by(purpose="timing").outerjoin(RecordRow)
    query = query.order_by(RepeatRow.run_id, RepeatRow.number)
    for start in range(0, len(run_ids), RUNS_PER_QUERY):
        some = query.where(RepeatRow.run_id.in_(run_ids[start : start + RUNS_PER_QUERY]))
        for rows in session.execute(some).partitions(REPEATS_IN_MEMORY):
            yield from rows


def timed_readings(session: Session, run_ids: Sequence[int]) -> Iterator[tuple[int, list[Reading]]]:
    """A run at a time, since samples can be many. Runs with no timed repeat are left out."""
    for run_id, rows in itertools.groupby(timed_repeats(session, run_ids, RepeatRow.reading), lambda row: row[0]):
        readings = (Reading.model_validate(reading) for _, reading in rows)
        yield run_id, [reading for reading in readings if reading.measured and not reading.error]


def measured(session: Session, runs: Sequence[Run]) -> list[Measured]:
    ids = [run.id for run in runs if run.id and run.repeats]
    figures = {run_id: list(map(figures_of, readings)) for run_id, readings in timed_readings(session, ids)}
    return [Measured(run, figures.get(run.id or 0, [])) for run in runs]


def measured_runs(session: Session, job_id: int) -> list[Measured]:
    rows = session.scalars(select(RunRow).filter_by(job_id=job_id).order_by(RunRow.id))
    return measured(session, list(map(run_document, rows)))


def history_in(session: Session, up_to_job: int | None = None) -> History:
    """With `up_to_job`, later jobs are left out, so that a gate's answer never changes afterwards."""

    def history(run: Run, same_board: bool) -> Sequence[Measured]:
        if not (run.case and run.bsp and run.board):
            return []
        query = RunFilter(case=[run.case], bsp=[run.bsp.label], board=[run.board] if same_board else None).query()
        board_type = session.scalar(select(BoardRow.type).filter_by(name=run.board))
        query = query.where(RunRow.state == "done", BoardRow.type == board_type, RunRow.job_id <= (up_to_job or MAX_ID))
        return measured(session, list(map(run_document, session.scalars(query.limit(BATCHES_OF_HISTORY)))))

    return history


def summarised_history(session: Session, run_ids: Collection[int]) -> History:
    """What `history_in` gives for these runs on their own boards, in one query that reads no repeat."""
    own, own_bsp, earlier = aliased(RunRow), aliased(BspRow), aliased(RunRow)
    same = (earlier.case == own.case, earlier.bsp_id == BspRow.id, earlier.board_id == own.board_id)
    latest = select(earlier.id).where(*same, earlier.state == "done").correlate(own, BspRow)
    latest = latest.order_by(earlier.id.desc()).limit(BATCHES_OF_HISTORY)
    query: Select[*tuple[Any, ...]] = (
        select(own.id).join(own_bsp, own.bsp_id == own_bsp.id).join(BspRow, BspRow.label == own_bsp.label)
    )
    if session.get_bind().dialect.name == "sqlite":
        found: Any = RunRow.__table__
        query, numbers = query.join(found, found.c.id.in_(latest)), found.c.numbers
    else:
        found = latest.add_columns(earlier.batch_id, earlier.job_id, earlier.verdict, earlier.numbers).lateral()
        # PostgreSQL stores JSON that holds an escaped NUL, but refuses to look into it.
        numbers = cast(func.replace(cast(found.c.numbers, Text), r"\u0000", r"\ufffd"), JSON)
        query = query.join(found, true())
    query = query.add_columns(
        found.c.batch_id, found.c.job_id, found.c.verdict, numbers["metrics", "latency", "value"].as_float()
    )
    rows = session.connection().execute(query.where(own.id.in_(run_ids)).order_by(found.c.id.desc())).all()
    histories = defaultdict(list)
    for run_id, batch_id, job_id, verdict, typical_ms in rows:
        histories[run_id].append(Summarised(batch_of(batch_id, job_id), verdict, typical_ms))
    return lambda run, _same_board: histories[run.id][:BATCHES_OF_HISTORY]

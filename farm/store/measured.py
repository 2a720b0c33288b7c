"""Runs with their repeats' figures, selected as gates, comparisons and exports need them."""

from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from farm.analysis.measured import History, Measured, figures_of
from farm.documents import Run
from farm.limits import MAX_ID
from farm.runtimes.reading import Reading
from farm.schema import Name, OneOrMore, Section
from farm.store.runs import run_document
from farm.store.tables import BoardRow, BspRow, RepeatRow, RunRow

BATCHES_OF_HISTORY = 20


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


def timed_readings(session: Session, run_id: int) -> list[Reading]:
    query = select(RepeatRow.reading).filter_by(run_id=run_id, purpose="timing").order_by(RepeatRow.number)
    readings = map(Reading.model_validate, session.scalars(query))
    return [reading for reading in readings if reading.measured and not reading.error]


def measured(session: Session, row: RunRow) -> Measured:
    readings = timed_readings(session, row.id) if row.repeats_done else []
    return Measured(run_document(row), [figures_of(reading) for reading in readings])


def measured_runs(session: Session, job_id: int) -> list[Measured]:
    rows = session.scalars(select(RunRow).filter_by(job_id=job_id).order_by(RunRow.id)).all()
    return [measured(session, row) for row in rows]


def history_in(session: Session, up_to_job: int | None = None) -> History:
    """With `up_to_job`, later jobs are left out, so that a gate's answer never changes afterwards."""

    def history(run: Run, same_board: bool) -> Sequence[Measured]:
        if not (run.case and run.bsp and run.board):
            return []
        query = RunFilter(case=[run.case], bsp=[run.bsp.label], board=[run.board] if same_board else None).query()
        board_type = session.scalar(select(BoardRow.type).filter_by(name=run.board))
        query = query.where(RunRow.state == "done", BoardRow.type == board_type, RunRow.job_id <= (up_to_job or MAX_ID))
        return [measured(session, row) for row in session.scalars(query.limit(BATCHES_OF_HISTORY)).all()]

    return history

"""The newest runs of things, for views that cover the whole lab."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from farm.documents import Run
from farm.limits import COMPARED_RUNS, PAGE_SIZE
from farm.store.measured import RunFilter
from farm.store.runs import run_document
from farm.store.tables import BoardRow, BspRow, RunRow

# A gate's second measurement of its baseline is not the newest of anything.
PLACED = RunRow.bsp_id.is_not(None) & (RunRow.role != "baseline")
MEASURED = RunRow.state.in_(("done", "failed")) & PLACED


def choices(session: Session) -> dict[str, list[str]]:
    """What a filter can be set to, most recently measured first."""
    columns = {"model": RunRow.model_name, "backend": RunRow.backend_name, "board": BoardRow.name, "bsp": BspRow.label}
    base = RunFilter().query().where(MEASURED).order_by(None)
    return {
        name: list(
            session.scalars(
                base.with_only_columns(column).group_by(column).order_by(func.max(RunRow.id).desc()).limit(PAGE_SIZE)
            )
        )
        for name, column in columns.items()
    }


def latest_runs(session: Session, only: RunFilter) -> list[Run]:
    """Of each case, on each board and BSP."""
    return _documents(_newest(session, only, [RunRow.case, RunRow.board_id, BspRow.label]))


def latest_of_each_case(session: Session, only: RunFilter, offset: int, count: int) -> list[Run]:
    return _documents(_newest(session, only, [RunRow.case], offset, count))


def latest_of_each_model(session: Session, offset: int, count: int) -> list[Run]:
    return _documents(_newest(session, RunFilter(), [RunRow.model_name], offset, count))


def matrix_runs(session: Session, only: RunFilter) -> list[tuple[str, Run]]:
    """With their boards' types. A run that a board could not make counts, as that is what the matrix is about."""
    keys = [RunRow.model_name, RunRow.backend_name, BoardRow.type, BspRow.label]
    ran = _newest(session, only, keys)
    skipped = _newest(session, only, keys, where=(RunRow.state == "skipped") & PLACED)
    return [(row.board.type, run_document(row)) for row in [*ran, *skipped] if row.board]


def _newest(
    session: Session,
    only: RunFilter,
    keys: list[Any],
    offset: int = 0,
    count: int = COMPARED_RUNS,
    where: Any = MEASURED,
) -> Sequence[RunRow]:
    ids = only.query().where(where).with_only_columns(func.max(RunRow.id)).order_by(None).group_by(*keys)
    query = select(RunRow).where(RunRow.id.in_(ids.correlate(None))).order_by(RunRow.id.desc())
    return session.scalars(query.offset(offset).limit(count)).all()


def _documents(rows: Sequence[RunRow]) -> list[Run]:
    return [run_document(row) for row in rows]

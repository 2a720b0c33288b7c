"""Reading runs."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from farm.documents import BackendRef, ModelRef, Repeat, Run, RunDetail
from farm.errors import NotFound
from farm.jobs.sweep import PlannedRun
from farm.limits import PAGE_SIZE
from farm.store.boards import bsp_ref
from farm.store.tables import BspRow, RepeatRow, RunRow
from farm.words import Json

MEASURED = RunRow.state.in_(("done", "failed")) & RunRow.bsp_id.is_not(None)


def heading_of(run: PlannedRun) -> Json:
    """The part of a run's document that is known before it runs."""
    spec = run.spec
    backend = BackendRef.model_validate(spec.backend.model_dump() | {"provider": run.provider or spec.backend.provider})
    model = ModelRef(name=spec.model.name, sha256=spec.model.sha256, precision=spec.model.info.precision)
    inputs = [feed.model_dump() for feed in spec.feeds]
    return {"role": spec.role, "model": model.model_dump(), "backend": backend.model_dump(), "inputs": inputs}


def run_document(row: RunRow) -> Run:
    found = {"version": row.version, "provider": row.route and row.route["provider"]}
    return Run.model_validate(
        {
            **row.heading,
            **{name: getattr(row, name) for name in ("id", "case", "state", "error", "reason", "finished_at")},
            "backend": row.heading["backend"] | {name: value for name, value in found.items() if value},
            "job": row.job_id,
            "batch": row.batch_id,
            "board": row.board.name if row.board else None,
            "bsp": bsp_ref(row.bsp) if row.bsp else None,
            **(row.numbers or {}),
            **(row.judgement or {}),
            "repeats": row.repeats_done,
        }
    )


def run_detail(session: Session, run_id: int) -> RunDetail:
    row = session.get(RunRow, run_id)
    if row is None:
        raise NotFound(f"There is no run {run_id}. A job's runs are listed by `farm job show ID`.")
    stored = session.scalars(select(RepeatRow).filter_by(run_id=run_id).order_by(RepeatRow.finished_at))
    repeats = [Repeat.model_validate(repeat, from_attributes=True) for repeat in stored]
    return RunDetail(
        **dict(run_document(row)),
        command=row.command,
        command_files=row.command_files or {},
        repeat_details=[repeat for repeat in repeats if repeat.purpose == "timing"],
        passes=[repeat for repeat in repeats if repeat.purpose != "timing"],
        operators=next((repeat.reading.operators for repeat in repeats if repeat.reading.operators), []),
    )


def measured_models(session: Session) -> list[str]:
    """Most recently measured first."""
    query = select(RunRow.model_name).where(MEASURED).group_by(RunRow.model_name)
    return list(session.scalars(query.order_by(func.max(RunRow.id).desc()).limit(PAGE_SIZE)))


def latest_runs(session: Session, model_name: str) -> list[Run]:
    """The newest run of each of a model's cases, on each board and BSP."""
    newest = (
        select(func.max(RunRow.id))
        .join(BspRow)
        .where(MEASURED, RunRow.model_name == model_name)
        .group_by(RunRow.case, RunRow.board_id, BspRow.label)
    )
    query = select(RunRow).where(RunRow.id.in_(newest)).order_by(RunRow.id.desc()).limit(PAGE_SIZE)
    return [run_document(row) for row in session.scalars(query)]

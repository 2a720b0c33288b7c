"""A batch's changes of state. The caller holds the batch's row lock."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.common.words import OPEN_STATES, RunState
from farm.jobs.run_spec import RunSpec
from farm.models.bundle import Bundle
from farm.results.reading import RunError
from farm.store.columns import utcnow
from farm.store.database import locked, shared_now
from farm.store.events import log_batch
from farm.store.line import join_line, leave_line
from farm.store.tables import BatchRow, JobRow, RunRow
from farm.store.webhooks import announce


def enqueue(session: Session, batch: BatchRow) -> None:
    if batch.cancelling:
        cancel_batch(session, batch)
        return
    batch.state, batch.worker = "queued", None
    batch.expires_at = shared_now(session) + timedelta(seconds=batch.queue_seconds)
    session.add(batch)
    session.flush()
    join_line(session, batch)


def open_runs(session: Session, batch: BatchRow) -> list[RunRow]:
    query = select(RunRow).where(RunRow.batch_id == batch.id, RunRow.state.in_(OPEN_STATES))
    return list(session.scalars(query.order_by(RunRow.id)))


def end_run(run: RunRow, state: RunState, error: RunError | None = None, reason: str | None = None) -> None:
    run.state, run.reason, run.finished_at = state, reason, utcnow()
    run.error = error.model_dump() if error else None


def fail_batch(session: Session, batch: BatchRow, error: RunError) -> None:
    for run in _awaiting(session, batch) if batch.compilation else open_runs(session, batch):
        end_run(run, "failed", error)
    log_batch(session, batch, f"Failed: {error.message}")
    close_batch(session, batch)


def cancel_batch(session: Session, batch: BatchRow) -> None:
    for run in open_runs(session, batch):
        end_run(run, "cancelled", reason="The job was cancelled.")
    close_batch(session, batch)


def close_batch(session: Session, batch: BatchRow) -> None:
    leave_line(session, batch)
    batch.state, batch.expires_at = "ended", None
    if batch.compilation:
        _unblock(session, batch.job_id)
    settle_job(session, batch.job_id)


def deliver_artifacts(session: Session, compiling: BatchRow, artifacts: Bundle) -> None:
    sdk = (compiling.compilation or {})["sdk"]
    for run in _awaiting(session, compiling):
        spec = RunSpec.model_validate(run.spec)
        spec.model.artifacts[sdk] = artifacts
        run.spec = spec.model_dump()


def _blocked(session: Session, job_id: int) -> Sequence[BatchRow]:
    """Locking them also makes two compilations that end at once see each other."""
    query = select(BatchRow).filter_by(job_id=job_id, state="blocked").order_by(BatchRow.id)
    return session.scalars(locked(query)).all()


def _awaiting(session: Session, compiling: BatchRow) -> list[RunRow]:
    model = (compiling.compilation or {})["model"]["name"]
    runs = (run for batch in _blocked(session, compiling.job_id) for run in open_runs(session, batch))
    return [run for run in runs if run.model_name == model and run.heading["backend"]["unit"] != "cpu"]


def _unblock(session: Session, job_id: int) -> None:
    blocked = _blocked(session, job_id)
    compiling = (BatchRow.job_id == job_id, BatchRow.compilation.is_not(None), BatchRow.state != "ended")
    if not session.scalar(select(BatchRow.id).where(*compiling).limit(1)):
        for batch in blocked:
            enqueue(session, batch)


def settle_job(session: Session, job_id: int) -> None:
    """Ends the job with its last batch. The job's lock makes two batches that end at once see each other."""
    job = session.scalars(locked(select(JobRow).where(JobRow.id == job_id))).one()
    unended = select(BatchRow.id).where(BatchRow.job_id == job_id, BatchRow.state != "ended").limit(1)
    if job.finished_at or session.scalar(unended):
        return
    failed = session.scalar(select(RunRow.id).where(RunRow.job_id == job_id, RunRow.state == "failed").limit(1))
    job.state = "failed" if failed else "cancelled" if job.cancelled_at else "done"
    job.finished_at = utcnow()
    # Whether a gate found a regression is worked out when the message is sent.
    announce(session, ["job.finished", "regression"] if job.gate else ["job.finished"], {"job": job_id})

"""Reading and cancelling jobs."""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.common.words import OPEN_STATES, Json
from farm.errors import Conflict, NotFound
from farm.results.documents import Job, JobHeading, Progress, Run, Token
from farm.store.audit import audit
from farm.store.batches import cancel_batch
from farm.store.columns import utcnow
from farm.store.database import locked
from farm.store.runs import run_document
from farm.store.tables import BatchRow, EventRow, JobRow, RunRow
from farm.store.tokens import require_scope
from farm.store.waiting import why_it_waits

MAX_WAITING_SHOWN = 20


def find_repeated(session: Session, wanted: JobRow) -> int | None:
    """The job that an earlier request with the same Idempotency-Key made."""
    if wanted.idempotency_key is None:
        return None
    job = session.scalar(select(JobRow).filter_by(token_id=wanted.token_id, idempotency_key=wanted.idempotency_key))
    if job and (job.spec, job.files) != (wanted.spec, wanted.files):
        raise Conflict(f"This Idempotency-Key made job {job.id}, which differs. Use a new key for a new job.")
    return job.id if job else None


def get_job(session: Session, job_id: int) -> JobRow:
    if job := session.get(JobRow, job_id):
        return job
    raise NotFound(f"There is no job {job_id}. See `farm job list`.")


def cancel_job(session: Session, job_id: int, by: Token, why: str | None = None) -> None:
    """A running batch is only marked: its worker stops the board, and then ends it."""
    job = get_job(session, job_id)
    if job.token_id != by.id:
        require_scope(by, "admin", "Cancelling another token's job")
    query = select(BatchRow).where(BatchRow.job_id == job_id, BatchRow.state != "ended").order_by(BatchRow.id)
    batches = session.scalars(locked(query)).all()
    if batches and not job.cancelled_at:
        job.cancelled_at = utcnow()
        session.add(EventRow(kind="job", job_id=job_id, message=why or f"Cancelled by {by.name}."))
        audit(session, by, "job.cancel", str(job_id))
    for batch in batches:
        batch.cancelling = True
    session.flush()
    for batch in batches:
        if batch.state in ("queued", "blocked"):
            cancel_batch(session, batch)


def superseded_by(session: Session, job: JobRow) -> list[int]:
    """The same token's older, open jobs of the same name and branch."""
    same = select(JobRow.id, JobRow.labels).filter_by(token_id=job.token_id, name=job.name)
    older = session.execute(same.where(JobRow.state.in_(OPEN_STATES), JobRow.id < job.id))
    return [job_id for job_id, labels in older if labels.get("branch") == job.labels["branch"]]


def labels_of(session: Session, job_ids: Collection[int | None]) -> dict[int, dict[str, str]]:
    return {
        row.id: row.labels for row in session.execute(select(JobRow.id, JobRow.labels).where(JobRow.id.in_(job_ids)))
    }


def job_document(session: Session, job_id: int) -> Job:
    # The job is read first: if it has ended, so has every run that is read after it.
    job = get_job(session, job_id)
    rows = session.scalars(select(RunRow).filter_by(job_id=job_id).order_by(RunRow.id)).all()
    return describe_job(job, job.token.name if job.token else None, rows, list(reasons_for_waiting(session, job)))


def describe_job(job: JobRow, submitter: str | None, rows: Sequence[RunRow], waiting: list[str]) -> Job:
    runs = [run_document(row) for row in rows]
    to_do = sum(
        max(row.repeats_wanted, row.repeats_done) if row.state in OPEN_STATES else row.repeats_done for row in rows
    )
    return Job(
        **{name: getattr(job, name) for name in JobHeading.model_fields if name != "submitter"},
        submitter=submitter,
        runs=runs,
        progress=Progress(repeats_done=sum(row.repeats_done for row in rows), repeats_total=to_do),
        waiting=waiting,
        notes=job.notes,
        ran_nowhere=ran_nowhere(job.spec, runs),
    )


def ran_nowhere(spec: Json, runs: Sequence[Run]) -> list[str]:
    ran = [run for run in runs if run.state != "skipped" and run.role == "asked"]
    models, backends = {run.model.name for run in ran}, {run.backend.name for run in ran}
    # A model may be in the job only as the reference.
    models |= {(spec.get("verify") or {}).get("against")} - {run.model.name for run in runs}
    return [f"model {name}" for name in spec.get("models", ()) if name not in models] + [
        f"backend {name}" for name in spec.get("backends", ()) if name not in backends
    ]


def reasons_for_waiting(session: Session, job: JobRow) -> Iterator[str]:
    query = select(BatchRow).where(BatchRow.job_id == job.id, BatchRow.state.in_(("queued", "blocked")))
    for batch in session.scalars(query.limit(MAX_WAITING_SHOWN)).all() if job.state in OPEN_STATES else ():
        yield why_it_waits(session, batch)

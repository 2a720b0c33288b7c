"""Stores a planned job. Its rows go past the session, whose bookkeeping would halve the rate of submissions."""

from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy.orm import Session

from farm.common.token import Token
from farm.jobs.spec import JobSpec
from farm.planning.plan import Plan, PlannedBatch
from farm.queries.jobs import MAX_WAITING_SHOWN, describe_job, job_document
from farm.results.documents import Job
from farm.results.heading import heading_of
from farm.results.judgement import Judgement
from farm.store.audit import audit_row
from farm.store.batches import end_run, settle_job
from farm.store.columns import utcnow
from farm.store.database import insert_rows, shared_now
from farm.store.line import join_line
from farm.store.model_versions import number_versions
from farm.store.newest import remember
from farm.store.tables import BatchRow, BoardRow, EventRow, JobRow, RunRow
from farm.store.waiting import why_it_waits


def add_job(
    session: Session, job: JobRow, spec: JobSpec, plan: Plan, boards: Mapping[str, BoardRow], by: Token | None
) -> Job:
    job.name, job.state, job.priority, job.labels = spec.title, "queued", spec.priority, spec.labels
    job.notes, job.created_at, job.token_id = plan.unpaired + plan.notes, utcnow(), by.id if by else None
    job.gate = "pending" if spec.gate else None
    insert_rows(session, [job])
    insert_rows(session, [EventRow(kind="job", job_id=job.id, message="Submitted.")])
    insert_rows(session, [audit_row(by, "job.submit", f"{job.id} ({job.name})")])
    expires_at = shared_now(session) + timedelta(seconds=spec.queue_timeout)

    def new_batch(names: list[str], blocked: bool = False, **more: object) -> BatchRow:
        batch = BatchRow(job_id=job.id, job=job, priority=job.priority, queue_seconds=spec.queue_timeout, **more)
        batch.state, batch.expires_at = ("blocked", None) if blocked else ("queued", expires_at)
        batch.candidates = [boards[name].id for name in names]
        return batch

    measuring = [
        new_batch([board.name for board in planned.boards], bool(planned.awaits), wanted_bsps=planned.bsps)
        if not all(run.skipped for run in planned.runs)
        else None
        for planned in plan.batches
    ]
    batches = [new_batch([each.host], compilation=each.model_dump()) for each in plan.compilations]
    insert_rows(session, batches := batches + [batch for batch in measuring if batch])
    for batch in batches:
        if batch.state == "queued":
            join_line(session, batch)
    models = (run.spec.model for planned in plan.batches for run in planned.runs)
    versions = number_versions(session, ((model.name, model.sha256) for model in models))
    pairs = zip(plan.batches, measuring, strict=True)
    runs = [run for planned, batch in pairs for run in _runs(job, spec, planned, batch, boards, versions)]
    insert_rows(session, runs)
    if not batches:
        settle_job(session, job.id)
    remember(session, runs)
    if not batches:
        return job_document(session, job.id)
    by_id = {board.id: board for board in boards.values()}
    waiting = [why_it_waits(session, batch, by_id) for batch in batches[:MAX_WAITING_SHOWN]]
    return describe_job(job, by.name if by else None, runs, waiting)


def _runs(
    job: JobRow,
    spec: JobSpec,
    planned: PlannedBatch,
    batch: BatchRow | None,
    boards: Mapping[str, BoardRow],
    versions: Mapping[tuple[str, str], int],
) -> list[RunRow]:
    board = boards[planned.boards[0].name] if len(planned.boards) == 1 or not batch else None
    rows = []
    for run in planned.runs:
        version = versions[run.spec.model.name, run.spec.model.sha256]
        row = RunRow(
            job_id=job.id,
            batch_id=batch and batch.id,
            board_id=board and board.id,
            board=board,
            state="queued",
            role=run.spec.role,
            case=run.spec.case,
            lineage=run.spec.lineage,
            model_name=run.spec.model.name,
            backend_name=run.spec.backend.name,
            heading=heading_of(run.spec, run.provider, version).model_dump(),
            spec=run.spec.model_dump(),
            repeats_done=0,
            repeats_wanted=0 if spec.tune and run.spec.role == "asked" else run.spec.measure.repeats,
            judgement=Judgement(findings=run.findings).model_dump(),
        )
        if run.skipped:
            end_run(row, "skipped", reason=run.skipped)
            # So that a comparison can say which BSP cannot run it.
            if board and not planned.boards[0].awaits_flash:
                row.bsp_id, row.bsp = board.bsp_id, board.bsp
        rows.append(row)
    return rows

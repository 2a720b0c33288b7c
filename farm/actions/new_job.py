"""Stores a planned job. Its rows go past the session, whose bookkeeping would halve the rate of submissions."""

import json
from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import insert
from sqlalchemy.orm import Session

from farm.common.token import Token
from farm.jobs.spec import JobSpec
from farm.planning.plan import Plan, PlannedBatch
from farm.planning.sweep import PlannedRun
from farm.queries.jobs import MAX_WAITING_SHOWN, describe_job, job_document
from farm.results.documents import Job
from farm.results.heading import heading_of
from farm.results.judgement import Judgement
from farm.store.audit import audit_entry
from farm.store.batches import end_run, settle_job
from farm.store.columns import utcnow
from farm.store.database import Database, JsonText, column_values, insert_rows, shared_now
from farm.store.line import join_line
from farm.store.model_versions import number_versions
from farm.store.newest import remember
from farm.store.tables import AuditRow, BatchRow, BoardRow, EventRow, JobRow, RunRow
from farm.store.tokens import require_unrevoked
from farm.store.waiting import why_it_waits

ADD_EVENT, ADD_AUDIT_ENTRY = insert(EventRow), insert(AuditRow)


class NewJob:
    """All that can be done before the transaction or after it, is: a job may have thousands of runs."""

    def __init__(
        self, job: JobRow, spec: JobSpec, plan: Plan, boards: Mapping[str, BoardRow], by: Token | None
    ) -> None:
        self._job, self._spec, self._plan, self._boards, self._by = job, spec, plan, boards, by
        self._runs_of_batches = [self._new_runs(planned) for planned in plan.batches]
        self._runs = [run for runs in self._runs_of_batches for run in runs]
        self._values = column_values(self._runs)
        models = (run.spec.model for planned in plan.batches for run in planned.runs)
        self._models = [(model.name, model.sha256) for model in models]
        self._waiting: list[str] = []

    def store(self, session: Session) -> None:
        """It may be called again after a rollback."""
        if self._by:
            require_unrevoked(session, self._by)
        self._store_heading(session)
        compiling, measuring = self._new_batches(session)
        insert_rows(session, batches := compiling + [batch for batch in measuring if batch])
        for batch in batches:
            if batch.state == "queued":
                join_line(session, batch)
        self._store_runs(session, measuring)
        if not batches:
            settle_job(session, self._job.id)
        remember(session, [run for run in self._runs if run.state == "skipped"])
        by_id = {board.id: board for board in self._boards.values()}
        self._waiting = [why_it_waits(session, batch, by_id) for batch in batches[:MAX_WAITING_SHOWN]]

    def document(self, database: Database) -> Job:
        """Once it is committed."""
        if self._waiting:
            return describe_job(self._job, self._by.name if self._by else None, self._runs, self._waiting)
        with database.read() as session:
            return job_document(session, self._job.id)

    def _store_heading(self, session: Session) -> None:
        job, spec, plan, by = self._job, self._spec, self._plan, self._by
        job.name, job.state, job.priority, job.labels = spec.title, "queued", spec.priority, spec.labels
        job.notes, job.created_at, job.token_id = plan.unpaired + plan.notes, utcnow(), by.id if by else None
        job.gate = "pending" if spec.gate else None
        job.prepare_at = shared_now(session) if plan.has_datasets else None
        insert_rows(session, [job])
        connection = session.connection()
        connection.execute(ADD_EVENT, {"kind": "job", "job_id": job.id, "message": "Submitted."})
        connection.execute(ADD_AUDIT_ENTRY, audit_entry(by, "job.submit", f"{job.id} ({job.name})"))

    def _new_batches(self, session: Session) -> tuple[list[BatchRow], list[BatchRow | None]]:
        """Those that compile, and one for each planned batch that has something to measure."""
        job, patience = self._job, self._spec.queue_timeout
        expires_at = shared_now(session) + timedelta(seconds=patience)

        def new_batch(names: list[str], blocked: bool = False, **more: object) -> BatchRow:
            batch = BatchRow(job_id=job.id, job=job, priority=job.priority, queue_seconds=patience, **more)
            batch.state, batch.expires_at = ("blocked", None) if blocked else ("queued", expires_at)
            batch.candidates = [self._boards[name].id for name in names]
            return batch

        compiling = [new_batch([each.host], compilation=each.model_dump()) for each in self._plan.compilations]
        measuring = [
            new_batch(
                [board.name for board in planned.boards],
                bool(planned.awaits) or planned.has_datasets,
                wanted_bsps=planned.bsps,
            )
            if _measures(planned)
            else None
            for planned in self._plan.batches
        ]
        return compiling, measuring

    def _store_runs(self, session: Session, measuring: list[BatchRow | None]) -> None:
        versions = number_versions(session, self._models)
        batch_ids = [batch.id if batch else None for batch in measuring]
        of_runs = [each for each, runs in zip(batch_ids, self._runs_of_batches, strict=True) for _ in runs]
        placed = []
        for run, values, model, batch_id in zip(self._runs, self._values, self._models, of_runs, strict=True):
            place = {"job_id": self._job.id, "batch_id": batch_id}
            vars(run).update(place)
            run.heading["model"]["version"] = versions[model]
            placed.append({**values, **place, "heading": _with_version(values["heading"], versions[model])})
        insert_rows(session, self._runs, placed)

    def _new_runs(self, planned: PlannedBatch) -> list[RunRow]:
        board = self._boards[planned.boards[0].name] if len(planned.boards) == 1 or not _measures(planned) else None
        return [self._new_run(planned, run, board) for run in planned.runs]

    def _new_run(self, planned: PlannedBatch, run: PlannedRun, board: BoardRow | None) -> RunRow:
        row = RunRow(
            board_id=board and board.id,
            board=board,
            state="queued",
            role=run.spec.role,
            case=run.spec.case,
            lineage=run.spec.lineage,
            model_name=run.spec.model.name,
            backend_name=run.spec.backend.name,
            heading=heading_of(run.spec, run.provider, None).model_dump(),
            spec=JsonText(json.dumps(run.spec.model_dump())),
            repeats_done=0,
            repeats_wanted=0 if self._spec.tune and run.spec.role == "asked" else run.spec.measure.repeats,
            judgement=Judgement(findings=run.findings).model_dump(),
        )
        if run.skipped:
            end_run(row, "skipped", reason=run.skipped)
            # So that a comparison can say which BSP cannot run it.
            if board and not planned.boards[0].awaits_flash:
                row.bsp_id, row.bsp = board.bsp_id, board.bsp
        return row


def _with_version(heading: JsonText, version: int) -> JsonText:
    """Quicker than writing it out again. The model comes first in it, and no JSON string has a bare quote."""
    return JsonText(heading.replace('"version": null', f'"version": {version}', 1))


def _measures(planned: PlannedBatch) -> bool:
    return not all(run.skipped for run in planned.runs)

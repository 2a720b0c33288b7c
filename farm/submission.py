"""From a job file and its uploads to a plan, and to a stored job."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy.exc import IntegrityError

from farm.controller import Controller
from farm.documents import BspRef, Job, Run, Token
from farm.errors import Conflict
from farm.jobs.files import Upload, UploadedFiles
from farm.jobs.privileges import needs_exec
from farm.jobs.spec import JobSpec, parse_job
from farm.planning.plan import Plan, plan_job
from farm.store.audit import audit
from farm.store.baselines import baseline_specs
from farm.store.boards import board_of, list_boards
from farm.store.jobs import add_job, cancel_job, find_repeated, ran_nowhere, superseded_by
from farm.store.runs import heading_of
from farm.store.tables import BoardRow, JobRow
from farm.store.tokens import require_scope


@dataclass(frozen=True)
class Submission:
    spec: JobSpec
    # The job file as it was written.
    source: str
    uploads: Mapping[str, Upload]
    token: Token

    @property
    def files(self) -> dict[str, str]:
        return {name: upload.blob.sha256 for name, upload in self.uploads.items()}


def from_stored(controller: Controller, source: str, files: Mapping[str, str], token: Token) -> Submission:
    uploads = {name: controller.blobs.get(sha256) for name, sha256 in files.items()}
    return Submission(parse_job(source.encode()), source, uploads, token)


def preview(controller: Controller, submission: Submission) -> Job:
    plan, boards = _plan(controller, submission)
    runs = []
    for batch in plan.batches:
        board = boards[batch.boards[0].name]
        fingerprint = None if batch.boards[0].awaits_flash else board.bsp.fingerprint
        bsp = BspRef(label=batch.boards[0].bsp, fingerprint=fingerprint) if len(batch.boards) == 1 else None
        place = {"board": " or ".join(board.name for board in batch.boards), "bsp": bsp}
        for run in batch.runs:
            state = {
                "state": "skipped" if run.skipped else "queued",
                "reason": run.skipped,
                "findings": run.findings,
                "case": run.spec.case,
                "role": run.spec.role,
            }
            runs.append(Run.model_validate(heading_of(run) | place | state))
    spec = submission.spec
    return Job(
        name=spec.title,
        state="queued",
        priority=spec.priority,
        labels=spec.labels,
        runs=runs,
        notes=plan.unpaired + plan.notes,
        ran_nowhere=ran_nowhere(spec.model_dump(), runs),
    )


def submit(controller: Controller, submission: Submission, idempotency_key: str | None = None) -> int:
    """The job is committed, whole, before anyone hears of it."""
    job = JobRow(
        spec=submission.spec.model_dump(mode="json", exclude_defaults=True),
        source=submission.source,
        files=submission.files,
        token_id=submission.token.id,
        idempotency_key=idempotency_key,
    )
    if earlier := _earlier(controller, job):
        return earlier
    plan, boards = _plan(controller, submission)
    try:
        with controller.database.write() as session:
            add_job(session, job, submission.spec, plan, boards)
            audit(session, submission.token, "job.submit", f"{job.id} ({job.name})")
    except IntegrityError:
        if earlier := _earlier(controller, job):
            return earlier
        raise Conflict("The lab changed while the job was being planned. Submit it again.") from None
    if submission.spec.supersede:
        _supersede(controller, job, submission.token)
    controller.doorbell.ring({boards[name].site for name in plan.board_names})
    return job.id


def _supersede(controller: Controller, job: JobRow, by: Token) -> None:
    with controller.database.read() as session:
        older = superseded_by(session, job)
    for job_id in older:
        with controller.database.write() as session:
            cancel_job(session, job_id, by, f"Superseded by job {job.id}.")


def _earlier(controller: Controller, job: JobRow) -> int | None:
    with controller.database.read() as session:
        return find_repeated(session, job)


def _plan(controller: Controller, submission: Submission) -> tuple[Plan, dict[str, BoardRow]]:
    with controller.database.read() as session:
        rows = {row.name: row for row in list_boards(session)}
        gate = submission.spec.gate
        name = gate.baseline.stored if gate and gate.baseline else None
        stored = baseline_specs(session, name) if name else []
    boards = [board_of(row, controller.catalogue) for row in rows.values()]
    plan = plan_job(submission.spec, UploadedFiles(submission.uploads), boards, stored)
    if name and not stored:
        plan.notes.append(
            f"There is no baseline {name!r} yet. Make one: `farm baseline promote NAME --job ID --why ...`."
        )
    if reasons := needs_exec(submission.spec, (board for board in boards if board.name in plan.board_names)):
        require_scope(submission.token, "exec", f"Using {', '.join(dict.fromkeys(reasons))}")
    return plan, rows

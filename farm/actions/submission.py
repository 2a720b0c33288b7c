"""From a job file and its uploads to a plan, and to a stored job."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy.exc import IntegrityError

from farm.actions.controller import Controller
from farm.errors import BadInput, Conflict
from farm.jobs.files import Upload, UploadedFiles
from farm.jobs.spec import JobSpec, parse_job
from farm.planning.plan import Plan, plan_job
from farm.planning.privileges import needs_exec
from farm.results.documents import Job, Run, Token
from farm.results.run import BspRef
from farm.store.baselines import baseline_specs
from farm.store.boards import board_of, boards_named
from farm.store.jobs import cancel_job, find_repeated, job_document, ran_nowhere, superseded_by
from farm.store.new_job import add_job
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


def submit(controller: Controller, submission: Submission, idempotency_key: str | None = None) -> Job:
    """The job is committed, whole, before anyone hears of it."""
    row = JobRow(
        spec=submission.spec.model_dump(mode="json", exclude_defaults=True),
        source=submission.source,
        files=submission.files,
        token_id=submission.token.id,
        idempotency_key=idempotency_key,
    )
    try:
        plan, boards = _plan(controller, submission)
        with controller.database.write() as session:
            job = add_job(session, row, submission.spec, plan, boards, submission.token)
    except (IntegrityError, BadInput) as error:
        # A request that is made again gets its first answer, whatever has become of the lab.
        with controller.database.read() as session:
            if earlier := find_repeated(session, row):
                return job_document(session, earlier)
        if isinstance(error, BadInput):
            raise
        raise Conflict("The lab changed while the job was being planned. Submit it again.") from None
    if submission.spec.supersede:
        _supersede(controller, row, submission.token)
    controller.doorbell.ring({boards[name].site for name in plan.board_names})
    return job


def _supersede(controller: Controller, job: JobRow, by: Token) -> None:
    with controller.database.read() as session:
        older = superseded_by(session, job)
    for job_id in older:
        with controller.database.write() as session:
            cancel_job(session, job_id, by, f"Superseded by job {job.id}.")


def _plan(controller: Controller, submission: Submission) -> tuple[Plan, dict[str, BoardRow]]:
    spec = submission.spec
    hosts = [model.compile.on for model in spec.models.values() if model.compile]
    with controller.database.read() as session:
        rows = {row.name: row for row in boards_named(session, spec.boards.names and spec.boards.names + hosts)}
        gate = spec.gate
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

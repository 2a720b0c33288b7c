"""From a job file and its uploads to a plan, and to a stored job."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from farm.actions.controller import Controller
from farm.actions.new_job import NewJob
from farm.actions.promoting import model_without_files
from farm.common.token import Token
from farm.errors import BadInput, Conflict, Forbidden
from farm.jobs.files import Upload, UploadedFiles
from farm.jobs.spec import JobSpec, parse_job
from farm.jobs.stored import JobSettings, as_stored
from farm.planning.plan import Plan, PlannedBatch, plan_job
from farm.planning.privileges import needs_exec
from farm.queries.jobs import job_document, ran_nowhere
from farm.results.documents import Job, Run
from farm.results.heading import heading_of
from farm.results.judgement import Judgement
from farm.results.run import BspRef, RunResult
from farm.store.baselines import baseline_specs, chosen_with_exec
from farm.store.boards import board_of, boards_named
from farm.store.jobs import cancel_job, find_repeated, superseded_by
from farm.store.model_versions import known_version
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


def from_stored(
    controller: Controller, source: str, files: Mapping[str, str], token: Token, labels: Mapping[str, str] | None = None
) -> Submission:
    uploads = {name: controller.blobs.get(sha256) for name, sha256 in files.items()}
    return Submission(parse_job(source.encode(), labels=labels), source, uploads, token)


def preview(controller: Controller, submission: Submission) -> Job:
    plan, boards = _plan(controller, submission)
    with controller.database.read() as session:
        runs = [run for batch in plan.batches for run in _planned_runs(session, batch, boards)]
    spec = submission.spec
    return Job(
        name=spec.title,
        state="queued",
        standing="queued",
        priority=spec.priority,
        labels=spec.labels,
        gate="pending" if spec.gate else None,
        runs=[Run.of(run) for run in runs],
        notes=plan.unpaired + plan.notes,
        ran_nowhere=ran_nowhere(JobSettings.model_validate(as_stored(spec)), runs),
    )


def _planned_runs(session: Session, batch: PlannedBatch, boards: Mapping[str, BoardRow]) -> Iterator[RunResult]:
    first = batch.boards[0]
    fingerprint = None if first.awaits_flash else boards[first.name].bsp.fingerprint
    bsp = BspRef(label=first.bsp, fingerprint=fingerprint) if len(batch.boards) == 1 else None
    models = {(run.spec.model.name, run.spec.model.sha256) for run in batch.runs}
    versions = {model: known_version(session, *model) for model in models}
    for run in batch.runs:
        spec = run.spec
        yield RunResult(
            **dict(heading_of(spec, run.provider, versions[spec.model.name, spec.model.sha256])),
            state="skipped" if run.skipped else "queued",
            role=spec.role,
            reason=run.skipped,
            case=spec.case,
            lineage=spec.lineage,
            board=" or ".join(board.name for board in batch.boards),
            bsp=bsp,
            judgement=Judgement(findings=run.findings),
        )


def submit(controller: Controller, submission: Submission, idempotency_key: str | None = None) -> Job:
    """The job is committed, whole, before anyone hears of it."""
    row = JobRow(
        spec=as_stored(submission.spec),
        labels=submission.spec.labels,
        source=submission.source,
        files=submission.files,
        token_id=submission.token.id,
        idempotency_key=idempotency_key,
    )
    try:
        plan, boards = _plan(controller, submission)
        job = NewJob(row, submission.spec, plan, boards, submission.token)
        controller.database.write_with_others(job.store)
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
    return job.document(controller.database)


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
        vouched_for = not (name and stored) or chosen_with_exec(session, name)
    if model := model_without_files(controller.blobs, stored):
        raise Conflict(
            f"The files of {model!r} in the baseline {name!r} have been removed. Submit its job again, which brings "
            "them back, or promote another job."
        )
    boards = [board_of(row, controller.catalogue) for row in rows.values()]
    plan = plan_job(submission.spec, UploadedFiles(submission.uploads), boards, stored)
    if name and not stored:
        plan.notes.append(
            f"There is no baseline {name!r} yet. Promote a finished job from its page, "
            "or with `farm baseline promote NAME --job ID --why ...`."
        )
    used = [board for board in boards if board.name in plan.board_names]
    if reasons := needs_exec(spec, used, stored):
        require_scope(submission.token, "exec", f"Using {', '.join(reasons)}")
    # Whoever may promote chooses the model that another token's gate or schedule loads.
    if not vouched_for and (local := [board.name for board in used if board.is_local]):
        raise Forbidden(
            f"The baseline {name!r} was submitted and promoted without the scope 'exec', and so may not run on the "
            f"local:// board {local[0]!r}. Promote it again with a token that has that scope."
        )
    return plan, rows

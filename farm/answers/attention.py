"""What needs someone's attention, each with its next step."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from urllib.parse import quote, urlencode

from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.analysis.measured import may_be_ranked
from farm.answers.gating import judge_job
from farm.documents import Document
from farm.store.boards import bsp_changes, list_boards
from farm.store.columns import utcnow
from farm.store.measured import RunFilter
from farm.store.overviews import latest_runs
from farm.store.tables import JobRow

RECENT = timedelta(days=14)
JOBS_LOOKED_AT = 200
MOST_OF_A_KIND = 10


class Attention(Document):
    kind: str
    subject: str
    detail: str
    next_step: str
    link: str
    at: datetime | None


def needs_attention(session: Session) -> list[Attention]:
    since = utcnow() - RECENT
    kinds = (
        _regressions(session, since),
        _sick_boards(session),
        _changed_bsps(session, since),
        _untrusted(session, since),
    )
    return [item for items in kinds for item, _ in zip(items, range(MOST_OF_A_KIND), strict=False)]


def _regressions(session: Session, since: datetime) -> Iterator[Attention]:
    """Only each gate's newest job counts, so a fix clears it."""
    jobs = session.scalars(
        select(JobRow).where(JobRow.finished_at > since).order_by(JobRow.id.desc()).limit(JOBS_LOOKED_AT)
    )
    newest: dict[tuple[str, str | None], JobRow] = {}
    for job in jobs.all():
        if "gate" in job.spec:
            newest.setdefault((job.name, job.labels.get("branch")), job)
    for job in list(newest.values())[:MOST_OF_A_KIND]:
        if cell := next((cell for cell in judge_job(session, job.id).cells if cell.outcome == "regression"), None):
            yield Attention(
                kind="regression",
                subject=f"{job.name}, job {job.id}",
                detail=f"{cell.name}: {cell.reason}",
                next_step="See what changed. If it is meant, promote the job with `farm baseline promote`.",
                link=f"/jobs/{job.id}",
                at=job.finished_at,
            )


def _sick_boards(session: Session) -> Iterator[Attention]:
    for board in list_boards(session):
        if board.health != "healthy":
            command = "reaccept" if board.health == "untrusted" else "doctor"
            yield Attention(
                kind=board.health,
                subject=board.name,
                detail=board.health_reason or "",
                next_step=f"Once it is reachable, run `farm board {command} {board.name}`.",
                link=f"/boards/{quote(board.name)}",
                at=None,
            )


def _changed_bsps(session: Session, since: datetime) -> Iterator[Attention]:
    for change in bsp_changes(session, limit=JOBS_LOOKED_AT):
        if change.before and change.at > since:
            labels = list(dict.fromkeys([change.before, change.after]))
            yield Attention(
                kind="new BSP",
                subject=change.board,
                detail=f"{change.before} became {change.after}. Changed: {', '.join(change.differences)}.",
                next_step="Run your suite on it three times, and compare."
                if labels[1:]
                else "Name it with `farm bsp label`.",
                link="/compare?" + urlencode({"board": change.board, "bsp": labels}, doseq=True),
                at=change.at,
            )


def _untrusted(session: Session, since: datetime) -> Iterator[Attention]:
    """Only where no newer run has replaced it."""
    for run in latest_runs(session, RunFilter()):
        if (
            not may_be_ranked(run)
            and run.role == "asked"
            and not run.imported_from
            and run.finished_at
            and run.finished_at > since
        ):
            finding = next(iter(run.findings), None)
            yield Attention(
                kind=run.verdict or run.state,
                subject=f"{run.model.name} with {run.backend.name} on {run.board}",
                detail=run.error.message if run.error else finding.message if finding else run.placement.evidence[-1],
                next_step=finding.remedy if finding else f"Read its evidence, and run `farm board doctor {run.board}`.",
                link=f"/runs/{run.id}",
                at=run.finished_at,
            )

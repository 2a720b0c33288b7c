"""Says why a batch waits, and where it stands."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.formatting import moment
from farm.store.line import MOST_COUNTED, batches_ahead
from farm.store.tables import BatchRow, BoardRow
from farm.store.workers import live_workers

BOARDS_SHOWN = 3


def why_it_waits(session: Session, batch: BatchRow) -> str:
    if batch.state == "blocked":
        return "Its model is being compiled first."
    query = select(BoardRow).where(BoardRow.id.in_(batch.candidates)).order_by(BoardRow.id).limit(BOARDS_SHOWN)
    said = [f"{_obstacle(session, b, batch)} {_place(session, b, batch)}" for b in session.scalars(query).all()]
    if (others := len(batch.candidates) - BOARDS_SHOWN) > 0:
        said.append(f"It also waits for any of {others} more.")
    return " ".join(said)


def _obstacle(session: Session, board: BoardRow, batch: BatchRow) -> str:
    if board.maintenance:
        return f"{board.name} is in maintenance ({board.maintenance})."
    if board.reserved_by and board.reserved_until and board.reserved_by_id != batch.job.token_id:
        return f"{board.name} is reserved by {board.reserved_by.name} until {moment(board.reserved_until)}."
    if board.running_batch_id:
        return f"{board.name} is running job {session.get_one(BatchRow, board.running_batch_id).job_id}."
    if board.health != "healthy":
        return f"{board.name} is {board.health}: {board.health_reason}"
    if board.checker:
        return f"{board.name} is being checked."
    if any(board.site in worker.sites for worker in live_workers(session)):
        return f"{board.name} is free, and waits for a worker."
    return f"{board.name} is free, and no worker serves its site: start `farm worker --site {board.site}`."


def _place(session: Session, board: BoardRow, batch: BatchRow) -> str:
    ahead = batches_ahead(session, board, batch)
    place = "next" if not ahead else f"number {ahead + 1:,}{' or later' * (ahead == MOST_COUNTED)}"
    flash = batch.wanted_bsps and board.bsp.label not in batch.wanted_bsps and board.flashable
    return f"This job is {place} in its line{', and needs it flashed' if flash else ''}."

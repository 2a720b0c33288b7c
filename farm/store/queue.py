"""Claims and leases. SQL is the queue: nothing here needs the broker."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Select, exists, or_, select, tuple_, update
from sqlalchemy.orm import Session

from farm.formatting import duration
from farm.runtimes.reading import RunError
from farm.store.batches import dequeue, enqueue, fail_batch
from farm.store.database import Database, locked, shared_now
from farm.store.events import log_batch
from farm.store.tables import BatchRow, BoardRow, JobRow, WaitingRow

# How far down a board's queue a claim looks when other workers hold the first batches.
CLAIM_DEPTH = 8


class LeaseLost(Exception):
    """The lease ran out, and the batch may be another worker's by now."""


@dataclass(frozen=True)
class Lease:
    batch_id: int
    board_id: int
    fence: int
    compiles: bool = False


@dataclass(frozen=True)
class Held:
    """A transaction in which a lease is known to be good."""

    session: Session
    board: BoardRow
    batch: BatchRow

    def log(self, message: str) -> None:
        log_batch(self.session, self.batch, message)

    def free_board(self) -> None:
        self.board.running_batch_id = None

    def give_back(self, message: str) -> None:
        self.log(message)
        self.free_board()
        enqueue(self.session, self.batch)


class Queue:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database = database
        self._lease = timedelta(seconds=lease_seconds)

    def claim(self, worker: str, sites: Collection[str]) -> Lease | None:
        with self._database.read() as session:
            board_ids = session.scalars(_wanted_boards(session, sites).with_only_columns(BoardRow.id)).all()
        for board_id in board_ids:
            with self._database.write() as session:
                query = _wanted_boards(session, sites).where(BoardRow.id == board_id)
                board = session.scalar(locked(query, skip=True))
                if board and (batch := _next_batch(session, board)):
                    return self._start(session, worker, board, batch)
        return None

    def _start(self, session: Session, worker: str, board: BoardRow, batch: BatchRow) -> Lease:
        dequeue(session, batch)
        board.running_batch_id = batch.id
        batch.state, batch.board_id, batch.worker, batch.fence = "running", board.id, worker, batch.fence + 1
        batch.expires_at = shared_now(session) + self._lease
        session.execute(
            update(JobRow).where(JobRow.id == batch.job_id, JobRow.state == "queued").values(state="running")
        )
        return Lease(batch.id, board.id, batch.fence, compiles=batch.compilation is not None)

    @contextlib.contextmanager
    def holding(self, lease: Lease) -> Iterator[Held]:
        """Every write that a worker makes for a batch goes through here."""
        with self._database.write() as session:
            board = session.scalars(locked(select(BoardRow).where(BoardRow.id == lease.board_id))).one()
            batch = session.scalar(locked(_still_leased([lease])))
            if batch is None:
                raise LeaseLost
            yield Held(session, board, batch)

    def renew(self, leases: Collection[Lease]) -> None:
        with self._database.write() as session:
            until = shared_now(session) + self._lease
            for batch in session.scalars(locked(_still_leased(leases).order_by(BatchRow.id))):
                batch.expires_at = until

    def interrupted(self, leases: Collection[Lease]) -> set[Lease]:
        """Those whose batch is being cancelled or is no longer theirs."""
        with self._database.read() as session:
            query = _still_leased(leases).where(~BatchRow.cancelling).with_only_columns(BatchRow.id, BatchRow.fence)
            going_on = set(map(tuple, session.execute(query)))
        return {lease for lease in leases if (lease.batch_id, lease.fence) not in going_on}

    def outranked(self, lease: Lease, priority: int) -> bool:
        with self._database.read() as session:
            ahead = exists().where(WaitingRow.board_id == lease.board_id, WaitingRow.rank < -priority)
            return bool(session.scalar(select(ahead)))

    def sweep(self) -> None:
        """Takes back the leases of dead workers, and fails batches that have waited too long."""
        with self._database.read() as session:
            overdue = (BatchRow.state.in_(("queued", "running")), BatchRow.expires_at < shared_now(session))
            found = session.execute(select(BatchRow.id, BatchRow.board_id, BatchRow.fence).where(*overdue)).all()
        for batch_id, board_id, fence in found:
            with self._database.write() as session:
                board = session.scalar(locked(select(BoardRow).where(BoardRow.id == board_id)))
                batch = session.scalar(locked(select(BatchRow).filter_by(id=batch_id, fence=fence).where(*overdue)))
                if batch and board and batch.state == "running":
                    Held(session, board, batch).give_back(f"The worker {batch.worker} went silent. Queued again.")
                elif batch:
                    fail_batch(session, batch, _waited_too_long(batch))


def _wanted_boards(session: Session, sites: Collection[str]) -> Select[BoardRow]:
    return (
        select(BoardRow)
        .where(
            BoardRow.site.in_(sites),
            BoardRow.running_batch_id.is_(None),
            or_(BoardRow.rests_until.is_(None), BoardRow.rests_until <= shared_now(session)),
            exists().where(WaitingRow.board_id == BoardRow.id),
        )
        .order_by(BoardRow.health != "healthy", BoardRow.id)
    )


def _next_batch(session: Session, board: BoardRow) -> BatchRow | None:
    line = select(WaitingRow.batch_id).filter_by(board_id=board.id).order_by(WaitingRow.rank, WaitingRow.batch_id)
    for batch_id in session.scalars(line.limit(CLAIM_DEPTH)).all():
        batch = session.scalar(locked(select(BatchRow).filter_by(id=batch_id, state="queued"), skip=True))
        if batch and board.id in batch.candidates:
            return batch
    return None


def _still_leased(leases: Collection[Lease]) -> Select[BatchRow]:
    pairs = [(lease.batch_id, lease.fence) for lease in leases]
    return select(BatchRow).where(
        BatchRow.id.in_([batch_id for batch_id, _ in pairs]),
        tuple_(BatchRow.id, BatchRow.fence).in_(pairs),
        BatchRow.state == "running",
    )


def _waited_too_long(batch: BatchRow) -> RunError:
    message = (
        f"No board took it within {duration(batch.queue_seconds)}. "
        "Check `farm board list` and that a worker serves the board's site, or raise `queue_timeout`."
    )
    return RunError(fault="lab", phase="queue", message=message)

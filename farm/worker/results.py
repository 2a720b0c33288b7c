"""Turns what is stored of a batch into its runs' numbers and verdicts."""

from collections import defaultdict

from sqlalchemy import select

from farm.boards.board import Board
from farm.jobs.run_spec import RunSpec
from farm.results.documents import Numbers
from farm.results.judgement import Judgement
from farm.results.reading import RunError
from farm.store import progress
from farm.store.batches import end_run
from farm.store.evidence import evidence_of
from farm.store.queue import Held
from farm.store.tables import BoardRow, RunRow
from farm.verdicts.judge import judge
from farm.worker.claimed_board import ClaimedBoard


def conclude_batch(claimed: ClaimedBoard) -> None:
    """Failed runs are judged again too, now that their peers are known."""
    results: dict[int, tuple[Numbers, Judgement]] = {}
    with claimed.controller.database.read() as session:
        here = {"batch_id": claimed.lease.batch_id, "bsp_id": session.get_one(BoardRow, claimed.lease.board_id).bsp_id}
        query = select(RunRow).filter_by(**here).where(RunRow.state.in_(("running", "failed")))
        peers = defaultdict(list)
        for row in session.scalars(query).all():
            if row.route:
                peers[RunSpec.model_validate(row.spec).work].append(row)
        # A group at a time, since outputs are large.
        for rows in peers.values():
            evidence = [evidence_of(session, row, claimed.board) for row in rows]
            results |= {r.id: (e.numbers, j) for r, e, j in zip(rows, evidence, judge(evidence), strict=True)}
    with claimed.holding() as held:
        for run_id, (numbers, judgement) in results.items():
            progress.finish_run(held.session.get_one(RunRow, run_id), numbers, judgement)
        progress.finish_batch(held)


def conclude_failure(held: Held, run: RunRow, error: RunError, board: Board) -> None:
    if run.role == "control":
        # Nobody asked for it, so it does not fail the job.
        end_run(run, "skipped", reason=f"The CPU control did not run: {error.message}")
        return
    end_run(run, "failed", error)
    run.judgement = judge([evidence_of(held.session, run, board)])[0].model_dump()
    held.log(f"Run {run.id} failed: {error.message}")

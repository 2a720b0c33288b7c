"""The baseline for witnesses: how often a board interrupts when nothing of ours runs."""

from farm.boards.board import Board
from farm.boards.conditions import conditions_of
from farm.results.reading import Reading
from farm.results.record import BoardState, Participant, Record
from farm.runtimes.harness import Launch
from farm.store import progress
from farm.worker.claimed_board import ClaimedBoard, Executed
from farm.worker.steps import ActiveRun

IDLE = Launch(["sleep", "1"], {}, {"watch-interrupts": b"\n"})


def needs_a_baseline(runs: list[ActiveRun], board: Board) -> bool:
    return bool(board.witnesses) and any(run.spec.backend.unit != "cpu" for run in runs)


def note_interrupts(run: ActiveRun, executed: Executed) -> None:
    if witnesses := run.timing.setup.board.witnesses:
        run.stirred_a_unit |= any(conditions_of(executed.series, witnesses).interrupts.values())


def measure_idle(claimed: ClaimedBoard, runs: list[ActiveRun], board: Board) -> None:
    """The launch `idle` must be among those that the agent was given."""
    idle = claimed.execute("idle", IDLE, timeout=30)
    participants = [Participant(run.id, "idle", 1, Reading(), status=idle.output.status) for run in runs]
    with claimed.holding() as held:
        progress.add_pass(held, Record(participants, idle.series, BoardState.of(board)))

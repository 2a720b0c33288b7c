"""Whether a setting fits a board's cores."""

from farm.boards.board import Board
from farm.errors import CannotRun
from farm.jobs.run_spec import Backend


def cores_needed(threads: int, instances: int, concurrency: str) -> int:
    """Callers of one session share its pool, in which each caller is itself one of the threads."""
    return instances + max(threads, 1) - 1 if concurrency == "threads" else instances * threads


def check_cores(backend: Backend, board: Board) -> None:
    if backend.instances > 1 and not backend.threads:
        raise CannotRun("With the runtime's default, every instance would take every core.", "Give `threads`.")
    cores, needed = board.facts.get("cores", ""), cores_needed(backend.threads, backend.instances, backend.concurrency)
    if cores.isdecimal() and needed > int(cores):
        raise CannotRun(f"It needs {needed} cores, and {board.name} has {cores}.", "Use fewer threads or instances.")

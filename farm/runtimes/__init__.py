"""One module per harness: each builds the command for a repeat and parses what it leaves behind."""

from farm.boards.board import Board
from farm.boards.board_type import Route, holds
from farm.errors import CannotRun
from farm.jobs.run_spec import Backend, RunSpec
from farm.runtimes.harness import Harness
from farm.runtimes.python import PythonHarness
from farm.words import HarnessName

HARNESSES: list[Harness] = [PythonHarness()]


def harness_for(backend: Backend) -> Harness:
    return next(each for each in HARNESSES if each.name == backend.harness and backend.runtime in each.runtimes)


def choose_harness(spec: RunSpec, board: Board) -> HarnessName:
    return "python"


def find_route(spec: RunSpec, board: Board) -> Route:
    """How this board is asked for the run's unit. Raises `CannotRun`, with the reason, if it cannot be."""
    backend = spec.backend
    rules = (rule for rule in board.type.routes if (rule.runtime, rule.unit) == (backend.runtime, backend.unit))
    supplied = next((rule for rule in rules if holds(rule.when, board.facts)), None)
    if backend.provider or backend.delegate:
        base = Route(provider=backend.provider or "external", delegate=backend.delegate)
    elif supplied:
        base = supplied
    else:
        key = "delegate" if backend.runtime == "tflite" else "provider"
        raise CannotRun(
            f"{board.name} (type {board.type.name}, BSP {board.bsp}) has no known way to run {backend.runtime} "
            f"on the {backend.unit.upper()}. Choose another unit or runtime, or name a `{key}` in the backend."
        )
    route = Route(
        provider=base.provider,
        delegate=base.delegate,
        options=base.options | backend.options,
        env=base.env | backend.env,
    )
    harness_for(backend).check(spec, route, board)
    return route

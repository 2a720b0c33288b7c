"""What every harness is given, and what it owes."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from farm.boards.board import Board
from farm.boards.board_type import Route
from farm.jobs.run_spec import RunSpec
from farm.runtimes.reading import Reading
from farm.words import HarnessName, Runtime


@dataclass(frozen=True)
class Places:
    """Folders on the board."""

    agent: str
    run: str
    graph: str
    inputs: str | None = None


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    # Written into the run's folder before the first repeat.
    files: dict[str, bytes] = field(default_factory=dict)
    # Read back from the repeat's working folder.
    results: tuple[str, ...] = ()

    @property
    def script(self) -> str:
        env = {"ORT_DISABLE_TELEMETRY": "1"} | self.env
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
        return f"{exports}exec {shlex.join(self.argv)}\n"


@dataclass(frozen=True)
class RepeatOutput:
    # None: it was killed at its deadline.
    status: int | None
    stdout: str
    stderr: str
    files: dict[str, bytes] = field(default_factory=dict)


class Harness(Protocol):
    name: HarnessName
    runtimes: Sequence[Runtime]

    def check(self, spec: RunSpec, route: Route, board: Board) -> None:
        """Raises `CannotRun` if the board lacks something that the run needs."""

    def launch(self, spec: RunSpec, route: Route, board: Board, places: Places) -> Launch: ...

    def read(self, spec: RunSpec, output: RepeatOutput) -> Reading:
        """Never raises: a repeat that failed is a reading with an `error`."""

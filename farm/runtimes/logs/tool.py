"""What a parser declares and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from farm.boards.board_type import RouteRule
from farm.common.words import Unit
from farm.results.reading import Reading, RunError
from farm.runtimes.logs.text import Log

SIGNAL_WORDS = {
    "Segmentation fault": "SIGSEGV",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
    "Aborted": "SIGABRT",
    "Assertion .* failed": "SIGABRT",
    "Killed": "SIGKILL",
}
NOTHING_MEASURED = RunError(fault="job", message="The tool ended without having measured anything.")


@dataclass
class LoggedRun:
    """One run in a log. What the log does not say is None."""

    tool: str
    runtime: str | None
    reading: Reading
    log: Log
    model: str | None = None
    # The unit that was asked for.
    unit: Unit | None = None
    provider: str | None = None
    threads: int | None = None
    instances: int = 1
    options: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    name: str
    # Lines that only this tool prints.
    recognise: str
    # Lines that come before a run's `body`: after one, they begin the next run.
    opening: str
    body: str
    # A line that comes once per run.
    result: str
    parse: Callable[[Log], list[LoggedRun]]
    # Of several tools that recognise a run, the one with the lowest number reads it.
    precedence: int = 0
    # The flag that asks it for a unit, given the board type's routes to that unit. None: it has none.
    flag_for: Callable[[Unit, Sequence[RouteRule]], str | None] = lambda _unit, _routes: None


def failure(log: Log, fatal: str, measured: bool) -> RunError | None:
    """A run fails by a fatal line, by a signal, or by ending without a result, whatever its exit status."""
    signal = next(
        ((name, found) for words, name in SIGNAL_WORDS.items() if (found := log.first(rf"(?:^|\d |: ){words}\b"))), None
    )
    cause = log.first(fatal) or (signal and signal[1])
    if cause:
        return RunError(fault="job", signal=signal and signal[0], message=cause.string.strip()[:500])
    return None if measured else NOTHING_MEASURED.model_copy()


def file_name(path: str | None) -> str | None:
    return path and path.rpartition("/")[2]

"""An instrument watches a board from outside, on the worker, and adds series to the record of each launch."""

import time
from abc import ABC, abstractmethod

from farm.boards.series import Series


class BoardClock:
    """The board's uptime as the worker reckons it, which goes on when the board has stopped."""

    def __init__(self, uptime_now: float) -> None:
        self._ahead = uptime_now - time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() + self._ahead, 2)


class Instrument(ABC):
    """It is open across launches that follow each other. Its failure is never the run's, so no method raises."""

    # Why it cannot be read at present, as a sentence.
    problem: str | None = None

    @abstractmethod
    def open(self, clock: BoardClock) -> None: ...

    @abstractmethod
    def take(self, went_wrong: bool) -> dict[str, Series]:
        """What it has seen since it was last asked. `went_wrong`: the launch failed, so it may wait for more."""

    @abstractmethod
    def close(self) -> None: ...

"""Gives changes that arrive together one transaction. SQLite has one writer, and each commit waits for the disk."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import NamedTuple

from sqlalchemy.orm import Session

Change = Callable[[Session], None]
# After this long a transaction takes no further change, so that large ones do not add up and keep other writers out.
JOINING_SECONDS = 0.05


class _Waiting(NamedTuple):
    change: Change
    committed: Future[None]


class SharedCommits:
    def __init__(self, write: Callable[[], AbstractContextManager[Session]]) -> None:
        self._write = write
        self._waiting: deque[_Waiting] = deque()
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="shared-commits")

    def commit(self, change: Change) -> None:
        """Returns once the change is committed, or raises what it raised. A lone change waits for no other."""
        waiting = _Waiting(change, Future())
        self._waiting.append(waiting)
        self._writer.submit(self._commit_those_waiting)
        waiting.committed.result()

    def _commit_those_waiting(self) -> None:
        if self._waiting:
            self._commit(self._waiting)

    def _commit(self, line: deque[_Waiting]) -> None:
        taken = [line.popleft()]
        try:
            with self._write() as session:
                closes_at = time.monotonic() + JOINING_SECONDS
                taken[0].change(session)
                while line and time.monotonic() < closes_at:
                    taken.append(line.popleft())
                    taken[-1].change(session)
        except Exception as error:
            if len(taken) == 1:
                taken[0].committed.set_exception(error)
                return
            # All were rolled back. Each is made again alone, so that only the faulty one fails.
            for waiting in taken:
                self._commit(deque([waiting]))
            return
        for waiting in taken:
            waiting.committed.set_result(None)

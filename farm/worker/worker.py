"""Looks for work when rung and at intervals, and gives each claimed batch a thread."""

import contextlib
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Collection

from sqlalchemy.exc import SQLAlchemyError

from farm.boards.enrolment import Contact, Survey
from farm.controller import Controller
from farm.errors import FarmError
from farm.store.errands import Answer, answer_errand, take_errands
from farm.store.queue import Lease, Queue
from farm.worker.batch import BatchRunner
from farm.worker.board_cache import BoardCache
from farm.worker.connections import Connections, connect
from farm.worker.sources import Sources
from farm.worker.survey import survey_board, take_inventory

log = logging.getLogger(__name__)
SWEEP_SECONDS = 2
WATCH_SECONDS = 0.5
SHUTDOWN_SECONDS = 10


class Worker:
    def __init__(self, controller: Controller, sites: Collection[str]) -> None:
        self._controller, self._sites = controller, sites
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._queue = Queue(controller.database, controller.settings.lease_seconds)
        self._connections = Connections(controller.settings)
        self._running: dict[Lease, BatchRunner] = {}
        self._wake, self._stopping, self._stopped = threading.Event(), threading.Event(), threading.Event()
        self._dispatcher = threading.Thread(target=self._dispatch, name="dispatch", daemon=True)

    def start(self) -> None:
        self._controller.doorbell.listen(self._sites, self._wake.set)
        self._dispatcher.start()
        threading.Thread(target=self._watch, name="watch", daemon=True).start()

    def stop(self) -> None:
        """Kills the running repeats and queues their batches again. Finished repeats are kept."""
        self._stopping.set()
        self._wake.set()
        self._dispatcher.join(SHUTDOWN_SECONDS)
        for runner in list(self._running.values()):
            runner.interrupt()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.05)
        self._stopped.set()
        self._connections.close()

    def _dispatch(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            _survive(self._look_for_work)
            self._wake.wait(SWEEP_SECONDS)

    def _look_for_work(self) -> None:
        self._queue.sweep()
        for errand_id, contact in take_errands(self._controller.database, self._sites).items():
            threading.Thread(target=self._run_errand, args=(errand_id, contact), daemon=True).start()
        while len(self._running) < self._controller.settings.max_batches and not self._stopping.is_set():
            if (lease := self._queue.claim(self._name, self._sites)) is None:
                return
            self._running[lease] = BatchRunner(self._controller, self._queue, self._connections, lease)
            threading.Thread(target=self._run_batch, args=(lease,), name=f"batch-{lease.batch_id}", daemon=True).start()

    def _run_batch(self, lease: Lease) -> None:
        try:
            self._running[lease].run()
        finally:
            del self._running[lease]
            self._wake.set()

    def _watch(self) -> None:
        """Renews leases, and passes cancellations on to the boards."""
        renewed = time.monotonic()
        while not self._stopped.wait(WATCH_SECONDS):
            if not (running := self._running.copy()):
                renewed = time.monotonic()
                continue
            with contextlib.suppress(SQLAlchemyError):
                if time.monotonic() - renewed > self._controller.settings.lease_seconds / 4:
                    self._queue.renew(running)
                    renewed = time.monotonic()
                for lease in self._queue.interrupted(running):
                    running[lease].interrupt()

    def _run_errand(self, errand_id: int, contact: Contact) -> None:
        try:
            answer = Answer(survey=self._full_survey(contact))
        except FarmError as error:
            answer = Answer(error=str(error))
        except Exception as error:
            log.exception("Probing %s failed.", contact.enrolment.name)
            answer = Answer(error=f"Inferfarm failed ({type(error).__name__}). See the worker's log.")
        with self._controller.database.write() as session:
            answer_errand(session, errand_id, answer)

    def _full_survey(self, contact: Contact) -> Survey:
        settings = self._controller.settings
        connection = connect(contact, settings)
        with contextlib.closing(connection.transport):
            survey = survey_board(connection, self._controller.catalogue)
            sources = Sources(self._controller.blobs, settings)
            cache = BoardCache(connection.transport, survey.folder, settings.board_cache_size, sources)
            survey.inventory = take_inventory(connection, cache, self._controller.catalogue.get(survey.type))
        return survey


def _survive(step: Callable[[], None]) -> None:
    try:
        step()
    except SQLAlchemyError as error:
        log.error("The database failed; trying again shortly: %s", getattr(error, "orig", error))
    except Exception:
        log.exception("Looking for work failed; trying again shortly.")

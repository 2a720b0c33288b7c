"""A worker's time on one board, under one lease: probe it, stage files, run processes, leave it clean."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from farm.boards.conditions import Conditions, parse_conditions
from farm.controller import Controller
from farm.errors import LabError
from farm.formatting import size
from farm.models.bundle import Bundle
from farm.runtimes.harness import Launch, RepeatOutput
from farm.store.boards import board_of, contact_of, record_survey
from farm.store.queue import Held, Lease, Queue
from farm.store.tables import BoardRow
from farm.worker.board_cache import BoardCache
from farm.worker.connections import Connections
from farm.worker.remote_agent import BoardTaken, Interrupted, RemoteAgent
from farm.worker.sections import as_text
from farm.worker.sources import Sources, agent_bundle
from farm.worker.survey import survey_board, take_inventory

TAKEN_POLL_SECONDS = 0.5
CONDITION_FILES = ("sensors", "before", "after", "cpu-time", "kernel")


@dataclass(frozen=True)
class Executed:
    output: RepeatOutput
    conditions: Conditions


class Visit:
    def __init__(
        self, controller: Controller, queue: Queue, connections: Connections, lease: Lease, stop: threading.Event
    ) -> None:
        self.controller, self.queue, self.lease, self._stop = controller, queue, lease, stop
        with controller.database.read() as session:
            row = session.get_one(BoardRow, lease.board_id)
        connection = connections.get(contact_of(row))
        self.transport = connection.transport
        survey = survey_board(connection, controller.catalogue)
        self.sources = Sources(controller.blobs, controller.settings)
        self.cache = BoardCache(self.transport, survey.folder, controller.settings.board_cache_size, self.sources)
        if survey.bsp.fingerprint != row.bsp.fingerprint:
            survey.inventory = take_inventory(connection, self.cache, controller.catalogue.get(survey.type))
        agent_folder = f"{self.cache.path(agent_bundle())}/agent"
        self.agent = RemoteAgent(self.transport, agent_folder, survey.folder, row.owner, survey.boot_id, stop)
        self.phase = "stage"
        with self.holding() as held:
            record_survey(held.session, held.board, survey)
            self.board, self.priority = board_of(held.board, controller.catalogue), held.batch.priority
            held.log(f"Started on BSP {self.board.bsp}.")

    def holding(self) -> contextlib.AbstractContextManager[Held]:
        return self.queue.holding(self.lease)

    def log(self, message: str) -> None:
        with self.holding() as held:
            held.log(message)

    def stage(self, bundles: Mapping[str, Bundle]) -> None:
        """`bundles` are keyed by what to call them in the job's log."""
        named = {"the agent": agent_bundle(), **bundles}
        names = {bundle.sha256: name for name, bundle in named.items()}

        def announce(bundle: Bundle) -> None:
            self._check_stop()
            self.log(f"Pushing {names[bundle.sha256]} ({size(bundle.size)}).")

        self.cache.stage(named.values(), announce)

    @contextlib.contextmanager
    def working(self, launches: Mapping[str, Launch]) -> Iterator[None]:
        self.agent.begin(launches)
        self.phase = "repeat"
        try:
            yield
        finally:
            with contextlib.suppress(LabError):
                self.agent.end()

    def execute(self, name: str, launch: Launch, timeout: float, cooling: float = 0) -> Executed:
        output = self._when_the_board_is_free(name, launch, timeout, cooling)
        files = as_text({file: output.files.pop(file, b"") for file in CONDITION_FILES})
        return Executed(output, parse_conditions(files, self.board.type.witnesses))

    def _when_the_board_is_free(self, name: str, launch: Launch, timeout: float, cooling: float) -> RepeatOutput:
        told = False
        while True:
            self._check_stop()
            try:
                return self.agent.repeat(name, launch, timeout, cooling)
            except BoardTaken:
                if not told:
                    self.log("Waiting: another enrolment of this machine is running a benchmark on it.")
                told = True
                self._stop.wait(TAKEN_POLL_SECONDS)

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise Interrupted

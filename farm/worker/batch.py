"""Runs one claimed batch: probe, stage, interleaved rounds, results."""

import contextlib
import logging
import random
import threading
from dataclasses import dataclass

from sqlalchemy.exc import OperationalError

from farm.boards.board import Board
from farm.boards.board_type import Route
from farm.boards.enrolment import Survey
from farm.controller import Controller
from farm.errors import BoardLost, CannotRun, FarmError, LabError
from farm.formatting import size
from farm.jobs.run_spec import RunSpec
from farm.models.bundle import Bundle
from farm.runtimes import find_route, harness_for
from farm.runtimes.harness import Launch, Places, RepeatOutput
from farm.runtimes.reading import RunError
from farm.store import progress
from farm.store.batches import end_run, fail_batch, open_runs
from farm.store.boards import board_of, contact_of, record_survey
from farm.store.queue import Held, Lease, LeaseLost, Queue
from farm.store.tables import BoardRow, RunRow
from farm.worker.board_cache import BoardCache
from farm.worker.connections import Connections
from farm.worker.remote_agent import BoardTaken, Interrupted, RemoteAgent
from farm.worker.results import conclude_failure, conclude_runs
from farm.worker.sources import Sources, agent_bundle
from farm.worker.survey import survey_board, take_inventory

log = logging.getLogger(__name__)
LOSSES_TO_BLAME_THE_RUN = 2
TAKEN_POLL_SECONDS = 0.5


@dataclass
class ActiveRun:
    id: int
    spec: RunSpec
    route: Route
    launch: Launch
    repeats_done: int
    failed: bool = False

    @property
    def wants_more(self) -> bool:
        return not self.failed and self.repeats_done < self.spec.measure.repeats


class BatchRunner:
    def __init__(self, controller: Controller, queue: Queue, connections: Connections, lease: Lease) -> None:
        self._controller, self._queue, self._connections, self._lease = controller, queue, connections, lease
        self._stop = threading.Event()
        self._agent: RemoteAgent | None = None
        self._phase = "probe"
        self._priority = 0

    def interrupt(self) -> None:
        """From any thread; returns at once. The running repeat is killed on the board."""
        if not self._stop.is_set():
            self._stop.set()
            threading.Thread(target=self._stop_agent, daemon=True).start()

    def _stop_agent(self) -> None:
        with contextlib.suppress(LabError):
            if self._agent:
                self._agent.stop()

    def run(self) -> None:
        try:
            self._run_and_settle()
        except LeaseLost:
            log.warning("Batch %s outlived its lease, and was dropped.", self._lease.batch_id)
        except OperationalError as error:
            log.error("Batch %s resumes when its lease ends: the database failed: %s", self._lease.batch_id, error.orig)

    def _run_and_settle(self) -> None:
        try:
            self._measure()
        except (LeaseLost, OperationalError):
            raise
        except Interrupted as why:
            with self._holding() as held:
                held.give_back(str(why) or "Stopped.")
        except LabError as error:
            with self._holding() as held:
                progress.lab_failed(held, error, self._phase, self._controller.settings.retry_seconds)
        except Exception as error:
            log.exception("Batch %s failed.", self._lease.batch_id)
            known = isinstance(error, FarmError)
            message = str(error) if known else f"Inferfarm failed ({type(error).__name__}). See the worker's log."
            with self._holding() as held:
                held.free_board()
                fail_batch(held.session, held.batch, RunError(fault="farm", phase=self._phase, message=message))

    def _holding(self) -> contextlib.AbstractContextManager[Held]:
        return self._queue.holding(self._lease)

    def _measure(self) -> None:
        controller = self._controller
        with controller.database.read() as session:
            row = session.get_one(BoardRow, self._lease.board_id)
        connection = self._connections.get(contact_of(row))
        survey = survey_board(connection, controller.catalogue)
        sources = Sources(controller.blobs, controller.settings)
        cache = BoardCache(connection.transport, survey.folder, controller.settings.board_cache_size, sources)
        if survey.bsp.fingerprint != row.bsp.fingerprint:
            survey.inventory = take_inventory(connection, cache)
        agent_folder = f"{cache.path(agent_bundle())}/agent"
        agent = RemoteAgent(connection.transport, agent_folder, survey.folder, row.owner, survey.boot_id, self._stop)
        runs = self._start(survey, cache, agent)
        if runs is None:
            return
        self._phase = "stage"
        cache.stage([agent_bundle(), *(bundle for run in runs for bundle in run.spec.bundles)], self._before_push)
        agent.begin({str(run.id): run.launch for run in runs})
        self._agent, self._phase = agent, "repeat"
        try:
            self._rounds(agent, runs)
        finally:
            with contextlib.suppress(LabError):
                agent.end()
        with self._holding() as held:
            conclude_runs(held)
            progress.finish_batch(held)

    def _start(self, survey: Survey, cache: BoardCache, agent: RemoteAgent) -> list[ActiveRun] | None:
        with self._holding() as held:
            record_survey(held.session, held.board, survey)
            if not progress.bind_to_bsp(held):
                return None
            self._priority = held.batch.priority
            held.log(f"Started on BSP {held.board.bsp.label}.")
            board = board_of(held.board, self._controller.catalogue)
            runs = []
            for row in open_runs(held.session, held.batch):
                try:
                    runs.append(run := _activate(row, board, cache, agent))
                    progress.start_run(row, run.route, run.launch)
                except CannotRun as reason:
                    end_run(row, "skipped", reason=str(reason))
            return runs

    def _before_push(self, bundle: Bundle) -> None:
        self._check_stop()
        with self._holding() as held:
            held.log(
                f"Pushing {'the agent' if bundle == agent_bundle() else bundle.sha256[:12]} ({size(bundle.size)})."
            )

    def _rounds(self, agent: RemoteAgent, runs: list[ActiveRun]) -> None:
        """Round 1 of every run, then round 2, each in a new order: drift then hits all runs alike."""
        while going := [run for run in runs if run.wants_more]:
            behind = min(run.repeats_done for run in going)
            this_round = [run for run in going if run.repeats_done == behind]
            for run in random.sample(this_round, len(this_round)):
                self._repeat(agent, run)
            if any(run.wants_more for run in runs) and self._queue.outranked(self._lease, self._priority):
                raise Interrupted("Yielded the board to a job of higher priority.")

    def _repeat(self, agent: RemoteAgent, run: ActiveRun) -> None:
        try:
            output = self._wait_for_turn_and_run(agent, run)
        except BoardLost as error:
            self._count_loss(run, error)
            raise
        reading = harness_for(run.spec.backend).read(run.spec, output)
        with self._holding() as held:
            row = progress.add_repeat(held, run.id, output, reading)
            if reading.error:
                conclude_failure(held, row, reading.error)
        run.repeats_done, run.failed = row.repeats_done, reading.error is not None

    def _wait_for_turn_and_run(self, agent: RemoteAgent, run: ActiveRun) -> RepeatOutput:
        told = False
        while True:
            self._check_stop()
            try:
                return agent.repeat(str(run.id), run.launch, run.spec.measure.timeout)
            except BoardTaken:
                if not told:
                    with self._holding() as held:
                        held.log("Waiting: another enrolment of this machine is running a benchmark on it.")
                told = True
                self._stop.wait(TAKEN_POLL_SECONDS)

    def _count_loss(self, run: ActiveRun, error: BoardLost) -> None:
        with self._holding() as held:
            row = held.session.get_one(RunRow, run.id)
            row.board_losses += 1
            if row.board_losses >= LOSSES_TO_BLAME_THE_RUN:
                message = f"The board went down twice during this run, which may be what takes it down. {error}"
                conclude_failure(held, row, RunError(fault="job", phase="board", message=message))
                held.batch.failed_attempts = 0

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise Interrupted


def _activate(row: RunRow, board: Board, cache: BoardCache, agent: RemoteAgent) -> ActiveRun:
    spec = RunSpec.model_validate(row.spec)
    route = find_route(spec, board)
    places = Places(
        agent=agent.agent_folder,
        run=agent.run_folder(str(row.id)),
        graph=cache.path(spec.model.graph),
        inputs=cache.path(spec.model.inputs) if spec.model.inputs else None,
    )
    launch = harness_for(spec.backend).launch(spec, route, board, places)
    return ActiveRun(row.id, spec, route, launch, row.repeats_done)

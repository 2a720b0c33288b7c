"""The farm's processes: the web server, the worker, and both in one."""

import contextlib
import functools
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from farm.actions.controller import Controller, open_controller
from farm.actions.scheduling import run_schedules
from farm.common.home import read_server_file, write_server_file
from farm.common.settings import Settings, own_home
from farm.service.web_server import address_of, listen, serving
from farm.store.queue import Queue
from farm.store.retention import prune_blobs, prune_logs
from farm.store.tokens import TokenRequest, create_token, find_token
from farm.tasks.background import keep_doing
from farm.worker.worker import SWEEP_SECONDS, Worker

RETENTION_SECONDS = 86400


@dataclass(frozen=True)
class RunningFarm:
    url: str
    token: str


@contextlib.contextmanager
def server_alone(settings: Settings, host: str, port: int) -> Iterator[str]:
    """Yields its address."""
    controller = open_controller(settings)
    with listen(host, port) as listener, _upkeep(controller, schedules=True) as ending, serving(controller, listener):
        # So that a job times out even when no worker is alive.
        keep_doing("sweep", Queue(controller.database, settings.lease_seconds).sweep, SWEEP_SECONDS, ending)
        yield address_of(listener)


@contextlib.contextmanager
def worker_alone(settings: Settings, sites: Collection[str]) -> Iterator[None]:
    controller = open_controller(settings)
    with _working(controller, sites), _upkeep(controller, schedules=False):
        yield


@contextlib.contextmanager
def whole_farm(settings: Settings, host: str, port: int, sites: Collection[str]) -> Iterator[RunningFarm]:
    with own_home(settings), listen(host, port) as listener:
        controller = open_controller(settings)
        farm = RunningFarm(address_of(listener), _own_token(controller))
        # Written first: whoever sees /healthz answer may use it at once.
        write_server_file(settings.home, farm.url, farm.token)
        with _working(controller, sites), _upkeep(controller, schedules=True), serving(controller, listener):
            yield farm


@contextlib.contextmanager
def _working(controller: Controller, sites: Collection[str]) -> Iterator[None]:
    worker = Worker(controller, sites)
    worker.start()
    try:
        yield
    finally:
        worker.stop()


@contextlib.contextmanager
def _upkeep(controller: Controller, schedules: bool) -> Iterator[threading.Event]:
    """Schedules need the uploads, which only servers are sure to have. Yields the event that ends it."""
    ending, database, settings = threading.Event(), controller.database, controller.settings
    if schedules:
        keep_doing("schedules", functools.partial(run_schedules, controller), SWEEP_SECONDS, ending)
    if settings.keep_logs:
        keep_doing("logs", functools.partial(prune_logs, database, settings.keep_logs), RETENTION_SECONDS, ending)
    if settings.keep_blobs:
        prune = functools.partial(prune_blobs, database, controller.blobs, settings.keep_blobs)
        keep_doing("blobs", prune, RETENTION_SECONDS, ending)
    try:
        yield ending
    finally:
        ending.set()
        controller.doorbell.close()


def _own_token(controller: Controller) -> str:
    """The earlier one while it is valid, so that browsers stay logged in across restarts."""
    earlier = read_server_file(controller.settings.home).get("token", "")
    with controller.database.write() as session:
        if find_token(session, earlier):
            return earlier
        return create_token(session, TokenRequest(name="local", scope="admin")).token

"""The farm's processes: the web server, the worker, and both in one."""

import contextlib
import logging
import socket
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from filelock import FileLock, Timeout
from sqlalchemy.exc import SQLAlchemyError
from waitress.server import create_server

from farm.app import create_app
from farm.controller import Controller, open_controller
from farm.errors import Conflict, FarmError
from farm.home import read_server_file, write_server_file
from farm.limits import UPLOAD_BYTES
from farm.settings import Settings
from farm.store.queue import Queue
from farm.store.tokens import create_token, find_token
from farm.worker.worker import SWEEP_SECONDS, Worker

WEB_THREADS = 16
# Waitress warns whenever a request waits for a thread.
logging.getLogger("waitress.queue").setLevel(logging.ERROR)


@dataclass(frozen=True)
class RunningFarm:
    url: str
    token: str


@contextlib.contextmanager
def web_server(controller: Controller, host: str, port: int) -> Iterator[str]:
    """Serves in the background, and yields the address."""
    with _listen(host, port) as listener:
        yield _serve(controller, listener)


@contextlib.contextmanager
def running_worker(controller: Controller, sites: Collection[str]) -> Iterator[None]:
    worker = Worker(controller, sites)
    worker.start()
    try:
        yield
    finally:
        worker.stop()
        controller.doorbell.close()


def keep_sweeping(controller: Controller, until: threading.Event) -> None:
    """So that a job times out even when no worker is alive."""
    queue = Queue(controller.database, controller.settings.lease_seconds)
    while not until.wait(SWEEP_SECONDS):
        with contextlib.suppress(SQLAlchemyError):
            queue.sweep()


@contextlib.contextmanager
def whole_farm(settings: Settings, host: str, port: int, sites: Collection[str]) -> Iterator[RunningFarm]:
    try:
        lock = FileLock(settings.home / "lock").acquire(blocking=False)
    except Timeout:
        url = read_server_file(settings.home).get("url", "an unknown address")
        raise Conflict(f"A farm is already running on {settings.home}, at {url}. Stop it, or set FARM_HOME.") from None
    with lock, _listen(host, port) as listener:
        controller = open_controller(settings)
        farm = RunningFarm(_address(listener), _own_token(controller))
        # Written first: whoever sees /healthz answer may use it at once.
        write_server_file(settings.home, farm.url, farm.token)
        with running_worker(controller, sites):
            _serve(controller, listener)
            yield farm


def _own_token(controller: Controller) -> str:
    """The earlier one while it is valid, so that browsers stay logged in across restarts."""
    earlier = read_server_file(controller.settings.home).get("token", "")
    with controller.database.write() as session:
        return earlier if find_token(session, earlier) else create_token(session, "local", "admin").token


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FarmError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _serve(controller: Controller, listener: socket.socket) -> str:
    server = create_server(
        create_app(controller),
        sockets=[listener.dup()],
        threads=WEB_THREADS,
        max_request_body_size=UPLOAD_BYTES,
        connection_limit=500,
        # select() cannot watch descriptors above 1023, which a worker with many boards reaches.
        asyncore_use_poll=True,
        ident="Inferfarm",
    )
    threading.Thread(target=server.run, name="web", daemon=True).start()
    return _address(listener)

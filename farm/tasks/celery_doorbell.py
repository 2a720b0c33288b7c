"""Celery, as a doorbell. Its one task says "look for work", and is safe to lose or to repeat."""

import contextlib
import hashlib
import logging
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

from celery import Celery

from farm.tasks.doorbell import Doorbell

log = logging.getLogger(__name__)
TASK = "farm.look_for_work"
BROKER_TIMEOUT = 3
RESTART_SECONDS = 2


class CeleryDoorbell(Doorbell):
    def __init__(self, broker_url: str) -> None:
        super().__init__()
        self._app = Celery("farm", broker=broker_url, set_as_current=False)
        timeouts = {"socket_timeout": BROKER_TIMEOUT, "socket_connect_timeout": BROKER_TIMEOUT}
        self._app.conf.update(
            broker_transport_options=timeouts,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_cancel_long_running_tasks_on_connection_loss=True,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
        )
        self._publisher = ThreadPoolExecutor(1, "doorbell")
        self._unsent: set[str] = set()
        self._closed = threading.Event()

    def ring(self, sites: Collection[str]) -> None:
        """Returns at once: a broker that is down or frozen must not hold up a request."""
        for site in set(sites) - self._unsent:
            self._unsent.add(site)
            # A worker that is shutting down still rings for the batches that it gives back.
            with contextlib.suppress(RuntimeError):
                self._publisher.submit(self._publish, site)

    def _publish(self, site: str) -> None:
        self._unsent.discard(site)
        try:
            self._app.send_task(TASK, queue=_queue(site), ignore_result=True)
        except Exception as error:
            log.warning("Could not ring the workers (%s). They will find the work by themselves.", error)

    def listen(self, sites: Collection[str], on_ring: Callable[[], None]) -> None:
        def look_for_work() -> None:
            on_ring()

        self._app.task(name=TASK, shared=False)(look_for_work)
        # The pool's threads look a task up in the default app.
        self._app.set_default()
        queues = [_queue(site) for site in sites]
        threading.Thread(target=self._consume, args=(queues,), name="celery", daemon=True).start()

    def _consume(self, queues: list[str]) -> None:
        # Celery 5.7 gives up if Redis dies while a message is unacknowledged, hence the loop.
        while not self._closed.is_set():
            try:
                consumer = self._app.WorkController(
                    pool_cls="threads",
                    concurrency=4,
                    queues=queues,
                    without_gossip=True,
                    without_mingle=True,
                    without_heartbeat=True,
                    # The event loop belongs to the main thread, which is not Celery's here.
                    use_eventloop=False,
                )
                consumer.start()
            except Exception:
                log.exception("Celery stopped. Starting it again.")
            self._closed.wait(RESTART_SECONDS)

    def close(self) -> None:
        self._closed.set()
        self._publisher.shutdown(wait=False, cancel_futures=True)


def _queue(site: str) -> str:
    return f"farm.{hashlib.sha256(site.encode()).hexdigest()[:16]}"

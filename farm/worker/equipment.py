from dataclasses import dataclass

from farm.controller import Controller
from farm.store.checks import Checks
from farm.store.queue import Queue
from farm.worker.connections import Connections
from farm.worker.hooks import Hooks, load_hooks


@dataclass(frozen=True)
class Equipment:
    """What all of a worker's threads share."""

    controller: Controller
    queue: Queue
    checks: Checks
    connections: Connections
    hooks: Hooks


def equip(controller: Controller) -> Equipment:
    settings, database = controller.settings, controller.database
    checks = Checks(database, settings.lease_seconds, settings.check_seconds)
    queue = Queue(database, settings.lease_seconds)
    return Equipment(controller, queue, checks, Connections(settings), load_hooks(settings))

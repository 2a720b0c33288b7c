"""Probes a board because a user asked: to enrol it, to read it again, or to accept its new key."""

import contextlib
import logging

from farm.boards.enrolment import Contact, Probe
from farm.errors import FarmError
from farm.store.probe_requests import Answer, answer_probe_request
from farm.worker.board_cache import BoardCache
from farm.worker.connections import connect
from farm.worker.context import WorkerContext
from farm.worker.probing import probe_board, take_inventory
from farm.worker.sources import Sources

log = logging.getLogger(__name__)


def serve_probe_request(context: WorkerContext, request_id: int, contact: Contact) -> None:
    try:
        answer = Answer(probe=_full_probe(context, contact))
    except FarmError as error:
        answer = Answer(error=str(error))
    except Exception as error:
        log.exception("Probing %s failed.", contact.enrolment.name)
        answer = Answer(error=f"Inferfarm failed ({type(error).__name__}). See the worker's log.")
    with context.controller.database.write() as session:
        answer_probe_request(session, request_id, answer)


def _full_probe(context: WorkerContext, contact: Contact) -> Probe:
    controller = context.controller
    connection = connect(contact, controller.settings)
    with contextlib.closing(connection.transport):
        probe = probe_board(connection, controller.catalogue)
        sources = Sources(controller.blobs, controller.settings)
        cache = BoardCache(connection.transport, probe.folder, controller.settings.board_cache_size, sources)
        probe.inventory = take_inventory(connection, cache, controller.catalogue.get(probe.type))
    probe.flashable = context.hooks.flashable(contact.enrolment.name)
    return probe

"""Probes a board because a user asked: to enrol it, to examine it, or to accept its new key."""

import contextlib
import logging

from farm.boards.enrolment import Contact, Survey
from farm.errors import FarmError
from farm.store.errands import Answer, answer_errand
from farm.worker.board_cache import BoardCache
from farm.worker.connections import connect
from farm.worker.equipment import Equipment
from farm.worker.sources import Sources
from farm.worker.survey import survey_board, take_inventory

log = logging.getLogger(__name__)


def run_errand(equipment: Equipment, errand_id: int, contact: Contact) -> None:
    try:
        answer = Answer(survey=_full_survey(equipment, contact))
    except FarmError as error:
        answer = Answer(error=str(error))
    except Exception as error:
        log.exception("Probing %s failed.", contact.enrolment.name)
        answer = Answer(error=f"Inferfarm failed ({type(error).__name__}). See the worker's log.")
    with equipment.controller.database.write() as session:
        answer_errand(session, errand_id, answer)


def _full_survey(equipment: Equipment, contact: Contact) -> Survey:
    controller = equipment.controller
    connection = connect(contact, controller.settings)
    with contextlib.closing(connection.transport):
        survey = survey_board(connection, controller.catalogue)
        sources = Sources(controller.blobs, controller.settings)
        cache = BoardCache(connection.transport, survey.folder, controller.settings.board_cache_size, sources)
        survey.inventory = take_inventory(connection, cache, controller.catalogue.get(survey.type))
    survey.flashable = equipment.hooks.flashable(contact.enrolment.name)
    return survey

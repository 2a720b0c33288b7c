"""Adding and re-examining boards. The server cannot reach a board itself, so it asks a worker and waits."""

import time

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from farm.boards.conditions import parse_sensors
from farm.boards.enrolment import Contact, Enrolment, Survey
from farm.controller import Controller
from farm.diagnosis import diagnose
from farm.documents import BoardDocument, Examination, Token
from farm.errors import Conflict, LabError
from farm.store import boards, errands
from farm.store.audit import audit
from farm.store.health import record_health
from farm.store.tables import BoardRow
from farm.transports.address import parse_address

ANSWER_SECONDS = 300


def enrol(controller: Controller, enrolment: Enrolment, by: Token) -> BoardDocument:
    """Nothing is stored unless the board answers."""
    parse_address(enrolment.url)
    with controller.database.read() as session:
        boards.refuse_taken_name(session, enrolment.name)
    survey = _ask_worker(controller, Contact(enrolment=enrolment))
    try:
        with controller.database.write() as session:
            audit(session, by, "board.add", f"{enrolment.name} ({enrolment.url})")
            return boards.board_document(session, boards.add_board(session, enrolment, survey))
    except IntegrityError:
        raise Conflict(f"A board called {enrolment.name!r} was added just now. Choose another name.") from None


def update(controller: Controller, enrolment: Enrolment, by: Token) -> BoardDocument:
    """A new way to reach it is tried first. At a new URL, the host key is pinned anew."""
    parse_address(enrolment.url)
    with controller.database.read() as session:
        row = boards.get_board(session, enrolment.name)
    before, survey = boards.contact_of(row), None
    if before.enrolment != enrolment.model_copy(update={"labels": {}}):
        keys = before.host_keys if enrolment.url.strip() == row.url else {}
        survey = _examine(controller, row, Contact(enrolment=enrolment, host_keys=keys))
    with controller.database.write() as session:
        row = boards.get_board(session, enrolment.name, lock=True)
        boards.describe_board(row, enrolment)
        if survey:
            _record(session, row, survey)
        audit(session, by, "board.update", f"{enrolment.name} ({enrolment.url})")
        return boards.board_document(session, row)


def probe_again(controller: Controller, name: str, accepted_by: Token | None = None) -> Examination:
    """With `accepted_by`, whatever host key it shows is pinned."""
    with controller.database.read() as session:
        row = boards.get_board(session, name)
    contact = boards.contact_of(row)
    if accepted_by:
        contact.host_keys = {}
    survey = _examine(controller, row, contact)
    with controller.database.write() as session:
        row = boards.get_board(session, name, lock=True)
        _record(session, row, survey)
        if accepted_by:
            audit(session, accepted_by, "board.reaccept", name)
        return Examination(
            **dict(boards.board_document(session, row)),
            sensors=parse_sensors(survey.probe.get("sensors", "")),
            clock_skew_s=survey.clock_skew_s,
            problems=list(diagnose(boards.board_of(row, controller.catalogue), survey)),
            probe=survey.probe,
        )


def _examine(controller: Controller, row: BoardRow, contact: Contact) -> Survey:
    if row.running_batch_id:
        raise Conflict(f"{row.name} is running a benchmark, which a probe would disturb. Try again when it is free.")
    try:
        return _ask_worker(controller, contact)
    except LabError as error:
        raise LabError(str(error).replace("reaccept NAME", f"reaccept {row.name}")) from None


def _record(session: Session, row: BoardRow, survey: Survey) -> None:
    boards.record_survey(session, row, survey)
    record_health(session, row)
    # A check that is under way knows less than this does.
    row.checker = None


def _ask_worker(controller: Controller, contact: Contact) -> Survey:
    site = contact.enrolment.site
    with controller.database.write() as session:
        errand_id = errands.request_errand(session, contact)
    controller.doorbell.ring([site])
    started = time.monotonic()
    try:
        while True:
            with controller.database.read() as session:
                taken, answer = errands.errand_progress(session, errand_id)
            if answer and answer.survey:
                return answer.survey
            if answer:
                raise LabError(answer.error)
            if not taken and time.monotonic() - started > controller.settings.silence_seconds:
                raise LabError(f"No worker serves the site {site!r}. Start one: `farm worker --site {site}`.")
            if time.monotonic() - started > ANSWER_SECONDS:
                raise LabError(f"The worker did not finish its probe in {ANSWER_SECONDS} s. See the worker's log.")
            time.sleep(0.05)
    finally:
        with controller.database.write() as session:
            errands.drop_errand(session, errand_id)

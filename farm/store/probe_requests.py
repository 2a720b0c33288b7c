"""Requests from the server that a worker look at a board."""

from collections.abc import Collection
from datetime import timedelta

from pydantic import BaseModel
from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from farm.boards.enrolment import Contact, Probe
from farm.store.columns import utcnow
from farm.store.database import Database, locked
from farm.store.tables import ProbeRequestRow

ABANDONED_AFTER = timedelta(hours=1)
QUEUED = select(ProbeRequestRow).where(ProbeRequestRow.state == "queued", ProbeRequestRow.site.in_(bindparam("sites")))


class Answer(BaseModel):
    probe: Probe | None = None
    error: str | None = None


def request_probe(session: Session, contact: Contact) -> int:
    session.execute(delete(ProbeRequestRow).where(ProbeRequestRow.created_at < utcnow() - ABANDONED_AFTER))
    row = ProbeRequestRow(site=contact.enrolment.site, request=contact.model_dump())
    session.add(row)
    session.flush()
    return row.id


def take_probe_requests(database: Database, sites: Collection[str]) -> dict[int, Contact]:
    asked = {"sites": list(sites)}
    with database.read() as session:
        if not session.scalar(QUEUED, asked):
            return {}
    with database.write() as session:
        rows = session.scalars(locked(QUEUED, skip=True), asked).all()
        for row in rows:
            row.state = "running"
        return {row.id: Contact.model_validate(row.request) for row in rows}


def answer_probe_request(session: Session, request_id: int, answer: Answer) -> None:
    if row := session.scalar(locked(select(ProbeRequestRow).where(ProbeRequestRow.id == request_id))):
        row.state, row.answer = "done", answer.model_dump()


def probe_progress(session: Session, request_id: int) -> tuple[bool, Answer | None]:
    """Whether a worker has taken it, and its answer."""
    row = session.get_one(ProbeRequestRow, request_id)
    return row.state != "queued", Answer.model_validate(row.answer) if row.answer else None


def drop_probe_request(session: Session, request_id: int) -> None:
    session.execute(delete(ProbeRequestRow).where(ProbeRequestRow.id == request_id))

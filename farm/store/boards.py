import secrets

from sqlalchemy import select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from farm.boards.board import Board, Inventory
from farm.boards.bsp import Bsp, differences
from farm.boards.catalogue import Catalogue
from farm.boards.enrolment import Contact, Enrolment, Survey
from farm.documents import BoardDocument, BspChange, BspRef
from farm.errors import Conflict, NotFound, suggest
from farm.store.columns import utcnow
from farm.store.database import locked
from farm.store.tables import BatchRow, BoardRow, BspRow, EventRow, WaitingRow
from farm.transports.address import parse_address
from farm.transports.host_keys import BOARD, key_fingerprint

NOT_ENROLLED = "not enrolled"
ENROLLED = select(BoardRow).where(BoardRow.removed_at.is_(None)).order_by(BoardRow.name)


def list_boards(session: Session) -> list[BoardRow]:
    return list(session.scalars(ENROLLED))


def get_board(session: Session, name: str, lock: bool = False) -> BoardRow:
    query = ENROLLED.where(BoardRow.name == name)
    if row := session.scalar(locked(query) if lock else query):
        return row
    raise NotFound(f"There is no board {name!r}. {suggest(name, (row.name for row in list_boards(session)))}")


def refuse_taken_name(session: Session, name: str) -> None:
    if session.scalar(ENROLLED.where(BoardRow.name == name)):
        raise Conflict(
            f"A board called {name!r} exists. Choose another name, or run `farm board remove` first: its history stays."
        )


def add_board(session: Session, enrolment: Enrolment, survey: Survey) -> BoardRow:
    """A removed board that is added again under its name gets its history back."""
    refuse_taken_name(session, enrolment.name)
    row = session.scalar(select(BoardRow).where(BoardRow.name == enrolment.name))
    row = row or BoardRow(name=enrolment.name, owner=secrets.token_hex(6))
    row.url, row.site, row.labels, row.removed_at = enrolment.url.strip(), enrolment.site, enrolment.labels, None
    row.key_file, row.python = enrolment.key, enrolment.python
    record_survey(session, row, survey)
    return row


def remove_board(session: Session, name: str) -> None:
    row = get_board(session, name, lock=True)
    if row.running_batch_id or session.scalar(select(WaitingRow).where(WaitingRow.board_id == row.id).limit(1)):
        raise Conflict(f"{name} has queued or running jobs. Wait for them, or use `farm job cancel`.")
    row.removed_at, row.health, row.health_reason = utcnow(), NOT_ENROLLED, None


def record_survey(session: Session, row: BoardRow, survey: Survey) -> None:
    """A board that answers a probe is healthy."""
    before, bsp = row.bsp, _bsp_row(session, survey.bsp)
    row.bsp, row.type, row.facts, row.host_keys = bsp, survey.type, survey.facts, survey.host_keys
    row.folder, row.free_bytes, row.probed_at = survey.folder, survey.free_bytes, utcnow()
    row.temperature_c, row.units = survey.temperature_c, survey.units
    row.health, row.health_reason, row.rests_until = "healthy", None, None
    if survey.inventory:
        row.inventory = survey.inventory.model_dump()
    session.add(row)
    session.flush()
    if before is not bsp:
        message = f"BSP changed from {before.label} to {bsp.label}." if before else f"Enrolled with BSP {bsp.label}."
        session.add(
            EventRow(
                kind="bsp", board_id=row.id, message=message, bsp_before_id=before and before.id, bsp_after_id=bsp.id
            )
        )


def bsp_changes(session: Session, limit: int, board_id: int | None = None) -> list[BspChange]:
    """Newest first, with enrolments."""
    query = select(EventRow).filter_by(kind="bsp", **({"board_id": board_id} if board_id else {}))
    changes = []
    for event in session.scalars(query.order_by(EventRow.id.desc()).limit(limit)).all():
        before = session.get(BspRow, event.bsp_before_id) if event.bsp_before_id else None
        after = session.get_one(BspRow, event.bsp_after_id)
        changes.append(
            BspChange(
                at=event.at,
                board=event.board.name if event.board else "",
                before=before.label if before else None,
                after=after.label,
                differences=differences(before.facts, after.facts) if before else {},
            )
        )
    return changes


def _bsp_row(session: Session, bsp: Bsp) -> BspRow:
    query = select(BspRow).where(BspRow.fingerprint == bsp.fingerprint)
    if row := session.scalar(query):
        return row
    # Two workers may meet a new BSP at once.
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    values = {"fingerprint": bsp.fingerprint, "label": bsp.label, "facts": bsp.facts}
    session.execute(insert(BspRow).values(values).on_conflict_do_nothing())
    return session.scalars(query).one()


def contact_of(row: BoardRow) -> Contact:
    enrolment = Enrolment(name=row.name, url=row.url, key=row.key_file, python=row.python, site=row.site)
    return Contact(enrolment=enrolment, host_keys=row.host_keys)


def board_of(row: BoardRow, catalogue: Catalogue) -> Board:
    return Board(
        name=row.name,
        type=catalogue.get(row.type),
        bsp=row.bsp.label,
        facts=row.facts,
        inventory=Inventory.model_validate(row.inventory),
        labels=row.labels,
        is_local=parse_address(row.url).scheme == "local",
    )


def bsp_ref(row: BspRow) -> BspRef:
    return BspRef(label=row.label, fingerprint=row.fingerprint)


def board_document(session: Session, row: BoardRow) -> BoardDocument:
    batch = session.get(BatchRow, row.running_batch_id) if row.running_batch_id else None
    plain = ("name", "type", "url", "site", "labels", "health", "health_reason", "folder", "free_bytes", "facts")
    return BoardDocument(
        **{name: getattr(row, name) for name in plain},
        bsp=bsp_ref(row.bsp),
        running_job=batch.job_id if batch else None,
        holder=batch.job.token.name if batch and batch.job.token else None,
        units=row.units,
        temperature_c=row.temperature_c,
        host_key=key_fingerprint(row.host_keys[BOARD]) if row.host_keys else None,
        inventory=Inventory.model_validate(row.inventory),
        probed_at=row.probed_at,
    )

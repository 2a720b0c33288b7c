"""Numbers the different files that have had one name."""

from collections.abc import Iterable

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from farm.store.database import upsert
from farm.store.tables import ModelVersionRow

KNOWN = select(ModelVersionRow.version).filter_by(name=bindparam("name"), sha256=bindparam("sha256"))


def known_version(session: Session, name: str, sha256: str) -> int | None:
    return session.connection().scalar(KNOWN, {"name": name, "sha256": sha256})


def number_versions(session: Session, models: Iterable[tuple[str, str]]) -> dict[tuple[str, str], int]:
    """By name and SHA-256. Names are taken in order, so that two submissions cannot deadlock."""
    in_order = sorted(dict.fromkeys(models), key=lambda model: model[0])
    return {(name, sha256): _version(session, name, sha256) for name, sha256 in in_order}


def _version(session: Session, name: str, sha256: str) -> int:
    # Another submission may take the number first, and then the next one is tried.
    while (version := known_version(session, name, sha256)) is None:
        last = session.scalar(select(func.max(ModelVersionRow.version)).filter_by(name=name)) or 0
        row = {"name": name, "sha256": sha256, "version": last + 1}
        session.connection().execute(upsert(session, ModelVersionRow).on_conflict_do_nothing(), row)
    return version

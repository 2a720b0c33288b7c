"""Tokens and one-time login links. Only their hashes are stored; they are random, so no slow hash is needed."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any, get_args

from sqlalchemy import Row, bindparam, delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from farm.common.schema import AnyCase, Lifetime, Name, Section
from farm.common.token import Token
from farm.common.words import Scope
from farm.errors import Forbidden, NotFound
from farm.results.documents import NewToken
from farm.store.audit import audit
from farm.store.columns import utcnow
from farm.store.database import Database
from farm.store.tables import LoginLinkRow, SecretRow, TokenRow

# Each scope includes those before it.
SCOPES: tuple[Scope, ...] = get_args(Scope)
BY_DIGEST = select(TokenRow).where(TokenRow.digest == bindparam("digest"))
LOGIN_LINK_LIFE = timedelta(hours=1)


class TokenRequest(Section):
    name: Name
    scope: AnyCase[Scope]
    expires_in: Lifetime | None = None


def create_token(session: Session, asked: TokenRequest, by: Token | None = None) -> NewToken:
    secret = "farm_" + secrets.token_urlsafe(32)
    row = TokenRow(name=asked.name, scope=asked.scope, digest=_digest(secret))
    row.expires_at = utcnow() + timedelta(seconds=asked.expires_in) if asked.expires_in else None
    session.add(row)
    session.flush()
    audit(session, by, "token.create", f"{row.id} ({row.name}, {row.scope})")
    return NewToken(**_document(row).model_dump(), token=secret)


def find_token(session: Session, secret: str) -> Token | None:
    return _if_valid(session.connection().execute(BY_DIGEST, {"digest": _digest(secret)}).first())


def token_by_id(session: Session, token_id: int) -> Token | None:
    return _if_valid(session.get(TokenRow, token_id))


def list_tokens(session: Session) -> list[Token]:
    return [_document(row) for row in session.scalars(select(TokenRow).order_by(TokenRow.id))]


def revoke_token(session: Session, token_id: int, by: Token) -> Token:
    row = session.get(TokenRow, token_id)
    if row is None:
        raise NotFound(f"There is no token {token_id}. See `farm token list`.")
    row.revoked_at = row.revoked_at or utcnow()
    audit(session, by, "token.revoke", f"{row.id} ({row.name})")
    return _document(row)


def require_scope(token: Token, scope: Scope, subject: str = "This") -> None:
    if SCOPES.index(token.scope) < SCOPES.index(scope):
        raise Forbidden(
            f"{subject} needs the scope {scope!r}, and the token {token.name!r} has {token.scope!r}. "
            f"Ask an admin for `farm token create NAME --scope {scope}`."
        )


def create_login_link(session: Session, token: Token) -> str:
    secret = secrets.token_urlsafe(24)
    session.execute(delete(LoginLinkRow).where(LoginLinkRow.expires_at < utcnow()))
    session.add(LoginLinkRow(digest=_digest(secret), token_id=token.id, expires_at=utcnow() + LOGIN_LINK_LIFE))
    return secret


def redeem_login_link(session: Session, secret: str) -> Token | None:
    usable = (LoginLinkRow.digest == _digest(secret), LoginLinkRow.expires_at > utcnow())
    token_id = session.scalar(delete(LoginLinkRow).where(*usable).returning(LoginLinkRow.token_id))
    return token_by_id(session, token_id) if token_id else None


def cookie_key(database: Database) -> str:
    try:
        with database.write() as session:
            row = session.get(SecretRow, "cookie") or SecretRow(name="cookie", value=secrets.token_hex(32))
            session.add(row)
    except IntegrityError:
        return cookie_key(database)
    return row.value


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode()).hexdigest()


def _if_valid(row: TokenRow | Row[Any] | None) -> Token | None:
    token = _document(row) if row else None
    return token if token and not (token.revoked or token.expired) else None


def _document(row: TokenRow | Row[Any]) -> Token:
    fields = {name: getattr(row, name) for name in ("id", "name", "scope", "created_at", "expires_at")}
    return Token(
        **fields, revoked=row.revoked_at is not None, expired=bool(row.expires_at and row.expires_at < utcnow())
    )

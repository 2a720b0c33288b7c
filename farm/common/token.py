"""Who is asking. It never holds the secret."""

from datetime import datetime

from farm.common.value import Value
from farm.common.words import Scope


class Token(Value):
    id: int
    name: str
    scope: Scope
    created_at: datetime
    expires_at: datetime | None
    expired: bool
    revoked: bool

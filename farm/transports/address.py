"""A board's URL."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from farm.errors import BadInput

# Strict, since ~/.ssh/config may put these into a ProxyCommand.
HOST_OR_USER = re.compile(r"[\w:][\w.:%-]{0,252}", re.ASCII)
FORMS = "ssh://user@host:port, adb://SERIAL or local://"


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str = ""
    user: str | None = None
    port: int | None = None
    # The agent's folder on the board. None: the first usable one.
    folder: str | None = None


def parse_address(url: str) -> Address:
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError:
        raise BadInput(f"The board's URL has an invalid host or port. Write {FORMS}.") from None
    if parts.password is not None:
        raise BadInput("A password does not belong in the URL. Set FARM_PASSWORD_<BOARD> in the worker's environment.")
    folder = unquote(parts.path).rstrip("/") or None
    if parts.query or parts.fragment or not (folder or "").isprintable():
        raise BadInput(f"{url!r} has a query, a fragment or a control character. Write {FORMS}.")
    if parts.scheme == "local" and not parts.netloc and (folder or "/").startswith("/"):
        return Address("local", folder=folder)
    names = [parts.hostname or "", *([parts.username] if parts.username else [])]
    if parts.scheme == "adb" and HOST_OR_USER.fullmatch(parts.netloc):
        # A serial is case-sensitive, and a TCP device's includes its port.
        return Address("adb", parts.netloc, port=port, folder=folder)
    if parts.scheme == "ssh" and all(HOST_OR_USER.fullmatch(name) for name in names):
        # `hostname` is lower-cased, and an alias in ~/.ssh/config need not be.
        typed = re.search(re.escape(names[0]), parts.netloc.rpartition("@")[2], re.IGNORECASE)
        return Address("ssh", typed[0] if typed else names[0], parts.username or None, port, folder)
    raise BadInput(f"{url!r} is not a board's URL. Write {FORMS}.")

"""NAME=VALUE pairs, as options and query parameters give them."""

from collections.abc import Sequence

from farm.errors import BadInput


def key_values(pairs: Sequence[str] | None, option: str) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for pair in pairs or []:
        key, found, value = pair.partition("=")
        if not (key and found):
            raise BadInput(f"{option} takes NAME=VALUE, not {pair!r}.")
        if parsed.setdefault(key, value) != value:
            raise BadInput(f"{option} gives {key!r} two values. Keep one.")
    return parsed

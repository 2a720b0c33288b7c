"""Several files in one reply, each after a line with a boundary and its name."""

import secrets


def new_boundary() -> str:
    """Random, so that no file's content can pass for the start of another."""
    return secrets.token_hex(12)


def split_sections(reply: bytes, boundary: str) -> dict[str, bytes]:
    parts = (part.partition(b"\n") for part in reply.split(f"\n{boundary} ".encode())[1:])
    return {name.decode(errors="replace"): content for name, _, content in parts}


def as_text(sections: dict[str, bytes]) -> dict[str, str]:
    return {name: content.decode(errors="replace") for name, content in sections.items()}

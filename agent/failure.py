"""Leaves word of how far a repeat got, since a crash in native code says nothing itself."""

from __future__ import annotations

import os
from pathlib import Path


def enter_phase(name: str, pid: int | None = None) -> None:
    """Appended, with the pid: instances run side by side, and each may be in another phase."""
    with Path("phases").open("a", encoding="utf-8") as phases:
        phases.write(f"{pid or os.getpid()} {name}\n")


def describe_failure(error: BaseException) -> dict[str, str]:
    return {"message": f"{type(error).__name__}: {str(error).strip()}"[:4000]}

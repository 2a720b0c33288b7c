"""Leaves word of how far a repeat got, since a crash in native code says nothing itself."""

from __future__ import annotations

from pathlib import Path


def enter_phase(name: str) -> None:
    Path("phase").write_text(name, encoding="utf-8")


def describe_failure(error: BaseException) -> dict[str, str]:
    return {"message": f"{type(error).__name__}: {str(error).strip()}"[:4000]}

"""FARM_HOME, and the address and token that `farm up` leaves there for clients."""

import json
import os
from pathlib import Path


def farm_home() -> Path:
    return Path(os.environ.get("FARM_HOME") or "~/.inferfarm").expanduser().resolve()


def read_server_file(home: Path) -> dict[str, str]:
    path = home / "server.json"
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def write_server_file(home: Path, url: str, token: str) -> None:
    partial = home / "server.json.part"
    partial.touch(mode=0o600)
    partial.write_text(json.dumps({"url": url, "token": token}), encoding="utf-8")
    partial.replace(home / "server.json")

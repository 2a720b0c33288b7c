"""Numbers and settings as people read them, the same in the terminal and on a page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

UNKNOWN = "-"


def figure(value: float | None) -> str:
    """Three significant digits, without exponents."""
    if value is None:
        return UNKNOWN
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def percent(change: float | None) -> str:
    return UNKNOWN if change is None else f"{change:+,.{1 if change < 1 else 0}%}"


def interval(bounds: Sequence[float] | None) -> str:
    return f"{percent(bounds[0])} to {percent(bounds[1])}" if bounds else UNKNOWN


def size(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length and seconds % length == 0:
            return f"{seconds / length:g}{unit}"
    return f"{seconds:g}s"


def moment(time: datetime | str) -> str:
    """In this machine's time zone, which is named."""
    local = (datetime.fromisoformat(time) if isinstance(time, str) else time).astimezone()
    return local.strftime("%Y-%m-%d %H:%M:%S %Z")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def samples_checked(agreement: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> str:
    """How many of how many. Release 1 did not note the second."""
    found = dict(agreement)
    total = found["samples_total"]
    return f"{found['samples']} of {plural(total, 'sample')}" if total else plural(found["samples"], "sample")


def settings_summary(settings: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> str:
    """What tells the runs of one swept backend apart."""
    backend = dict(settings)
    parts = []
    if backend["threads"] is not None:
        parts.append(plural(backend["threads"], "thread") if backend["threads"] else "default threads")
    if backend["instances"] > 1:
        parts.append(f"{backend['instances']} {'callers' if backend['concurrency'] == 'threads' else 'processes'}")
    if backend["batch_size"] not in (None, 1):
        parts.append(f"batch {backend['batch_size']}")
    return ", ".join(parts)

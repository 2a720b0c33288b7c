"""One module per runtime, each with `inventory()` and `open_session(spec)`."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any, Callable, Dict, Protocol

Spec = Dict[str, Any]
Sample = Dict[str, Any]


class Session(Protocol):
    def prepare(self, sample: Sample) -> Callable[[], Any]:
        """Hands over the inputs, and returns the call that is timed."""

    def describe(self) -> dict[str, Any]:
        """The runtime's version and the providers that the session really holds."""


def runtime_module(runtime: str) -> ModuleType:
    return importlib.import_module(f"agent.sessions.{runtime}_session")

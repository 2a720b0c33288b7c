"""The farm pushes this one file to the board, so it imports only what the board has. It keeps to Python 3.8."""

from __future__ import annotations

import functools
import time
from pathlib import Path
from typing import Any, Callable

import numpy as np

PROVIDER = "numpy"


def inventory() -> dict[str, Any]:
    return {"version": np.__version__, "providers": [PROVIDER]}


class DenseSession:
    def __init__(self, spec: dict[str, Any]) -> None:
        with Path(spec["model"]).open("rb") as file:
            widths = [int(word) for word in file.readline().split()[1:]]
            shapes = zip(widths, widths[1:])
            self._layers = [np.fromfile(file, "<f4", rows * columns).reshape(rows, columns) for rows, columns in shapes]
        self._layer_ms = [0.0] * len(self._layers)

    def prepare(self, sample: dict[str, Any]) -> Callable[[], Any]:
        return functools.partial(self._infer, sample["x"])

    def _infer(self, values: Any) -> Any:
        for index, weights in enumerate(self._layers):
            started = time.perf_counter()
            # Every layer but the first begins with a ReLU.
            values = (np.maximum(values, 0) if index else values) @ weights
            self._layer_ms[index] = (time.perf_counter() - started) * 1000
        return values

    def counters(self) -> dict[str, float]:
        return {}

    def outputs(self, returned: Any) -> dict[str, Any]:
        return {"y": returned}

    def end_profile(self) -> list[dict[str, Any]]:
        return [
            {"name": f"layer{index}", "type": "Dense", "provider": PROVIDER, "ms": ms}
            for index, ms in enumerate(self._layer_ms)
        ]

    def describe(self) -> dict[str, Any]:
        return {"version": np.__version__, "providers": [PROVIDER]}


open_session = DenseSession

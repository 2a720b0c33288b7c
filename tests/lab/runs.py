"""Runs for the pure analysis code to work on."""

import itertools
import statistics

from farm.analysis.measured import Measured
from farm.results.documents import Run

IDS = itertools.count(1)


def measured(model="net", ms=10, times=None, backend="cpu", bsp="1", figures=None, **fields):
    times = times or [ms] * 5
    run = {
        "id": next(IDS),
        "batch": 1,
        "state": "done",
        "verdict": "verified",
        "board": "evk",
        "case": f"{model} {backend}",
        "bsp": {"label": bsp, "fingerprint": bsp},
        "model": {"name": model, "sha256": model},
        "backend": {"name": backend, "harness": "python", "threads": 1},
        "typical_ms": statistics.geometric_mean(times),
    }
    unknown = dict.fromkeys(["p90_ms", "first_ms", "memory_mb"])
    return Measured(Run.model_validate(run | fields), [unknown | {"p50_ms": each} | (figures or {}) for each in times])

"""Summarises a run's repeats."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import stdtrit

from farm.documents import Latency, Numbers
from farm.runtimes.reading import Reading

# A percentile needs a sample beyond it, or it is only the maximum under another name.
SAMPLES_NEEDED = {50: 1, 90: 10, 99: 100}


def summarise(readings: Sequence[Reading], batch_size: int) -> Numbers:
    samples = np.concatenate([reading.samples_ms for reading in readings])
    percentiles = {f"p{p}": np.percentile(samples, p) for p, least in SAMPLES_NEEDED.items() if len(samples) >= least}
    rate = _median(reading.inferences_per_s for reading in readings)
    logs = np.log([np.median(reading.samples_ms) for reading in readings])
    return Numbers(
        repeats=len(readings),
        samples=len(samples),
        init_ms=_median(reading.init_ms for reading in readings),
        first_ms=_median(reading.first_ms for reading in readings),
        throughput_per_s=rate and rate * batch_size,
        peak_memory_mb=max((r.peak_memory_mb for r in readings if r.peak_memory_mb is not None), default=None),
        latency_ms=Latency(mean=samples.mean(), min=samples.min(), max=samples.max(), **percentiles),
        typical_ms=np.exp(logs.mean()),
        interval_ms=_interval(logs.tolist()),
    )


def _interval(logs: Sequence[float]) -> tuple[float, float] | None:
    if len(logs) < 2:
        return None
    margin = stdtrit(len(logs) - 1, 0.975) * np.std(logs, ddof=1) / np.sqrt(len(logs))
    return float(np.exp(np.mean(logs) - margin)), float(np.exp(np.mean(logs) + margin))


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None

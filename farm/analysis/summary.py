"""Summarises a run's repeats."""

from collections.abc import Iterable, Sequence

import numpy as np

from farm.analysis.intervals import mean_ratio
from farm.boards.conditions import Conditions
from farm.results.documents import Latency, Numbers, RunConditions
from farm.results.reading import Reading, ToolSummary

# A percentile needs a sample beyond it, or it is only the maximum under another name.
SAMPLES_NEEDED = {50: 1, 90: 10, 99: 100}
# CPU time is counted in ticks of 10 ms, which say nothing about a shorter span than this.
SHORTEST_SPAN_SECONDS = 0.5


def summarise(readings: Sequence[Reading], batch_size: int, conditions: Sequence[Conditions] = ()) -> Numbers:
    readings = [reading for reading in readings if reading.measured]
    if not readings:
        return Numbers()
    rate = _median(reading.inferences_per_s for reading in readings)
    centres = [centre(reading) for reading in readings]
    interval = mean_ratio(centres)
    counts = [len(reading.samples_ms) or (reading.summary and reading.summary.count) or None for reading in readings]
    phases = dict.fromkeys(name for reading in readings for name, values in reading.phases_ms.items() if values)
    missed = [reading.missed_deadlines for reading in readings if reading.missed_deadlines is not None]
    summaries = [reading.summary for reading in readings if reading.summary]
    return Numbers(
        repeats=len(readings),
        samples=None if None in counts else sum(filter(None, counts)),
        init_ms=_median(reading.init_ms for reading in readings),
        first_ms=_median(reading.first_ms for reading in readings),
        throughput_per_s=rate and rate * batch_size,
        peak_memory_mb=_largest(reading.peak_memory_mb for reading in readings),
        latency_ms=_of_summaries(summaries) if summaries else _of_samples(r.samples_ms for r in readings),
        typical_ms=np.exp(np.log(centres).mean()),
        interval_ms=(interval.low, interval.high) if interval else None,
        phases_ms={name: _of_samples(reading.phases_ms.get(name, []) for reading in readings) for name in phases},
        ddr_mb=_median(reading.ddr_mb for reading in readings),
        missed_deadlines=sum(missed) if missed else None,
        drift=_median(_drift(reading.samples_ms) for reading in readings if len(reading.affinity) < 2),
        conditions=_conditions(conditions),
    )


def centre(reading: Reading) -> float:
    """A repeat as one number: its median, or its mean where the tool gives no samples."""
    return reading.summary.mean if reading.summary else float(np.median(reading.samples_ms))


def _of_samples(repeats: Iterable[list[float]]) -> Latency:
    samples = np.concatenate(list(repeats))
    percentiles = {f"p{p}": np.percentile(samples, p) for p, least in SAMPLES_NEEDED.items() if len(samples) >= least}
    return Latency(mean=samples.mean(), min=samples.min(), max=samples.max(), **percentiles)


def _of_summaries(summaries: Sequence[ToolSummary]) -> Latency:
    """Means and extremes can be combined. Percentiles cannot, so only a lone repeat's are passed on."""
    if len(summaries) == 1:
        return Latency.model_validate(summaries[0], from_attributes=True)
    least = [summary.min for summary in summaries if summary.min is not None]
    return Latency(
        mean=np.average([summary.mean for summary in summaries], weights=[summary.count or 1 for summary in summaries]),
        min=min(least, default=None),
        max=_largest(summary.max for summary in summaries),
    )


def _conditions(repeats: Sequence[Conditions]) -> RunConditions:
    samples = [sample for repeat in repeats for sample in repeat.samples]
    # The first and the last sample are taken outside the process, on a board that may be idling at its lowest clock.
    during = [sample for repeat in repeats for sample in repeat.samples[1:-1]]
    clocks = [sample.clock_mhz for sample in during or samples if sample.clock_mhz is not None]
    powers = [sample.power_w for sample in during if sample.power_w is not None]
    loads = [(r.other_cpu_seconds, r.seconds) for r in repeats if r.other_cpu_seconds is not None and r.seconds]
    seconds = sum(span for _, span in loads)
    return RunConditions(
        max_temperature_c=_largest(sample.temperature_c for sample in samples),
        min_clock_mhz=min(clocks, default=None),
        max_clock_mhz=max(clocks, default=None),
        mean_power_w=np.mean(powers) if powers else None,
        governor=", ".join(sorted({repeat.governor for repeat in repeats if repeat.governor})) or None,
        time_to_throttle_s=min((r.throttled_after_s for r in repeats if r.throttled_after_s is not None), default=None),
        other_load=sum(used for used, _ in loads) / seconds if seconds >= SHORTEST_SPAN_SECONDS else None,
    )


def _drift(samples: Sequence[float]) -> float | None:
    tenth = len(samples) // 10
    return float(np.median(samples[-tenth:]) / np.median(samples[:tenth]) - 1) if tenth >= 10 else None


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None


def _largest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)

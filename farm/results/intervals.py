"""Intervals for a mean, a difference and a ratio. A ratio's is worked out on logs: noise in timing multiplies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import SupportsFloat

import numpy as np
from scipy.special import stdtrit

# The chance of wrongly excluding the truth on one side: that of a 95% interval.
ALPHA = 0.025
FIRST_LOOK = 5
LEAST_BATCHES = 3
LARGEST_LOG = 50.0


@dataclass(frozen=True)
class Ratio:
    estimate: float
    low: float
    high: float


def mean_ratio(ratios: Sequence[float], alpha: float = ALPHA) -> Ratio | None:
    """A t interval for their geometric mean. On the ratios of pairs, it is the paired t."""
    bounds = mean_interval(list(map(math.log, ratios)), alpha)
    return _from_logs(bounds) if bounds else None


def unpaired_ratio(baseline: Sequence[float], candidate: Sequence[float], alpha: float = ALPHA) -> Ratio | None:
    """Welch's interval for the ratio of their geometric means."""
    bounds = unpaired_difference(list(map(math.log, baseline)), list(map(math.log, candidate)), alpha)
    return _from_logs(bounds) if bounds else None


def looks(repeats: int, most: int) -> list[int]:
    """The numbers of repeats at which a gate looks: doubling, up to the cap."""
    counts = [max(repeats, min(FIRST_LOOK, most))]
    while counts[-1] < most:
        counts.append(min(2 * counts[-1], most))
    return counts


def detectable_change(ratios: Sequence[float], repeats: int, look_count: int) -> float:
    """How far from a limit a change must be for a gate with this noise to be 95% sure of deciding."""
    quantiles = stdtrit(repeats - 1, 1 - ALPHA / look_count) + stdtrit(repeats - 1, 0.95)
    return math.expm1(min(LARGEST_LOG, quantiles * np.log(ratios).std(ddof=1) / math.sqrt(repeats)))


def _from_logs(bounds: tuple[float, float]) -> Ratio:
    centre, margin = (bounds[0] + bounds[1]) / 2, min(LARGEST_LOG, (bounds[1] - bounds[0]) / 2)
    return Ratio(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin))


def mean_interval(values: Sequence[float], alpha: float = ALPHA) -> tuple[float, float] | None:
    """A t interval for their plain mean, for values that have no logs. On differences, it is the paired t."""
    if len(values) < 2:
        return None
    return _bounds(fmean(values), math.sqrt(_variance(values) / len(values)), len(values) - 1, alpha)


def unpaired_difference(
    baseline: Sequence[float], candidate: Sequence[float], alpha: float = ALPHA
) -> tuple[float, float] | None:
    """Welch's interval, with one value per batch. Repeats within a batch share its drift, and cannot stand in."""
    if min(len(baseline), len(candidate)) < LEAST_BATCHES:
        return None
    parts = [(_variance(side) / len(side), len(side) - 1) for side in (baseline, candidate)]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / count for part, count in parts) if variance > 1e-24 else 1
    return _bounds(fmean(candidate) - fmean(baseline), math.sqrt(variance), freedom, alpha)


def _variance(values: Sequence[float]) -> float:
    """For a few values, NumPy and `statistics.variance` take ten times as long, and a page needs hundreds."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _bounds(centre: SupportsFloat, error: SupportsFloat, freedom: SupportsFloat, alpha: float) -> tuple[float, float]:
    margin = float(stdtrit(float(freedom), 1 - alpha)) * float(error)
    return float(centre) - margin, float(centre) + margin

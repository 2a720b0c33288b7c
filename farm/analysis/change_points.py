"""Steps in a case's history, by binary segmentation."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import stdtrit

SHORTEST_SEGMENT = 3
SMALLEST_STEP = 0.03
# Strict, since a history is looked at again after every run.
FALSE_ALARM = 0.001


def change_points(times: Sequence[float]) -> list[tuple[int, float]]:
    """The position of the first value after each step, and the step as a change."""
    logs = np.log(times)
    edges = [0, *sorted(_splits(logs.tolist(), 0)), len(logs)]
    levels = [logs[start:end].mean() for start, end in itertools.pairwise(edges) if end > start]
    return [
        (edge, math.expm1(after - before))
        for edge, (before, after) in zip(edges[1:], itertools.pairwise(levels), strict=False)
    ]


def _splits(logs: list[float], offset: int) -> Iterator[int]:
    values, count = np.array(logs), len(logs)
    if count < 2 * SHORTEST_SEGMENT:
        return
    left = np.arange(SHORTEST_SEGMENT, count - SHORTEST_SEGMENT + 1)
    sums = values.cumsum()[left - 1]
    steps = (values.sum() - sums) / (count - left) - sums / left
    weights = np.sqrt(left * (count - left) / count)
    best = int(np.argmax(np.abs(steps) * weights))
    split = int(left[best])
    # From neighbours' differences, so that further steps on either side do not count as noise.
    noise = math.sqrt(np.mean(np.delete(np.diff(values), split - 1) ** 2) / 2)
    needed = stdtrit(2 * (count - 2) / 3, 1 - FALSE_ALARM / (2 * len(left)))
    if abs(steps[best]) * weights[best] > needed * noise:
        if abs(steps[best]) >= SMALLEST_STEP:
            yield offset + split
        yield from _splits(logs[:split], offset)
        yield from _splits(logs[split:], offset + split)

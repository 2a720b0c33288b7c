"""Makes a model's inputs: the same values on every board, whatever its NumPy version."""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np

from agent.sessions import Sample, Spec

# Only this many values are generated beyond the first sample.
ENOUGH_VALUES = 2**25


def make_samples(spec: Spec, generated: int = 1) -> list[Sample]:
    """As many samples as the `.npz` file holds. Without one, up to `generated` of them."""
    values = sum(math.prod(feed["shape"]) for feed in spec["feeds"])
    generated = min(generated, 1 + ENOUGH_VALUES // max(1, values))
    stacks = {feed["name"]: _converted(feed, _stack(feed, spec["inputs_file"], generated)) for feed in spec["feeds"]}
    count = max((len(stack) for stack in stacks.values()), default=1)
    return [{name: stack[i % len(stack), ...].copy() for name, stack in stacks.items()} for i in range(count)]


def _stack(feed: dict[str, Any], inputs_file: str, generated: int) -> Any:
    shape, dtype = feed["shape"], np.dtype(feed["dtype"])
    if feed["array"] is not None:
        with np.load(inputs_file, allow_pickle=False) as arrays:
            values = arrays[feed["array"]].reshape(-1)
        size = int(np.prod(shape))
        return values[: len(values) // size * size].astype(dtype).reshape([-1, *shape])
    low, high = feed["low"], feed["high"]
    if low == high:
        return np.full([1, *shape], low, dtype)
    # RandomState's stream is frozen across NumPy versions; Generator's is not.
    random = np.random.RandomState(zlib.crc32((feed.get("seed") or feed["name"]).encode()))
    if dtype.kind == "f":
        return random.uniform(low, high, [generated, *shape]).astype(dtype)
    return random.randint(int(low), int(high) + 1, [generated, *shape], dtype=np.int64).astype(dtype)


def _converted(feed: dict[str, Any], values: Any) -> Any:
    """A reference model gets what the checked model's values stand for, in its own type."""
    conversion = feed.get("conversion")
    if not conversion:
        return values
    dtype, values = np.dtype(conversion["dtype"]), values * np.float64(conversion["factor"]) + conversion["offset"]
    if dtype.kind in "iu":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)

"""Makes a model's inputs: the same values on every board, whatever its NumPy version."""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np

from agent.narrow_types import INTEGERS, held_as
from agent.sessions import Sample, Spec

# Only this many values are generated beyond the first sample.
ENOUGH_VALUES = 2**25


def make_samples(spec: Spec, generated: int = 1) -> list[Sample]:
    """As many samples as the `.npz` file holds. Without one, up to `generated` of them."""
    feeds = [feed for feed in spec["feeds"] if not feed.get("absent")]
    values = sum(math.prod(feed["shape"]) for feed in feeds)
    generated = min(generated, 1 + ENOUGH_VALUES // max(1, values))
    stacks = {feed["name"]: _converted(feed, _stack(feed, spec["inputs_file"], generated)) for feed in feeds}
    count = max((len(stack) for stack in stacks.values()), default=1)
    return [{name: stack[i % len(stack), ...].copy() for name, stack in stacks.items()} for i in range(count)]


def fed_dtype(feed: dict[str, Any]) -> str:
    """The type that the model takes."""
    return str((feed.get("conversion") or feed)["dtype"])


def _stack(feed: dict[str, Any], inputs_file: str, generated: int) -> Any:
    shape, dtype = feed["shape"], np.dtype(object) if feed["dtype"] == "string" else held_as(feed["dtype"])
    if 0 in shape:
        return np.zeros([1, *shape], dtype)
    if feed["array"] is not None:
        with np.load(inputs_file, allow_pickle=False) as arrays:
            values = arrays[feed["array"]].reshape(-1)
        size = int(np.prod(shape))
        return _in_type(feed, values[: len(values) // size * size], dtype).reshape([-1, *shape])
    if feed.get("text") is not None:
        return np.full([1, *shape], feed["text"], dtype)
    if feed.get("values") is not None:
        return np.array(feed["values"]).astype(dtype).reshape([1, *shape])
    low, high = feed["low"], feed["high"]
    if low == high:
        return np.full([1, *shape], low, dtype)
    # RandomState's stream is frozen across NumPy versions; Generator's is not.
    random = np.random.RandomState(zlib.crc32((feed.get("seed") or feed["name"]).encode()))
    if dtype.kind in "fc":
        return random.uniform(low, high, [generated, *shape]).astype(dtype)
    return random.randint(int(low), int(high) + 1, [generated, *shape], dtype=np.int64).astype(dtype)


def _in_type(feed: dict[str, Any], values: Any, dtype: Any) -> Any:
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8")
    if dtype.kind in "iu":
        least, most = _whole_range(feed["dtype"])
        if int(values.min()) < least or int(values.max()) > most:
            raise ValueError(
                f"The array {feed['array']!r} holds values from {values.min()} to {values.max()}, and the input "
                f"takes {feed['dtype']}. Save values from {least} to {most}"
            )
    return values.astype(dtype)


def _whole_range(dtype: str) -> tuple[int, int]:
    count = 2 ** (INTEGERS.get(dtype) or 8 * np.dtype(dtype).itemsize)
    return (0, count - 1) if dtype.startswith("u") else (-count // 2, count // 2 - 1)


def _converted(feed: dict[str, Any], values: Any) -> Any:
    """A reference model gets what the checked model's values stand for, in its own type."""
    conversion = feed.get("conversion")
    if not conversion:
        return values
    dtype, values = held_as(conversion["dtype"]), values * np.float64(conversion["factor"]) + conversion["offset"]
    if dtype.kind in "iu":
        values = np.clip(np.rint(values), *_whole_range(conversion["dtype"]))
    return values.astype(dtype)

"""Compares two runs' outputs."""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from farm.common.limits import OUTPUT_BYTES
from farm.common.words import AgreementMeasure
from farm.errors import suggest
from farm.models.npz import Unreadable, open_npz
from farm.results.judgement import Agreement

Array = np.ndarray[Any, np.dtype[np.float64]]
MAX_ARRAYS = 50_000
# The agent writes float32. Narrower values would grow eightfold here.
MAX_VALUES = OUTPUT_BYTES // 4


class Incomparable(Exception):
    """The check, as the job states it, cannot be made on these outputs."""


class Mismatch(Exception):
    """The outputs differ in number or shape."""


@dataclass(frozen=True)
class Outputs:
    names: list[str]
    # Per sample, by the output's position.
    samples: list[dict[int, Array]]
    masks: list[Array | None]

    def arrays(self) -> list[Array]:
        return [array for sample in self.samples for array in sample.values()]

    @property
    def has_nan(self) -> bool:
        return not all(np.isfinite(array).all() for array in self.arrays())

    @property
    def is_constant(self) -> bool:
        """Every value of every output is that output's one value."""
        columns = [np.concatenate([s[i].ravel() for s in self.samples if i in s]) for i in self.samples[0]]
        return all(column.size > 1 and column.min() == column.max() for column in columns)


def load_outputs(content: bytes, names: list[str]) -> Outputs | None:
    """The file comes from a board, so it may be anything."""
    try:
        with open_npz(io.BytesIO(content), OUTPUT_BYTES, MAX_ARRAYS) as npz:
            if sum(math.prod(array.shape) for array in npz.arrays.values()) > MAX_VALUES:
                return None
            arrays = {key: np.atleast_1d(npz.load(key)).astype(np.float64) for key in npz.arrays}
    except Unreadable:
        return None
    samples: list[dict[int, Array]] = []
    while sample := {i: arrays[key] for i in range(len(names)) if (key := f"{len(samples)}_{i}") in arrays}:
        samples.append(sample)
    return Outputs(names, samples, [arrays.get(f"{n}_mask") for n in range(len(samples))]) if samples else None


def compare_outputs(
    own: Outputs, other: Outputs, metric: AgreementMeasure = "cosine", output: str | None = None
) -> Agreement:
    """The worst sample is the worst by `metric`."""
    rows, pairs = [], _pairs(own, other, output)
    for number, (mine, theirs, mask) in enumerate(zip(own.samples, other.samples, own.masks, strict=False)):
        for i, j in pairs:
            if i not in mine or j not in theirs or np.squeeze(mine[i]).shape != np.squeeze(theirs[j]).shape:
                raise Mismatch(f"the output {own.names[i]!r} has another shape than the reference's")
            a, b = _masked(mine[i], mask), _masked(theirs[j].reshape(mine[i].shape), mask)
            if a.size:
                rows.append((_cosine(a, b), _top1(a, b), float(np.abs(a - b).max()), number, own.names[i]))
    if not rows:
        raise Incomparable("The outputs are empty, or the mask leaves nothing of them.")
    worst = (
        max(rows, key=lambda row: row[2]) if metric == "abs_error" else min(rows, key=lambda row: row[metric == "top1"])
    )
    by_output = {name: np.mean([row[1] for row in rows if row[4] == name]) for name in {row[4] for row in rows}}
    return Agreement(
        cosine=min(row[0] for row in rows),
        top1=min(by_output.values()),
        abs_error=max(row[2] for row in rows),
        samples=len({row[3] for row in rows}),
        worst_sample=worst[3],
        worst_output=worst[4],
    )


def _pairs(own: Outputs, other: Outputs, output: str | None) -> list[tuple[int, int]]:
    """By name where both have it, and else by position."""
    positions = list(own.samples[0])
    if output is not None:
        named = next((names.index(output) for names in (own.names, other.names) if output in names), None)
        if named is None and not (output.isdecimal() and int(output) in positions):
            raise Incomparable(f"`verify.output` names no output {output!r}. {suggest(output, own.names)}")
        positions = [int(output) if named is None else named]
    if max(positions) >= len(own.names) or (output is None and len(own.names) != len(other.names)):
        raise Incomparable("The two models have different outputs. Name a shared one in `verify.output`.")
    same_names = len(set(own.names)) == len(own.names) and all(own.names[i] in other.names for i in positions)
    return [(i, other.names.index(own.names[i]) if same_names else i) for i in positions]


def _masked(values: Array, mask: Array | None) -> Array:
    """An output that the mask's axes do not lead, such as a pooled one, is taken whole."""
    if mask is None or values.shape[: mask.ndim] != mask.shape:
        return values
    return np.asarray(values[mask != 0])


def _cosine(a: Array, b: Array) -> float:
    lengths = float(np.linalg.norm(a) * np.linalg.norm(b))
    return float(np.clip(np.vdot(a, b) / lengths, -1, 1)) if lengths else float(np.array_equal(a, b))


def _top1(a: Array, b: Array) -> float:
    """Along the last axis longer than 1. A tie in the reference counts for either of its classes."""
    a, b = (np.atleast_1d(np.squeeze(values)) for values in (a, b))
    return float(np.mean(np.take_along_axis(b, a.argmax(-1)[..., None], -1)[..., 0] == b.max(-1)))

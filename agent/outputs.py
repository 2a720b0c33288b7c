"""Writes a model's outputs to outputs.npz, whatever their types.

`N_I` is output I of the Nth stored sample, and `N_mask` the input that the check masks by. `againN_I` is the same of
the Nth rerun, where it differs; reruns go round the stored samples. `manifest` is JSON that says the rest.
"""

from __future__ import annotations

import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

GOLDEN_RATIO = 0.6180339887498949
# Further samples are left out beyond either of these.
ENOUGH_VALUES = 1_000_000
ENOUGH_ARRAYS = 10_000
# The server reads 64 MiB.
MOST_BYTES = 56 * 2**20
MOST_DEPTH = 8


class UnknownType(Exception):
    pass


class Flat(NamedTuple):
    values: Any
    kind: str
    # What the values do not show: a map's keys, or the shapes of a sequence's unequal parts.
    keys: str = ""


def spread(total: int, wanted: int) -> list[int]:
    """The first sample, the last, then ones in between. Wherever the list is cut, it covers sorted data evenly.

    Steps of the golden ratio do that, and unlike a fixed stride they never keep to one of several alternating classes.
    """
    chosen = dict.fromkeys([0, total - 1][:wanted])
    step = 0
    while len(chosen) < min(total, wanted):
        step += 1
        chosen[int(step * GOLDEN_RATIO % 1 * total)] = None
    return list(chosen)


def flatten(output: Any, depth: int = 0) -> Flat:
    """One array for a tensor, a string, or maps and sequences of them. None is an optional output with no value."""
    if depth > MOST_DEPTH:
        raise UnknownType(f"it is nested over {MOST_DEPTH} deep")
    if output is None:
        return Flat(np.zeros(0, np.float32), "numbers")
    if isinstance(output, dict) and all(isinstance(key, (int, str)) for key in output):
        keys = sorted(output, key=lambda key: (isinstance(key, str), key))
        flat = flatten([output[key] for key in keys], depth)
        return flat._replace(keys=_digest(repr(keys) + flat.keys))
    if isinstance(output, (list, tuple)):
        return _joined([flatten(part, depth + 1) for part in output])
    if isinstance(output, (str, bytes)):
        # 48 bits, which a double holds exactly.
        return Flat(np.array(int(_digest(output)[:12], 16), np.int64), "text")
    if isinstance(output, (np.ndarray, np.generic, bool, int, float)):
        return _tensor(np.asarray(output))
    raise UnknownType(f"its type, {type(output).__name__}, cannot be compared")


def _tensor(array: Any) -> Flat:
    dtype = array.dtype
    if dtype.kind in "OSU" and all(isinstance(item, (str, bytes)) for item in array.flat):
        return Flat(np.array([flatten(item).values for item in array.flat], np.int64).reshape(array.shape), "text")
    if dtype.kind == "c":
        return Flat(np.stack([array.real, array.imag], -1), "numbers")
    if dtype.kind == "b" or (dtype.kind in "iu" and dtype.itemsize >= 4):
        return Flat(array.astype(np.int32 if dtype.kind == "b" else dtype), "labels")
    # Narrow integers are quantised values, pixels or sound. NumPy has bfloat16 and its like from ml_dtypes.
    if dtype.kind in "iuf" or dtype.type.__module__ == "ml_dtypes":
        return Flat(array.astype(np.float64 if dtype.itemsize > 4 else np.float32), "numbers")
    raise UnknownType(f"its type, {dtype}, cannot be compared")


def _joined(parts: list[Flat]) -> Flat:
    if not parts:
        return flatten(None)
    kinds = {part.kind for part in parts}
    if "text" in kinds and len(kinds) > 1:
        raise UnknownType("it mixes text and numbers")
    kind = kinds.pop() if len(kinds) == 1 else "numbers"
    layouts = [(part.values.shape, part.keys) for part in parts]
    if len(set(layouts)) == 1:
        return Flat(np.stack([part.values for part in parts]), kind, parts[0].keys)
    return Flat(np.concatenate([part.values.ravel() for part in parts]), kind, _digest(repr(layouts)))


def _digest(text: str | bytes) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace") if isinstance(text, str) else text).hexdigest()[:16]


class OutputFile:
    def __init__(self, total: int) -> None:
        """`total` is the number of samples that the inputs hold."""
        self.numbers: list[int] = []
        self.reruns = 0
        self._total = total
        self._arrays: dict[str, Any] = {}
        self._kinds: dict[int, str] = {}
        self._keys: dict[int, dict[int, str]] = {}
        self._unread: dict[int, str] = {}

    @property
    def has_enough(self) -> bool:
        values = sum(array.size for array in self._arrays.values())
        return values > ENOUGH_VALUES or len(self._arrays) > ENOUGH_ARRAYS

    def add(self, number: int, outputs: list[Any], mask: Any = None) -> None:
        place = len(self.numbers)
        self.numbers.append(number)
        if mask is not None:
            self._arrays[f"{place}_mask"] = (mask != 0).astype(np.float32)
        for position, flat in self._flattened(outputs).items():
            if flat.values.nbytes > self._room():
                self._unread[position] = f"it is too large to store, at {flat.values.size:,} values a sample"
                continue
            self._arrays[f"{place}_{position}"] = flat.values
            if flat.values.size:
                self._kinds[position] = flat.kind
            if flat.keys:
                self._keys.setdefault(position, {})[number] = flat.keys

    def add_rerun(self, outputs: list[Any]) -> bool:
        """Of the next sample in turn. Returns False, and counts no rerun, if there is no room for it."""
        place, differing = self.reruns % len(self.numbers), {}
        for position, flat in self._flattened(outputs).items():
            first = self._arrays[f"{place}_{position}"]
            if first.shape != flat.values.shape or first.tobytes() != flat.values.tobytes():
                differing[f"again{self.reruns}_{position}"] = flat.values
        too_many = len(self._arrays) + len(differing) > 4 * ENOUGH_ARRAYS
        if too_many or sum(array.nbytes for array in differing.values()) > self._room():
            return False
        self._arrays.update(differing)
        self.reruns += 1
        return True

    def save(self, file: Any) -> None:
        manifest = {"numbers": self.numbers, "total": self._total, "reruns": self.reruns}
        manifest.update(kinds=self._kinds, keys=self._keys, unread=self._unread)
        np.savez(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **self._arrays)

    def _flattened(self, outputs: list[Any]) -> dict[int, Flat]:
        flats = {}
        for position, output in enumerate(outputs):
            try:
                flats[position] = flatten(output)
            except UnknownType as why:
                self._unread[position] = str(why)
        return {position: flat for position, flat in flats.items() if position not in self._unread}

    def _room(self) -> int:
        return MOST_BYTES - sum(int(array.nbytes) for array in self._arrays.values())

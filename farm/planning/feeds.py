"""Settles the shape and the values of each of a model's inputs. No dimension is ever assumed."""

import math
from collections.abc import Iterable

import numpy as np

from farm.common.formatting import size
from farm.common.limits import INPUT_BYTES, SAMPLES_PER_REPEAT
from farm.errors import BadInput, CannotRun, TooLarge, suggest
from farm.jobs.run_spec import Feed, StoredModel
from farm.jobs.spec import Fill, ModelSpec
from farm.models.info import Input
from farm.models.npz import Array
from farm.runtimes.registry import format_of

DTYPES = {"bool", "float16", "float32", "float64"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
# Wide integers are nearly always indexes or masks, for which 1 is valid and a random value is not.
DEFAULT_RANGES = {"int8": (-128, 127), "uint8": (0, 255), "float16": (0, 1), "float32": (0, 1), "float64": (0, 1)}
IMAGE_RANK = 4


class Feeder:
    def __init__(self, spec: ModelSpec, model: StoredModel, arrays: dict[str, Array]) -> None:
        self._spec, self._info, self._arrays = spec, model.info, arrays
        self._format = format_of(model.entry)
        names = [item.name for item in model.info.inputs]
        _refuse_unknown("input", [*spec.shapes, *spec.inputs.fills], names)
        _refuse_unknown("dynamic dimension", spec.dims, self._dimensions())
        self._array_of = self._match_arrays(names)

    def feeds(self, batch_size: int | None) -> list[Feed]:
        dims = self._info.stored_dims | self._dims_from_arrays() | self._spec.dims
        if batch_size is not None:
            dims |= dict.fromkeys(self._batch_dimensions(), batch_size)
        if missing := [name for name in self._dimensions(shaped_too=False) if name not in dims]:
            raise BadInput(
                f"its dynamic dimensions have no size: {', '.join(missing)}. "
                f"Give `dims: {{{', '.join(f'{name}: N' for name in missing)}}}` in a job file, "
                f"or {' '.join(f'--dim {name}=N' for name in missing)}."
            )
        feeds = [self._feed(item, dims) for item in self._info.inputs]
        self._check_size(feeds)
        if batch_size not in (None, fixed := self.batch_size(feeds)):
            raise CannotRun(f"The model's batch is fixed at {fixed}.", "Export it with a dynamic first dimension.")
        return feeds

    def batch_size(self, feeds: list[Feed]) -> int:
        """The first axis is a batch if it is dynamic or leads an image."""
        if not feeds or not self._format.has_batch_axis:
            return 1
        declared, shape = self._info.inputs[0].shape, feeds[0].shape
        return shape[0] if len(shape) >= IMAGE_RANK or (declared and isinstance(declared[0], str)) else 1

    def notes(self, batch_size: int | None) -> list[str]:
        given = self._dims_from_arrays() | self._spec.dims
        return [
            f"The dynamic dimension {name!r} takes the size stored in the file, {value}. Set `dims` to change it."
            for name, value in self._info.stored_dims.items()
            if name in self._dimensions(shaped_too=False) and name not in given and batch_size is None
        ]

    def _check_size(self, feeds: list[Feed]) -> None:
        """A board holds every sample whole, in the inputs' own types, and shorter arrays are repeated to fill them."""
        sample_bytes = sum(math.prod(feed.shape) * np.dtype(feed.dtype).itemsize for feed in feeds)
        if sample_bytes > INPUT_BYTES:
            raise TooLarge(f"its inputs would take over {size(INPUT_BYTES)}. Use smaller dimensions.")
        stored = [(self._arrays[feed.array], feed) for feed in feeds if feed.array is not None]
        samples = max((math.prod(array.shape) // math.prod(feed.shape) for array, feed in stored), default=1)
        if samples > (most := min(SAMPLES_PER_REPEAT, INPUT_BYTES // max(1, sample_bytes))):
            raise TooLarge(
                f"{self._spec.inputs.file} holds {samples:,} samples, and a board takes {most:,}. Keep fewer."
            )

    def _dimensions(self, shaped_too: bool = True) -> list[str]:
        inputs = [item for item in self._info.inputs if shaped_too or item.name not in self._spec.shapes]
        return list(dict.fromkeys(dim for item in inputs for dim in item.shape or [] if isinstance(dim, str)))

    def _batch_dimensions(self) -> list[str]:
        return [item.shape[0] for item in self._info.inputs if item.shape and isinstance(item.shape[0], str)]

    def _match_arrays(self, names: list[str]) -> dict[str, str]:
        if not self._spec.inputs.file:
            return {}
        if len(names) == len(self._arrays) == 1:
            return {names[0]: next(iter(self._arrays))}
        if missing := [name for name in names if name not in self._arrays]:
            raise BadInput(
                f"{self._spec.inputs.file} has no array for {', '.join(missing)}; it holds "
                f"{', '.join(self._arrays) or 'nothing'}. Name each array after its input."
            )
        return {name: name for name in names}

    def _dims_from_arrays(self) -> dict[str, int]:
        dims: dict[str, int] = {}
        for item in self._info.inputs:
            if item.shape and item.name in self._array_of:
                sizes = self._arrays[self._array_of[item.name]].shape[-len(item.shape) :]
                dims |= {dim: size for dim, size in zip(item.shape, sizes, strict=False) if isinstance(dim, str)}
        return dims

    def _feed(self, item: Input, dims: dict[str, int]) -> Feed:
        if item.dtype not in DTYPES:
            raise BadInput(f"its input {item.name!r} is of type {item.dtype}. Only numeric tensors can be fed.")
        feed = Feed(
            name=item.name, dtype=item.dtype, shape=self._shape(item, dims), array=self._array_of.get(item.name)
        )
        if feed.array is not None:
            _check_array(feed, self._arrays[feed.array])
        else:
            feed.low, feed.high = _value_range(item, self._spec.inputs.fills.get(item.name))
        return feed

    def _shape(self, item: Input, dims: dict[str, int]) -> list[int]:
        given = self._spec.shapes.get(item.name)
        if given is None:
            if item.shape is None:
                raise BadInput(f"its input {item.name!r} has no shape. Give `shapes: {{{item.name}: [...]}}`.")
            return [dims[dim] if isinstance(dim, str) else dim for dim in item.shape]
        if item.shape is not None and not self._format.shapes_are_hints:
            fixed = [(dim, size) for dim, size in zip(item.shape, given, strict=False) if isinstance(dim, int)]
            if len(given) != len(item.shape) or any(dim != size for dim, size in fixed):
                raise BadInput(
                    f"its input {item.name!r} is {item.shape}, which {given} does not fit. Correct `shapes`."
                )
        return given


def _refuse_unknown(kind: str, given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise BadInput(f"it has no {kind} {name!r}. {suggest(name, known) if known else 'Remove it.'}")


def _check_array(feed: Feed, array: Array) -> None:
    """An array is one sample, a stack of samples, or rows that are cut into batches."""
    shape, given = tuple(feed.shape), array.shape
    rows = len(given) == len(shape) > 0 and given[1:] == shape[1:] and given[0] >= shape[0]
    if not (given == shape or given[1:] == shape or rows):
        raise BadInput(
            f"the array {feed.array!r} is {list(given)}, but the input {feed.name!r} is {feed.shape}. "
            "Save it in the model's layout, with any further samples along the first axis."
        )
    if not np.can_cast(array.dtype, feed.dtype, "same_kind" if feed.dtype.startswith("float") else "safe"):
        raise BadInput(
            f"the array {feed.array!r} holds {array.dtype}, but the input {feed.name!r} takes {feed.dtype}. "
            "Convert or quantise it before saving."
        )


def _value_range(item: Input, fill: Fill | None) -> tuple[float, float]:
    if fill is None:
        return DEFAULT_RANGES.get(item.dtype, (1, 1))
    low, high = fill.range or (fill.constant or 0, fill.constant or 0)
    if not item.dtype.startswith("float"):
        least, most = (0, 1) if item.dtype == "bool" else (np.iinfo(item.dtype).min, np.iinfo(item.dtype).max)
        if low % 1 or high % 1 or low < max(least, -(2**53)) or high > min(most, 2**53):
            raise BadInput(f"its input {item.name!r} is {item.dtype}. Give whole numbers that fit that type.")
    return low, high

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from farm.common.words import Precision

Quantisation = Literal["qdq", "qoperator", "dynamic", "static"]
# A small file can claim any number of these, and each is kept with every run.
MAX_INPUTS = 1000
MAX_RANK = 16
MAX_NAME_LENGTH = 1000


class Damaged(Exception):
    """The file is not a whole model of its format."""


class Input(BaseModel):
    name: str
    dtype: str
    # A string is a dynamic dimension's name. None: the file gives no shape at all.
    shape: list[int | str] | None
    # Of a quantised input: the real value is (stored - zero_point) * scale.
    scale: float | None = None
    zero_point: int = 0


class ModelInfo(BaseModel):
    format: str
    precision: Precision
    quantisation: Quantisation | None = None
    inputs: list[Input]
    # Sizes that the file itself proposes for dynamic dimensions.
    stored_dims: dict[str, int] = {}
    # Files of weights, relative to the model, each with the least size that it must have.
    external_files: dict[str, int] = {}
    # The dynamic dimensions that the file itself names. A tool can be told the size of these only.
    named_dims: list[str] = []
    # The NPU whose compiler has rewritten the model, which then no longer runs on a CPU.
    compiled_for: str | None = None
    ir_version: int | None = None
    opset: int | None = None


def check_input_count(count: int) -> None:
    if count > MAX_INPUTS:
        raise Damaged(f"it claims {count:,} inputs")


def check_input(name: str, rank: int) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise Damaged(f"an input's name has {len(name):,} characters")
    if rank > MAX_RANK:
        raise Damaged(f"its input {name!r} has {rank} dimensions")


def unnamed_dimension(input_name: str, axis: int) -> str:
    return "batch" if axis == 0 else f"{input_name}:{axis}"


def overall_precision(layers: Collection[Precision]) -> Precision:
    """From the precision of each layer that has weights."""
    kinds = set(layers) or {"fp32"}
    return kinds.pop() if len(kinds) == 1 else "mixed"

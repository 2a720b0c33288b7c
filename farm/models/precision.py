"""Names a model's precision from the types that its layers store and compute in."""

from collections.abc import Sequence
from dataclasses import dataclass

from farm.common.words import Precision
from farm.models.info import Quantisation

PRECISIONS: dict[str, Precision] = {
    "float64": "fp64",
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    **dict.fromkeys(("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"), "fp8"),
    "float4_e2m1fn": "fp4",
    **dict.fromkeys(("int16", "uint16"), "int16"),
    **dict.fromkeys(("int8", "uint8"), "int8"),
    **dict.fromkeys(("int4", "uint4"), "int4"),
    **dict.fromkeys(("int2", "uint2"), "int2"),
}
BY_BITS: dict[int, Precision] = {2: "int2", 4: "int4", 6: "int6", 8: "int8"}
FLOATS = ("float64", "float32", "float16", "bfloat16")


@dataclass(frozen=True)
class Layer:
    # None: it is of a kind that we do not know.
    precision: Precision | None
    quantisation: Quantisation | None = None


def precision_of(weights: str | None, activations: str | None = None) -> Precision | None:
    """A layer goes by its weights' type, except for 8-bit weights with 16-bit activations."""
    precision = PRECISIONS.get(weights or "")
    return "int16x8" if precision == "int8" and PRECISIONS.get(activations or "") == "int16" else precision


def overall_precision(layers: Sequence[Layer]) -> Precision | None:
    kinds = {layer.precision for layer in layers}
    if len(kinds - {None}) > 1:
        return "mixed"
    return kinds.pop() if len(kinds) == 1 else None


def overall_quantisation(layers: Sequence[Layer]) -> Quantisation | None:
    return next((layer.quantisation for layer in layers if layer.quantisation), None)

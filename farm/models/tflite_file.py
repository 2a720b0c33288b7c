import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tflite

from farm.common.words import Precision
from farm.models.info import (
    MAX_NAME_LENGTH,
    Damaged,
    Input,
    ModelInfo,
    Quantisation,
    check_input,
    check_input_count,
    overall_precision,
    unnamed_dimension,
)

DTYPES = {code: name.lower() for name, code in vars(tflite.TensorType).items() if name.isupper()}
WEIGHTED = {
    getattr(tflite.BuiltinOperator, name)
    for name in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV", "CONV_3D")
}
COMPILED_OPERATORS = {b"ethos-u": "ethosu", b"NeutronGraph": "neutron"}
EIGHT_BIT = ("int8", "uint8")
MAX_PARTS = 1_000_000


class _Mapped(mmap.mmap):
    """The parser copies a name by a slice, whatever length the file claims for it."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and len(range(*index.indices(len(self)))) > MAX_NAME_LENGTH:
            raise Damaged(f"it holds a name of over {MAX_NAME_LENGTH:,} bytes")
        return super().__getitem__(index)


def read_tflite(path: Path) -> ModelInfo:
    with path.open("rb") as file:
        # Not closed by hand: the parser's arrays point into it.
        data = _Mapped(file.fileno(), 0, access=mmap.ACCESS_READ)
    if data[4:8] != b"TFL3":
        raise Damaged("it lacks the TFL3 signature")
    try:
        model = tflite.Model.GetRootAs(data)
        _check_whole(model, len(data))
        graph = model.Subgraphs(0)
        check_input_count(graph.InputsLength())
        tensors = [graph.Tensors(graph.Inputs(i)) for i in range(graph.InputsLength())]
        inputs = [_input(tensor, i) for i, tensor in enumerate(tensors)]
        codes = (model.OperatorCodes(i).CustomCode() for i in range(model.OperatorCodesLength()))
        custom = {code for code in codes if code in COMPILED_OPERATORS}
        layers = list(_layers(model, graph))
        batch = [t.Shape(0) for t, spec in zip(tensors, inputs, strict=True) if spec.shape and spec.shape[0] == "batch"]
    except (struct.error, IndexError, TypeError, AttributeError):
        raise Damaged("it points beyond its own end") from None
    # A model that a vendor's compiler has rewritten has no ordinary layers left.
    by_inputs: list[Precision] = ["int8" for spec in inputs if spec.dtype in EIGHT_BIT]
    return ModelInfo(
        format="tflite",
        precision=overall_precision([precision for precision, _ in layers] or by_inputs),
        quantisation=next((style for _, style in layers if style), None),
        inputs=inputs,
        compiled_for=next((npu for code, npu in COMPILED_OPERATORS.items() if code in custom), None),
        stored_dims={"batch": batch[0]} if batch and batch[0] > 0 else {},
    )


def _indexes(count: int) -> range:
    if count > MAX_PARTS:
        raise Damaged(f"it claims a list of {count:,} parts")
    return range(count)


def _check_whole(model: Any, size: int) -> None:
    """A flatbuffer has no length or checksum, so a cut shows only when every part is visited."""
    for i in _indexes(model.BuffersLength()):
        buffer = model.Buffers(i)
        if buffer.DataLength():
            buffer.Data(buffer.DataLength() - 1)
        if buffer.Offset() + buffer.Size() > size:
            raise IndexError
    for i in _indexes(model.OperatorCodesLength()):
        model.OperatorCodes(i).Version()
        model.OperatorCodes(i).BuiltinCode()
    graph = model.Subgraphs(0)
    for i in _indexes(graph.TensorsLength()):
        tensor = graph.Tensors(i)
        if tensor.ShapeLength():
            tensor.Shape(tensor.ShapeLength() - 1)


def _input(tensor: Any, position: int) -> Input:
    name = (tensor.Name() or b"").decode(errors="replace") or f"input_{position}"
    check_input(name, tensor.ShapeLength())
    size_of = tensor.ShapeSignature if tensor.ShapeSignatureLength() else tensor.Shape
    sizes = [size_of(axis) for axis in range(tensor.ShapeLength())]
    shape = [size if size > 0 else unnamed_dimension(name, axis) for axis, size in enumerate(sizes)]
    found = Input(name=name, dtype=DTYPES.get(tensor.Type(), "unknown"), shape=shape)
    if (quantisation := tensor.Quantization()) and quantisation.ScaleLength() and 0 < quantisation.Scale(0) < 1e30:
        found.scale = quantisation.Scale(0)
        found.zero_point = quantisation.ZeroPoint(0) if quantisation.ZeroPointLength() else 0
    return found


def _layers(model: Any, graph: Any) -> Iterator[tuple[Precision, Quantisation | None]]:
    def dtype(index: int) -> str | None:
        return DTYPES.get(graph.Tensors(index).Type())

    stored_as = {}
    for i in _indexes(graph.OperatorsLength()):
        operator = graph.Operators(i)
        code = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        if code == tflite.BuiltinOperator.DEQUANTIZE:
            stored_as[operator.Outputs(0)] = dtype(operator.Inputs(0))
        elif code in WEIGHTED:
            weights = stored_as.get(operator.Inputs(1)) or dtype(operator.Inputs(1))
            if weights in EIGHT_BIT:
                yield "int8", "dynamic" if dtype(operator.Outputs(0)) == "float32" else "static"
            else:
                yield "fp16" if weights == "float16" else "fp32", None

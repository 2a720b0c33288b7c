from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from farm.common.limits import FILES_PER_JOB
from farm.common.words import Precision
from farm.models.info import (
    Damaged,
    Input,
    ModelInfo,
    Quantisation,
    check_input,
    check_input_count,
    overall_precision,
    unnamed_dimension,
)
from farm.models.onnx_skim import without_weights

WEIGHTED = {"Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU", "RNN", "FusedConv", "FusedGemm", "Attention"}
DYNAMIC = {"ConvInteger", "MatMulInteger", "DynamicQuantizeMatMul", "MatMulIntegerToFloat", "DynamicQuantizeLSTM"}
QOPERATOR = {"QLinearConv", "QLinearMatMul", "QGemm", "QAttention"}
# For this location, ONNX Runtime takes the offset as an address in its own memory.
IN_MEMORY = "*/_ORT_MEM_ADDR_/*"


def read_onnx(path: Path) -> ModelInfo:
    try:
        model = onnx.ModelProto.FromString(without_weights(path))
    except DecodeError:
        raise Damaged("it is not in ONNX's encoding") from None
    # The operator sets come last in the file, so a cut between two fields loses them.
    if not model.graph.output or not model.opset_import:
        raise Damaged("it has no graph or names no operator set")
    layers = [layer for graph in _graphs(model.graph) for layer in _layers(graph)]
    weights = {tensor.name for tensor in model.graph.initializer}
    fed = [value for value in model.graph.input if value.name not in weights]
    check_input_count(len(fed))
    return ModelInfo(
        format="onnx",
        precision=overall_precision([precision for precision, _ in layers]),
        quantisation=next((style for _, style in layers if style), None),
        inputs=[_input(value) for value in fed],
        external_files=_external_files(model),
        named_dims=sorted({d.dim_param for v in fed for d in v.type.tensor_type.shape.dim} - {""}),
        ir_version=model.ir_version,
        opset=next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), None),
    )


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _input(value: onnx.ValueInfoProto) -> Input:
    tensor = value.type.tensor_type
    for name in (value.name, *(dim.dim_param for dim in tensor.shape.dim)):
        # Protobuf gives bytes for a string that is not UTF-8.
        if not isinstance(name, str):
            raise Damaged("one of its names is not UTF-8")
        check_input(name, len(tensor.shape.dim))
    known = tensor.elem_type in onnx.helper.get_all_tensor_dtypes()
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name if known else "non-tensor"
    shape: list[int | str] = [
        dim.dim_value if dim.dim_value > 0 else dim.dim_param.strip("?") or unnamed_dimension(value.name, axis)
        for axis, dim in enumerate(tensor.shape.dim)
    ]
    return Input(name=value.name, dtype=dtype, shape=shape if tensor.HasField("shape") else None)


def _layers(graph: onnx.GraphProto) -> Iterator[tuple[Precision, Quantisation | None]]:
    """The precision of each layer with weights. Inputs say nothing: quantised models keep float ones."""
    constants = {tensor.name: tensor.data_type for tensor in graph.initializer}
    dequantised: set[str] = set()
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute:
            constants.update(dict.fromkeys(node.output, node.attribute[0].t.data_type))
        elif node.op_type == "DequantizeLinear":
            dequantised.update(node.output)
        elif node.op_type in DYNAMIC:
            yield "int8", "dynamic"
        elif node.op_type in QOPERATOR:
            yield "int8", "qoperator"
        elif node.op_type == "MatMulNBits":
            yield "mixed", "dynamic"
        elif node.op_type in WEIGHTED and len(node.input) > 1:
            if node.input[1] in dequantised:
                yield "int8", "qdq"
            elif node.input[1] in constants:
                yield "fp16" if constants[node.input[1]] == onnx.TensorProto.FLOAT16 else "fp32", None


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Wherever they are: a runtime also loads those of sparse tensors, functions and lists of graphs."""
    for field, value in message.ListFields():
        if field.message_type in (None, onnx.ValueInfoProto.DESCRIPTOR):
            continue
        for child in [value] if isinstance(value, Message) else value:
            yield from [child] if isinstance(child, onnx.TensorProto) else _tensors(child)


def _external_files(model: onnx.ModelProto) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for tensor in _tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            place = {entry.key: entry.value for entry in tensor.external_data}
            location, offset, length = (
                place.get("location", ""),
                int(place.get("offset", 0)),
                int(place.get("length", 0)),
            )
            if len(place) < len(tensor.external_data) or min(offset, length) < 0 or location == IN_MEMORY:
                raise Damaged("the place of one of its weights is not a part of one file")
            sizes[location] = max(sizes.get(location, 0), offset + length)
        if len(sizes) > FILES_PER_JOB:
            raise Damaged(f"it keeps its weights in over {FILES_PER_JOB:,} files")
    return sizes

from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from farm.models.info import Damaged, Input, ModelInfo, Quantisation, overall_precision, unnamed_dimension
from farm.models.onnx_skim import without_weights
from farm.words import Precision

WEIGHTED = {"Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU", "RNN", "FusedConv", "FusedGemm", "Attention"}
DYNAMIC = {"ConvInteger", "MatMulInteger", "DynamicQuantizeMatMul", "MatMulIntegerToFloat", "DynamicQuantizeLSTM"}
QOPERATOR = {"QLinearConv", "QLinearMatMul", "QGemm", "QAttention"}


def read_onnx(path: Path) -> ModelInfo:
    try:
        model = onnx.ModelProto.FromString(without_weights(path))
    except DecodeError:
        raise Damaged("it is not in ONNX's encoding") from None
    # The operator sets come last in the file, so a cut between two fields loses them.
    if not model.graph.output or not model.opset_import:
        raise Damaged("it has no graph or names no operator set")
    graphs = list(_graphs(model.graph))
    layers = [layer for graph in graphs for layer in _layers(graph)]
    weights = {tensor.name for tensor in model.graph.initializer}
    return ModelInfo(
        runtime="onnxruntime",
        precision=overall_precision([precision for precision, _ in layers]),
        quantisation=next((style for _, style in layers if style), None),
        inputs=[_input(value) for value in model.graph.input if value.name not in weights],
        external_files=_external_files(graphs),
        named_dims=sorted({d.dim_param for v in model.graph.input for d in v.type.tensor_type.shape.dim} - {""}),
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


def _external_files(graphs: list[onnx.GraphProto]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for graph in graphs:
        for tensor in [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]:
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                place = {entry.key: entry.value for entry in tensor.external_data}
                end = int(place.get("offset", 0)) + int(place.get("length", 0))
                location = place.get("location", "")
                sizes[location] = max(sizes.get(location, 0), end)
    return sizes

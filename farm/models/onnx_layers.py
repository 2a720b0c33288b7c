"""The precision of an ONNX graph's layers. Its inputs say little: quantised models keep float ones."""

import math
from collections.abc import Iterator

import onnx

from farm.models.info import Quantisation
from farm.models.precision import BY_BITS, FLOATS, PRECISIONS, Layer, precision_of

# In each, the second input is the weights.
WEIGHTED = {"Conv", "ConvTranspose", "DeformConv", "Gemm", "MatMul", "LSTM", "GRU", "RNN", "Attention"}
WEIGHTED |= {"FusedConv", "NhwcConv", "NhwcFusedConv", "FusedGemm", "FusedMatMul"}
# Each with the place of its weights.
DYNAMIC = dict.fromkeys(("ConvInteger", "MatMulInteger", "MatMulIntegerToFloat", "MatMulInteger16"), 1)
DYNAMIC |= dict.fromkeys(("DynamicQuantizeMatMul", "DynamicQuantizeLSTM"), 1)
QOPERATOR = {"QLinearConv": 3, "QLinearConvTranspose": 3, "QLinearMatMul": 3, "QGemm": 3, "QAttention": 1}
# Each with the attribute that gives the bits of a weight, which are 4 unless it does.
PACKED = {"MatMulNBits": "bits", "GatherBlockQuantized": "bits", "QMoE": "expert_weight_bits", "MatMulBnb4": ""}
# Their output holds their first input's values.
REARRANGING = {"Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Split", "Cast"}
# These keep quantised values on their grid.
SELECTING = {"Relu", "Clip", "MaxPool", "Pad", "Concat"}
# It holds a graph that a provider has compiled, in a form that only that provider reads.
COMPILED = "EPContext"


def dtype_name(code: int) -> str:
    known = code in onnx.helper.get_all_tensor_dtypes()
    if code == onnx.TensorProto.STRING:
        return "string"
    return onnx.helper.tensor_dtype_to_np_dtype(code).name if known else "unknown"


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Each comes before those inside it, which see its tensors."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def constants_in(graph: onnx.GraphProto) -> Iterator[tuple[str, onnx.TensorProto]]:
    for each in graphs_in(graph):
        yield from ((tensor.name, tensor) for tensor in each.initializer)
        yield from ((sparse.values.name, sparse.values) for sparse in each.sparse_initializer)
        for node in each.node:
            if node.op_type == "Constant" and node.attribute and node.output:
                yield node.output[0], node.attribute[0].t


def layers_of(graph: onnx.GraphProto) -> list[Layer]:
    """Those with weights. A graph that has none goes by what it computes in."""
    types = _Types(graph)
    layers, quantised_steps = [], []
    for node in (node for each in graphs_in(graph) for node in each.node):
        types.follow(node)
        if layer := _layer(node, types):
            layers.append(layer)
        elif node.op_type == "DequantizeLinear" and node.output:
            quantised_steps.append(Layer(precision_of(types.dequantised.get(node.output[0])), "qdq"))
        elif node.op_type.startswith("QLinear"):
            quantised_steps.append(Layer("int8", "qoperator"))
    return layers or [step for step in quantised_steps if step.precision] or _by_tensors(graph)


class _Types:
    """How each tensor's values were stored, as far as the nodes so far show."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.stored = {value.name: dtype_name(value.type.tensor_type.elem_type) for value in graph.input}
        constants = {name: dtype_name(tensor.data_type) for name, tensor in constants_in(graph)}
        self.stored |= constants
        self.constant = set(constants)
        # Floats that were made from quantised values, with the type of those.
        self.dequantised: dict[str, str | None] = {}

    def follow(self, node: onnx.NodeProto) -> None:
        if not (node.input and node.output):
            return
        source, target = node.input[0], node.output[0]
        zero_point = self.stored.get(node.input[2]) if len(node.input) > 2 else None
        if node.op_type == "QuantizeLinear":
            self.stored[target] = zero_point or dtype_name(_number(node, "output_dtype") or onnx.TensorProto.UINT8)
        elif node.op_type == "DynamicQuantizeLinear":
            self.stored[target] = "uint8"
        elif node.op_type == "DequantizeLinear":
            self.dequantised[target] = self.stored.get(source) or zero_point
        elif node.op_type in REARRANGING | SELECTING:
            if source in self.dequantised:
                self.dequantised.update(dict.fromkeys(node.output, self.dequantised[source]))
            if source in self.stored:
                self.stored.update(dict.fromkeys(node.output, self.stored[source]))
        elif node.op_type == "Mul" and source in self.constant and self.stored.get(source) not in (None, *FLOATS):
            # Weights that are dequantised by hand: cast, then scaled.
            self.dequantised[target] = self.stored[source]
        else:
            return
        if source in self.constant:
            self.constant.update(node.output)


def _layer(node: onnx.NodeProto, types: _Types) -> Layer | None:
    if node.op_type == COMPILED:
        return Layer(None)
    if node.op_type in PACKED:
        return Layer(BY_BITS.get(_number(node, PACKED[node.op_type]) or 4), "weight-only")
    if place := (DYNAMIC | QOPERATOR).get(node.op_type):
        weights = types.stored.get(node.input[place]) if len(node.input) > place else None
        return Layer(precision_of(weights) or "int8", "dynamic" if node.op_type in DYNAMIC else "qoperator")
    if node.op_type not in WEIGHTED or len(node.input) < 2:
        return None
    values, weights = node.input[:2]
    if node.op_type == "MatMul" and values in types.constant and weights not in types.constant:
        values, weights = weights, values
    if weights not in types.constant:
        return None
    if weights in types.dequantised:
        style: Quantisation = "qdq" if values in types.dequantised else "weight-only"
        return Layer(precision_of(types.dequantised[weights], types.dequantised.get(values)), style)
    stored = types.stored.get(weights)
    return Layer(precision_of(stored)) if stored in PRECISIONS else None


def _by_tensors(graph: onnx.GraphProto) -> list[Layer]:
    """The largest float constant, or else the first input or output that has a precision."""
    constants = sorted((tensor for _, tensor in constants_in(graph)), key=lambda tensor: -math.prod(tensor.dims[:8]))
    dtypes = [dtype for tensor in constants if tensor.dims and (dtype := dtype_name(tensor.data_type)) in FLOATS]
    ends = [dtype_name(value.type.tensor_type.elem_type) for value in [*graph.input, *graph.output]]
    dtypes += sorted(ends, key=lambda dtype: dtype not in FLOATS)
    return [Layer(PRECISIONS[dtype]) for dtype in dtypes if dtype in PRECISIONS][:1]


def _number(node: onnx.NodeProto, name: str) -> int | None:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), None)

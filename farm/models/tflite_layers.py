"""The precision of a TFLite graph's layers. Its inputs say little: quantised models may keep float ones."""

from collections.abc import Collection, Iterator

from farm.models.info import Quantisation
from farm.models.precision import FLOATS, PRECISIONS, Layer, precision_of
from farm.models.tflite_graph import Graph, Operator

# The places of each operator's values and weights among its inputs.
WEIGHTED = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "FULLY_CONNECTED", "BATCH_MATMUL", "SVDF"), (0, 1)),
    **dict.fromkeys(("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"), (0, 1)),
    # The input gate's weights come first, but may be left out.
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"), (0, 2)),
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"), (2, 1)),
}
# The custom operators that hold a compiled graph, each with its NPU. These NPUs compute only in integers.
INTEGER_NPUS = {"ethos-u": "ethosu", "NeutronGraph": "neutron", "NeutronOp": "neutron", "edgetpu-custom-op": "edgetpu"}
COMPILED = INTEGER_NPUS | {"DISPATCH_OP": "litert"}
# They stand at a model's ends, or between its precisions, so their own types say nothing of it.
CONVERTING = ("QUANTIZE", "DEQUANTIZE", "CAST")


def layers_of(graphs: Collection[Graph]) -> list[Layer]:
    """Those with weights. A model that has none goes by what it computes in."""
    if layers := [layer for graph in graphs for layer in _weighted(graph)]:
        return layers
    computed = [
        graph.dtype(tensor)
        for graph in graphs
        for operator in graph.operators
        for tensor in operator.outputs[:1]
        if operator.name not in CONVERTING
    ]
    ends = [graph.dtype(tensor) for graph in graphs for tensor in (*graph.inputs, *graph.outputs)]
    known = [dtype for dtype in computed if dtype in PRECISIONS] or [dtype for dtype in ends if dtype in PRECISIONS][:1]
    return [Layer(precision_of(dtype)) for dtype in known]


def _weighted(graph: Graph) -> Iterator[Layer]:
    # Weights that an operator unpacks when the model is loaded, each with the type that it is stored in.
    unpacked: dict[int, str | None] = {}
    for operator in graph.operators:
        inputs = operator.inputs
        if operator.name in ("DEQUANTIZE", "DENSIFY") and inputs:
            unpacked.update(dict.fromkeys(operator.outputs, unpacked.get(inputs[0]) or graph.dtype(inputs[0])))
        elif operator.name in COMPILED:
            yield _compiled(graph, operator)
        elif operator.name == "EMBEDDING_LOOKUP" and len(inputs) > 1 and graph.dtype(inputs[1]) not in FLOATS:
            rows = graph.dtype(operator.outputs[0]) if operator.outputs else None
            yield Layer(precision_of(graph.dtype(inputs[1])), "weight-only" if rows in FLOATS else "static")
        elif operator.name in WEIGHTED and len(inputs) > max(WEIGHTED[operator.name]):
            values, weights = (inputs[place] for place in WEIGHTED[operator.name])
            stored = weights in unpacked or (weights in graph.tensors and graph.tensors[weights].constant)
            # A product of two activations has no weights.
            if stored or operator.name != "BATCH_MATMUL":
                yield _layer(unpacked.get(weights) or graph.dtype(weights), graph.dtype(values), weights in unpacked)


def _layer(weights: str | None, values: str | None, unpacked: bool) -> Layer:
    style: Quantisation = "static" if values not in FLOATS else "weight-only" if unpacked else "dynamic"
    return Layer(precision_of(weights, values), None if weights in FLOATS else style)


def _compiled(graph: Graph, operator: Operator) -> Layer:
    """Its weights cannot be seen, but the tensors at its ends can."""
    ends = {graph.dtype(tensor) for tensor in (*operator.inputs, *operator.outputs)}
    if operator.name not in INTEGER_NPUS and (ends & {*FLOATS} or not ends & {"int8", "uint8", "int16"}):
        return Layer(None)
    return Layer("int16x8" if "int16" in ends else "int8", "static")

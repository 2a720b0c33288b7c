"""How values flow through an ONNX graph, and where they decide the amount of work."""

import onnx

from farm.models.onnx_layers import REARRANGING, constants_in, dtype_name, graphs_in
from farm.models.steering import Flow

# The inputs of each operator that set a size, of its output or of its work.
LENGTHS = {
    **dict.fromkeys(("ConstantOfShape", "HannWindow", "HammingWindow", "BlackmanWindow"), (0,)),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "TopK", "Pad", "OneHot", "Split", "Upsample", "DFT"), (1,)),
    **dict.fromkeys(("CenterCropPad", "AffineGrid", "Col2Im", "ReverseSequence"), (1,)),
    **dict.fromkeys(("LSTM", "GRU", "RNN", "DynamicQuantizeLSTM"), (4,)),
    **dict.fromkeys(("BeamSearch", "WhisperBeamSearch"), (1, 2, 3)),
    **dict.fromkeys(("GreedySearch", "Sampling"), (1, 2)),
    "Range": (0, 1, 2),
    "Slice": (1, 2, 4),
    "Resize": (2, 3),
    "STFT": (1, 3),
    "NonMaxSuppression": (2,),
    "GroupQueryAttention": (5, 6),
}
# They look at a tensor, and not at its values.
BLIND = {"Shape", "Size", "OptionalHasElement", "SequenceLength", "RandomNormalLike", "RandomUniformLike"}
COMPARISONS = {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


def flow_of(model: onnx.ModelProto) -> Flow:
    """Tensors go by their names, which a graph shares with those inside it."""
    flow = Flow()
    constants = dict(constants_in(model.graph))
    # Positions: the output of Range, or what is left of that once it is folded into a constant.
    positions = {name for name, tensor in constants.items() if _may_be_positions(tensor)}
    for node in (node for graph in graphs_in(model.graph) for node in graph.node):
        inputs = list(node.input)
        flow.decides([inputs[i] for i in LENGTHS.get(node.op_type, ()) if i < len(inputs) and inputs[i]], "length")
        spreads_positions = node.op_type in {*REARRANGING, "Expand", "Tile"} and positions.intersection(inputs[:1])
        if node.op_type == "Range" or spreads_positions:
            positions.update(node.output)
        if node.op_type in COMPARISONS and positions.intersection(inputs):
            flow.limits(name for name in inputs if name not in positions)
        _follow_bodies(node, flow)
        table = constants.get(inputs[0]) if node.op_type == "Gather" and inputs else None
        # What a token's embedding leads to is the model's own business.
        if node.op_type not in BLIND and not (table and len(table.dims) > 1):
            flow.passes(filter(None, inputs), filter(None, node.output))
    return flow


def _may_be_positions(tensor: onnx.TensorProto) -> bool:
    return dtype_name(tensor.data_type) in ("int32", "int64") and sum(size > 1 for size in tensor.dims) == 1


def _follow_bodies(node: onnx.NodeProto, flow: Flow) -> None:
    if node.op_type == "If":
        flow.decides(node.input[:1], "branch")
    if node.op_type == "Loop":
        flow.decides(filter(None, node.input[:2]), "loop")
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        results = [value.name for value in body.output]
        flow.passes(results, filter(None, node.output))
        for given, taken in zip(node.input, body.input, strict=False):
            flow.passes(filter(None, [given]), [taken.name])
        if node.op_type == "Loop":
            # A body returns whether to go on, and then what its next turn takes.
            flow.decides(results[:1], "loop")
            for result, taken in zip(results, body.input[1:], strict=False):
                flow.passes([result], [taken.name])

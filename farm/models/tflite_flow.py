"""How values flow through a TFLite model's graphs, and where they decide the amount of work."""

from farm.models.steering import Flow
from farm.models.tflite_graph import LEFT_OUT, Graph, Operator

# The inputs of each operator that set a size, of its output or of its work.
LENGTHS = {
    **dict.fromkeys(("FILL", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "TRANSPOSE_CONV"), (0,)),
    **dict.fromkeys(("RESHAPE", "BROADCAST_TO", "TILE", "TOPK_V2", "ONE_HOT", "SPLIT_V", "REVERSE_SEQUENCE"), (1,)),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "RFFT2D"), (1,)),
    **dict.fromkeys(("SLICE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND"), (2,)),
    "RANGE": (0, 1, 2),
    "STRIDED_SLICE": (1, 2, 3),
}
# They look at a tensor and not at its values, or look up a token, and what that leads to is the model's own business.
BLIND = ("SHAPE", "RANK", "ZEROS_LIKE", "EMBEDDING_LOOKUP")
REARRANGING = ("RESHAPE", "EXPAND_DIMS", "CAST", "BROADCAST_TO", "TILE")
COMPARISONS = ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


def flow_of(graphs: dict[int, Graph]) -> Flow:
    """A tensor goes by its graph's index and its own."""
    flow = Flow()
    for index, graph in graphs.items():
        # Positions: the output of RANGE, or what is left of that once it is folded into a constant.
        positions = {i for i, t in graph.tensors.items() if t.constant and t.rank and t.dtype in ("int32", "int64")}
        for operator in graph.operators:
            inputs = operator.inputs
            sizes = [inputs[place] for place in LENGTHS.get(operator.name, ()) if place < len(inputs)]
            flow.decides(_keys(index, sizes), "length")
            if operator.name == "RANGE" or (operator.name in REARRANGING and positions.intersection(inputs[:1])):
                positions.update(operator.outputs)
            if operator.name in COMPARISONS and positions.intersection(inputs):
                flow.limits(_keys(index, [tensor for tensor in inputs if tensor not in positions]))
            if operator.calls:
                _follow_calls(index, operator, graphs, flow)
            elif operator.name not in BLIND and not _looks_up_a_token(graph, operator):
                flow.passes(_keys(index, inputs), _keys(index, operator.outputs))
    return flow


def _keys(graph: int, tensors: list[int]) -> list[tuple[int, int]]:
    return [(graph, tensor) for tensor in tensors if tensor != LEFT_OUT]


def _looks_up_a_token(graph: Graph, operator: Operator) -> bool:
    table = graph.tensors.get(operator.inputs[0]) if operator.name == "GATHER" and operator.inputs else None
    return bool(table and table.constant and table.rank > 1)


def _follow_calls(index: int, operator: Operator, graphs: dict[int, Graph], flow: Flow) -> None:
    def link(source: int, sources: list[int], target: int, targets: list[int]) -> None:
        for given, taken in zip(sources, targets, strict=False):
            flow.passes([(source, given)], [(target, taken)])

    arguments, bodies = operator.inputs, operator.calls
    if operator.name == "IF":
        flow.decides(_keys(index, arguments[:1]), "branch")
        arguments = arguments[1:]
    if operator.name.endswith("WHILE"):
        condition, body = operator.calls
        flow.decides(_keys(condition, graphs[condition].outputs[:1]), "loop")
        bodies = [body]
        for called in operator.calls:
            link(body, graphs[body].outputs[: len(arguments)], called, graphs[called].inputs)
    for called in operator.calls:
        link(index, arguments, called, graphs[called].inputs)
    for called in bodies:
        link(called, graphs[called].outputs, index, operator.outputs)

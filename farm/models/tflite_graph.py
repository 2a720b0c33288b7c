"""A TFLite file's graphs as plain values, and the limits on reading them."""

import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tflite

from farm.models.info import MAX_NAME_LENGTH, Damaged

DTYPES = {code: name.lower() for name, code in vars(tflite.TensorType).items() if name.isupper()}
# Newer than the parser's schema.
DTYPES |= {19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}
OPERATORS = {code: name for name, code in vars(tflite.BuiltinOperator).items() if name.isupper()}
# The options of each operator that runs other graphs, and the fields that name those.
CALLERS = {
    "IF": (tflite.IfOptions, ("ThenSubgraphIndex", "ElseSubgraphIndex")),
    "WHILE": (tflite.WhileOptions, ("CondSubgraphIndex", "BodySubgraphIndex")),
    "STABLEHLO_WHILE": (tflite.StablehloWhileOptions, ("CondSubgraphIndex", "BodySubgraphIndex")),
    "STABLEHLO_COMPOSITE": (tflite.StableHLOCompositeOptions, ("DecompositionSubgraphIndex",)),
}
# In the whole file: parts may point to one another, so a small file can stand for a graph of any size.
MAX_PARTS = 3_000_000
LEFT_OUT = -1


@dataclass(frozen=True)
class Tensor:
    dtype: str
    rank: int
    constant: bool


@dataclass(frozen=True)
class Operator:
    # A built-in operator's name, or a custom one's own.
    name: str
    inputs: list[int]
    outputs: list[int]
    # The graphs that it runs.
    calls: list[int]


@dataclass(frozen=True)
class Graph:
    tensors: dict[int, Tensor]
    operators: list[Operator]
    inputs: list[int]
    outputs: list[int]

    def dtype(self, tensor: int) -> str | None:
        return self.tensors[tensor].dtype if tensor in self.tensors else None


class _Mapped(mmap.mmap):
    """The parser copies a name by a slice, whatever length the file claims for it."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and len(range(*index.indices(len(self)))) > MAX_NAME_LENGTH:
            raise Damaged(f"it holds a name of over {MAX_NAME_LENGTH:,} bytes")
        return super().__getitem__(index)


class TfliteFile:
    """A flatbuffer has no length or checksum, so a cut shows only when a part is visited, as the parser's error."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            # Not closed by hand: the parser's arrays point into it.
            data = _Mapped(file.fileno(), 0, access=mmap.ACCESS_READ)
        if data[4:8] != b"TFL3":
            raise Damaged("it lacks the TFL3 signature")
        self.model, self._parts = tflite.Model.GetRootAs(data), 0
        self._filled = {i for i in self.indexes(self.model.BuffersLength()) if self._is_filled(i, len(data))}
        self._names = [self._operator_name(i) for i in self.indexes(self.model.OperatorCodesLength())]

    def indexes(self, count: int) -> range:
        self._parts += count
        if self._parts > MAX_PARTS:
            raise Damaged(f"it claims over {MAX_PARTS:,} parts")
        return range(count)

    def graphs_from(self, first: int) -> dict[int, Graph]:
        """A graph, and all that it runs."""
        graphs, waiting = {}, [first]
        while waiting:
            if (index := waiting.pop()) not in graphs:
                graphs[index] = self._graph(index)
                waiting += [called for operator in graphs[index].operators for called in operator.calls]
        return graphs

    def _is_filled(self, index: int, file_size: int) -> bool:
        buffer = self.model.Buffers(index)
        if buffer.DataLength():
            buffer.Data(buffer.DataLength() - 1)
        if buffer.Offset() + buffer.Size() > file_size:
            raise IndexError
        return bool(buffer.DataLength() or buffer.Size())

    def _operator_name(self, index: int) -> str:
        code = self.model.OperatorCodes(index)
        code.Version()
        return (code.CustomCode() or b"").decode(errors="replace") or OPERATORS.get(code.BuiltinCode(), "unknown")

    def _graph(self, index: int) -> Graph:
        if not 0 <= index < self.model.SubgraphsLength():
            raise Damaged(f"it has no graph {index}")
        graph = self.model.Subgraphs(index)
        return Graph(
            tensors={i: self._tensor(graph.Tensors(i)) for i in self.indexes(graph.TensorsLength())},
            operators=[self._operator(graph.Operators(i)) for i in self.indexes(graph.OperatorsLength())],
            inputs=[graph.Inputs(i) for i in self.indexes(graph.InputsLength())],
            outputs=[graph.Outputs(i) for i in self.indexes(graph.OutputsLength())],
        )

    def _tensor(self, tensor: Any) -> Tensor:
        if rank := tensor.ShapeLength():
            tensor.Shape(rank - 1)
        return Tensor(DTYPES.get(tensor.Type(), "unknown"), rank, tensor.Buffer() in self._filled)

    def _operator(self, operator: Any) -> Operator:
        name, calls = self._names[operator.OpcodeIndex()], []
        if name in CALLERS and (table := operator.BuiltinOptions() or operator.BuiltinOptions2()):
            kind, fields = CALLERS[name]
            options = kind()
            options.Init(table.Bytes, table.Pos)
            calls = [getattr(options, field)() for field in fields]
        inputs = [operator.Inputs(i) for i in self.indexes(operator.InputsLength())]
        outputs = [operator.Outputs(i) for i in self.indexes(operator.OutputsLength())]
        # A called graph's ends are matched with these, once for each call.
        self.indexes(len(calls) * (len(inputs) + len(outputs)))
        return Operator(name, inputs, outputs, calls)

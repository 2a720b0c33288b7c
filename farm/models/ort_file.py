"""ONNX Runtime's own format: an ONNX graph as a flatbuffer. The field numbers are those of its ort.fbs."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from flatbuffers import number_types
from flatbuffers.table import Table

from farm.common.limits import GRAPH_BYTES
from farm.models.info import MAX_RANK, Damaged, ModelInfo
from farm.models.onnx_file import describe_onnx

MAX_PARTS = 2_000_000
# Protobuf nests a hundred messages, and a graph inside a graph takes three.
MAX_DEPTH = 24
TENSOR_TYPE, SEQUENCE_TYPE = 1, 2
FIXED_SIZE, NAMED_SIZE = 1, 2


def read_ort(path: Path) -> ModelInfo:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[4:8] != b"ORTM":
            raise Damaged("it lacks the ORTM signature")
        try:
            model = _model(_Part(data, struct.unpack_from("<I", data)[0], _Budget()).child(1))
        except (struct.error, IndexError, TypeError):
            raise Damaged("it points beyond its own end") from None
    return describe_onnx(model).model_copy(update={"format": "ort"})


class _Budget:
    """Parts may point to one another, so a small file can stand for a graph of any size."""

    def __init__(self) -> None:
        self._parts = self._bytes = 0

    def spend(self, parts: int, text_bytes: int = 0) -> None:
        self._parts += parts
        self._bytes += text_bytes
        if self._parts > MAX_PARTS or self._bytes > GRAPH_BYTES:
            raise Damaged("its graph has too many parts")


class _Part:
    """A table, whose fields go by number."""

    def __init__(self, data: mmap.mmap, position: int, budget: _Budget) -> None:
        budget.spend(1)
        self._data, self._table, self._budget = data, Table(data, position), budget

    def has(self, field: int) -> bool:
        return bool(self._table.Offset(4 + 2 * field))

    def number(self, field: int, kind: Any) -> int:
        return int(self._table.GetSlot(4 + 2 * field, 0, kind))

    def child(self, field: int) -> "_Part":
        if not self.has(field):
            raise Damaged("a part of its graph is missing")
        return _Part(self._data, self._table.Indirect(self._place(field)), self._budget)

    def children(self, field: int) -> Iterator["_Part"]:
        for place in self.items(field, 4):
            yield _Part(self._data, self._table.Indirect(place), self._budget)

    def text(self, field: int) -> str:
        return self._text_at(self._place(field)) if self.has(field) else ""

    def texts(self, field: int) -> list[str]:
        return [self._text_at(place) for place in self.items(field, 4)]

    def sizes(self, field: int) -> list[int]:
        return [struct.unpack_from("<q", self._data, place)[0] for place in self.items(field, 8)[:MAX_RANK]]

    def items(self, field: int, width: int) -> range:
        """Where each item of a list lies. Raises `IndexError` if the file ends before the list does."""
        return self._span(self._place(field), width) if self.has(field) else range(0)

    def _place(self, field: int) -> int:
        return int(self._table.Pos + self._table.Offset(4 + 2 * field))

    def _span(self, place: int, width: int) -> range:
        start = self._table.Indirect(place) + 4
        end = start + width * struct.unpack_from("<I", self._data, start - 4)[0]
        if end > len(self._data):
            raise IndexError
        return range(start, end, width)

    def _text_at(self, place: int) -> str:
        span = self._span(place, 1)
        self._budget.spend(1, len(span))
        return self._data[span.start : span.stop].decode()


def _model(part: _Part) -> onnx.ModelProto:
    model = onnx.ModelProto(ir_version=part.number(0, number_types.Int64Flags))
    # The producer's name and the like are written first, and so are the first to go when the file is cut.
    for field in (2, 3, 4, 6, 8):
        part.items(field, 1)
    for entry in part.children(1):
        model.opset_import.add(domain=entry.text(0), version=entry.number(1, number_types.Int64Flags))
    _fill_graph(model.graph, part.child(7), depth=0)
    return model


def _fill_graph(graph: onnx.GraphProto, part: _Part, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Damaged("its graph is nested too deeply")
    for tensor in part.children(0):
        _fill_tensor(graph.initializer.add(), tensor)
    for sparse in part.children(7):
        _fill_tensor(graph.sparse_initializer.add().values, sparse.child(0))
    values = {value.text(0): value for value in part.children(1)}
    for ends, field in ((graph.input, 5), (graph.output, 6)):
        for name in part.texts(field):
            end = ends.add(name=name)
            if name in values and values[name].has(2):
                _fill_type(end.type, values[name].child(2))
    for each in part.children(2):
        node = graph.node.add(op_type=each.text(5), input=each.texts(8), output=each.texts(9))
        for attribute in each.children(10):
            added = node.attribute.add(name=attribute.text(0), i=attribute.number(4, number_types.Int64Flags))
            if attribute.has(6):
                _fill_tensor(added.t, attribute.child(6))
            if attribute.has(7):
                _fill_graph(added.g, attribute.child(7), depth + 1)


def _fill_tensor(tensor: onnx.TensorProto, part: _Part) -> None:
    tensor.name, tensor.data_type = part.text(0), part.number(3, number_types.Int32Flags)
    tensor.dims.extend(part.sizes(2))
    # The values are not read, but they must all be there.
    part.items(4, 1)


def _fill_type(kind: onnx.TypeProto, part: _Part) -> None:
    if part.number(1, number_types.Uint8Flags) == SEQUENCE_TYPE:
        kind, part = kind.sequence_type.elem_type, part.child(2).child(0)
    if part.number(1, number_types.Uint8Flags) != TENSOR_TYPE:
        kind.map_type.SetInParent()
        return
    tensor = part.child(2)
    kind.tensor_type.elem_type = tensor.number(0, number_types.Int32Flags)
    if not tensor.has(1):
        return
    kind.tensor_type.shape.SetInParent()
    for each in tensor.child(1).children(0):
        dim, size = kind.tensor_type.shape.dim.add(), each.child(0)
        if size.number(0, number_types.Int8Flags) == FIXED_SIZE:
            dim.dim_value = size.number(1, number_types.Int64Flags)
        elif size.number(0, number_types.Int8Flags) == NAMED_SIZE:
            dim.dim_param = size.text(2)

"""Copies an ONNX file without its weights. `onnx.load` would hold gigabytes to tell us a few shapes."""

from pathlib import Path
from typing import BinaryIO

from farm.limits import GRAPH_BYTES, KIB
from farm.models.info import Damaged

# Protobuf field numbers from onnx.proto: which fields lead to tensors, and which hold a tensor's values.
CHILDREN = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {},
}
TENSOR_VALUES = {4, 5, 6, 7, 9, 10, 11}
FIXED_WIDTHS = {1: 8, 5: 4}
VARINT, DELIMITED = 0, 2
MAX_DEPTH = 64
MAX_FIELDS = 2_000_000


def without_weights(path: Path) -> bytes:
    with path.open("rb") as file:
        return _Skimmer(file).message("model", path.stat().st_size, depth=0)


class _Skimmer:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._bytes_kept = 0
        self._fields = 0

    def message(self, kind: str, end: int, depth: int) -> bytes:
        kept = bytearray()
        while self._file.tell() < end:
            self._fields += 1
            if depth > MAX_DEPTH or self._fields > MAX_FIELDS:
                raise Damaged("its graph is nested too deeply or has too many parts")
            key = self._varint()
            number, wire_type = divmod(key, 8)
            if wire_type == VARINT:
                kept += _encode(key) + _encode(self._varint())
            elif wire_type in FIXED_WIDTHS:
                kept += _encode(key) + self._file.read(FIXED_WIDTHS[wire_type])
            elif wire_type == DELIMITED:
                body = self._delimited(kind, number, end, depth)
                kept += _encode(key) + _encode(len(body)) + body
            else:
                raise Damaged("it is not in ONNX's encoding")
        return bytes(kept)

    def _delimited(self, kind: str, number: int, end: int, depth: int) -> bytes:
        length = self._varint()
        stop = self._file.tell() + length
        if stop > end:
            raise Damaged(f"it ends {stop - end:,} bytes early")
        if kind == "tensor" and number in TENSOR_VALUES:
            self._file.seek(stop)
            return b""
        if number in CHILDREN[kind] and length > KIB:
            return self.message(CHILDREN[kind][number], stop, depth + 1)
        self._bytes_kept += length
        if self._bytes_kept > GRAPH_BYTES:
            raise Damaged("its graph is too large, even without the weights")
        return self._file.read(length)

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._file.read(1)
            if not byte:
                raise Damaged("it ends in the middle of a field")
            value |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80:
                return value
        raise Damaged("it is not in ONNX's encoding")


def _encode(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])

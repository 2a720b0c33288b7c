"""Number types that NumPy lacks. Their values are held in a wider type, and become bits only for the runtime."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

# The bits of the exponent and of the mantissa, the exponent's bias, and the codes that are no finite number.
SMALL_FLOATS = {
    "float8_e4m3fn": (4, 3, 7, [0x7F, 0xFF]),
    "float8_e4m3fnuz": (4, 3, 8, [0x80]),
    "float8_e5m2": (5, 2, 15, [0x7C, 0x7D, 0x7E, 0x7F, 0xFC, 0xFD, 0xFE, 0xFF]),
    "float8_e5m2fnuz": (5, 2, 16, [0x80]),
    "float4_e2m1fn": (2, 1, 1, []),
}
POWER_OF_TWO = "float8_e8m0fnu"
INTEGERS = {"int4": 4, "uint4": 4, "int2": 2, "uint2": 2}
BITS = {**dict.fromkeys(SMALL_FLOATS, 8), **INTEGERS, "bfloat16": 16, POWER_OF_TWO: 8, "float4_e2m1fn": 4}


def held_as(dtype: str) -> Any:
    if dtype in INTEGERS:
        return np.dtype(np.uint8 if dtype.startswith("u") else np.int8)
    return np.dtype(np.float32 if dtype in BITS else dtype)


def to_codes(values: Any, dtype: str) -> Any:
    """The bits of each value, or of the nearest finite one that the type has. A tie goes to the even code."""
    table = _values_by_code(dtype)
    finite = np.flatnonzero(np.isfinite(table) & ~((table == 0) & np.signbit(table)))
    codes = finite[np.argsort(table[finite])]
    wanted, sizes = np.asarray(values, np.float64), table[codes].astype(np.float64)
    above = np.clip(np.searchsorted(sizes, wanted), 1, len(codes) - 1)
    middle = (sizes[above - 1] + sizes[above]) / 2
    upwards = (wanted > middle) | ((wanted == middle) & (codes[above] % 2 == 0))
    nearest = np.where(upwards, codes[above], codes[above - 1])
    # A mask's -inf stays so, where the type has it.
    for is_special in (np.isnan, np.isposinf, np.isneginf):
        for code in np.flatnonzero(is_special(table))[-1:]:
            nearest = np.where(is_special(wanted), code, nearest)
    return nearest.astype(np.uint16 if BITS[dtype] > 8 else np.uint8)


def to_packed(values: Any, dtype: str) -> Any:
    """An array of the same shape, whose memory begins with the codes. In a byte, the first has the lowest bits."""
    codes, bits = to_codes(values, dtype), BITS[dtype]
    if bits >= 8:
        return codes
    stream = np.unpackbits(codes.reshape(-1, 1), axis=1, count=bits, bitorder="little")
    packed, memory = np.packbits(stream, bitorder="little"), np.zeros(codes.size, np.uint8)
    memory[: packed.size] = packed
    return memory.reshape(codes.shape)


def packed_bytes(count: int, dtype: str) -> int:
    return (count * BITS[dtype] + 7) // 8


def from_packed(memory: bytes, shape: list[int], dtype: str) -> Any:
    codes, bits = np.frombuffer(memory, np.uint16 if BITS[dtype] > 8 else np.uint8), BITS[dtype]
    if bits < 8:
        stream = np.unpackbits(codes.view(np.uint8), bitorder="little").reshape(-1, bits)
        codes = np.packbits(stream, axis=1, bitorder="little").reshape(-1)[: int(np.prod(shape))]
    return _values_by_code(dtype)[codes].reshape(shape)


@functools.lru_cache(maxsize=None)
def _values_by_code(dtype: str) -> Any:
    count = 2 ** BITS[dtype]
    codes = np.arange(count)
    if dtype in INTEGERS:
        signed = np.where(codes < count // 2, codes, codes - count)
        return (codes if dtype.startswith("u") else signed).astype(held_as(dtype))
    if dtype == "bfloat16":
        # It is the upper half of a float32.
        return (codes.astype(np.uint32) << 16).view(np.float32)
    if dtype == POWER_OF_TWO:
        return np.append(2.0 ** (codes[:-1] - 127), np.nan).astype(np.float32)
    exponent_bits, mantissa_bits, bias, not_finite = SMALL_FLOATS[dtype]
    exponent, fraction = (codes >> mantissa_bits) % 2**exponent_bits, codes % 2**mantissa_bits / 2**mantissa_bits
    sizes = np.where(exponent == 0, fraction * 2.0 ** (1 - bias), (1 + fraction) * 2.0 ** (exponent - bias))
    values = np.where(codes < count // 2, sizes, -sizes).astype(np.float32)
    values[not_finite] = np.nan
    if dtype == "float8_e5m2":
        values[[0x7C, 0xFC]] = np.inf, -np.inf
    return values

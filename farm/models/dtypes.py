"""The types of input that can be fed. They have NumPy's names, or else those of ml_dtypes."""

STRING = "string"
# A text that a model can also take for a number.
DEFAULT_TEXT = "1"
NUMPY_FLOATS = ("float16", "float32", "float64", "complex64", "complex128")
# agent/narrow_types.py makes their bits.
NARROW_FLOATS = (
    "bfloat16",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float4_e2m1fn",
)
NARROW_INTEGERS = {"int4": "int8", "uint4": "uint8", "int2": "int8", "uint2": "uint8"}
FLOATS = (*NUMPY_FLOATS, *NARROW_FLOATS)
WHOLE_RANGES = {
    "bool": (0, 1),
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (2, 4, 8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (2, 4, 8, 16, 32, 64)},
}
DTYPES = (*FLOATS, *WHOLE_RANGES, STRING)
# Every harness and tool has these.
PLAIN_DTYPES = {"float16", "float32", "float64", *WHOLE_RANGES} - set(NARROW_INTEGERS)


def held_as(dtype: str) -> str:
    """The NumPy type in which a board holds such values."""
    if dtype == STRING:
        return "object"
    return "float32" if dtype in NARROW_FLOATS else NARROW_INTEGERS.get(dtype, dtype)

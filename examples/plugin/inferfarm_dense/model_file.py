"""The .dense format: a line such as `dense 64 32 10`, which gives the widths of the input and of each layer, and then
each layer's matrix in little-endian float32."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from farm.plugin import Damaged, Input, ModelFormat, ModelInfo

FIRST_LINE = re.compile(rb"dense( [1-9]\d{0,5}){2,100}\n")
MAX_LINE_BYTES = 1000
BYTES_PER_WEIGHT = 4


def read_model(path: Path) -> ModelInfo:
    """This runs on the server, on whatever a user uploads."""
    with path.open("rb") as file:
        line = file.readline(MAX_LINE_BYTES)
    if not FIRST_LINE.fullmatch(line):
        raise Damaged("its first line is not `dense` and from 2 to 100 widths")
    widths = [int(word) for word in line.split()[1:]]
    weights = sum(rows * columns for rows, columns in itertools.pairwise(widths))
    if path.stat().st_size != len(line) + weights * BYTES_PER_WEIGHT:
        raise Damaged(f"it does not hold the {weights:,} weights that its first line calls for")
    inputs = [Input(name="x", dtype="float32", shape=[1, widths[0]])]
    return ModelInfo(format="dense", precision="fp32", inputs=inputs)


def write_model(path: Path, widths: Sequence[int], seed: int = 0) -> Path:
    """With random weights."""
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        file.write(f"dense {' '.join(map(str, widths))}\n".encode())
        for rows, columns in itertools.pairwise(widths):
            file.write(random.normal(0, rows**-0.5, (rows, columns)).astype("<f4").tobytes())
    return path


def write_tiny_model(folder: Path) -> Path:
    return write_model(folder / "tiny.dense", [64, 32, 10])


DENSE = ModelFormat("dense", [".dense"], read_model)

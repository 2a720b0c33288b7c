"""One convolution with random weights."""

from pathlib import Path

import numpy as np

LAYERS = "Input in 0 1 x 0=32 1=32 2=8\nConvolution conv 1 1 x y 0=8 1=3 6=576\n"


def write_tiny_model(folder: Path) -> Path:
    (folder / "tiny.param").write_text(f"7767517\n2 2\n{LAYERS}", encoding="ascii")
    weights = np.random.default_rng(0).normal(0, 0.1, 576).astype("<f4")
    # The four zero bytes say that float32 follows.
    (folder / "tiny.bin").write_bytes(bytes(4) + weights.tobytes())
    return folder / "tiny.param"

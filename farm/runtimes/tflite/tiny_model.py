"""One int8 convolution with random weights, in a form that the oldest BSPs load."""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tflite


def write_tiny_model(folder: Path) -> Path:
    (folder / "tiny.tflite").write_bytes(_quantised_tflite(np.random.default_rng(0)))
    return folder / "tiny.tflite"


def _quantised_tflite(random: np.random.Generator) -> bytes:
    builder = flatbuffers.Builder()

    def table(kind: str, **fields: Any) -> int:
        made = {name: builder.CreateNumpyVector(v) if isinstance(v, np.ndarray) else v for name, v in fields.items()}
        getattr(tflite, f"{kind}Start")(builder)
        for name, value in made.items():
            getattr(tflite, f"{kind}Add{name}")(builder, value)
        return int(getattr(tflite, f"{kind}End")(builder))

    def tables(*offsets: int) -> int:
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())

    def integers(*values: int) -> Any:
        return np.array(values, np.int32)

    def tensor(name: str, shape: Any, scale: float, buffer: int = 0, kind: int = tflite.TensorType.INT8) -> int:
        scales = table("QuantizationParameters", Scale=np.array([scale], np.float32), ZeroPoint=np.zeros(1, np.int64))
        return table(
            "Tensor", Name=builder.CreateString(name), Shape=shape, Type=kind, Buffer=buffer, Quantization=scales
        )

    image, conv = integers(1, 32, 32, 8), tflite.BuiltinOperator.CONV_2D
    tensors = tables(
        tensor("image", image, 0.125),
        tensor("kernel", integers(8, 3, 3, 8), 0.125, buffer=1),
        tensor("bias", integers(8), 0.125**2, buffer=2, kind=tflite.TensorType.INT32),
        tensor("features", image, 1),
    )
    options = {"BuiltinOptionsType": tflite.BuiltinOptions.Conv2DOptions}
    options["BuiltinOptions"] = table("Conv2DOptions", StrideW=1, StrideH=1)
    operators = tables(table("Operator", Inputs=integers(0, 1, 2), Outputs=integers(3), **options))
    graph = table("SubGraph", Tensors=tensors, Inputs=integers(0), Outputs=integers(3), Operators=operators)
    kernel = random.integers(-4, 5, 576, np.int8).view(np.uint8)
    buffers = tables(table("Buffer"), table("Buffer", Data=kernel), table("Buffer", Data=np.zeros(32, np.uint8)))
    codes = tables(table("OperatorCode", DeprecatedBuiltinCode=conv, BuiltinCode=conv, Version=3))
    builder.Finish(table("Model", Version=3, OperatorCodes=codes, Subgraphs=tables(graph), Buffers=buffers), b"TFL3")
    return bytes(builder.Output())

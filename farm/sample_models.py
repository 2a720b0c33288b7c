"""Models with random weights, made on the spot: the demo's pair, and the doctor's tiny one in each format."""

import importlib.util
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import flatbuffers
import numpy as np
import onnx
import tflite
from onnx import TensorProto, helper, numpy_helper

from farm.errors import BadInput

IMAGE = [1, 3, 160, 160]
# Output channels and stride of each 3x3 convolution.
LAYERS = [(32, 2), (64, 2), (64, 1), (128, 2), (128, 1), (256, 2)]
CLASSES = 100


def write_demo_models(folder: Path) -> dict[str, Path]:
    if importlib.util.find_spec("onnxruntime") is None:
        raise BadInput("The demo needs ONNX Runtime. In the checkout, run: pip install '.[demo]'")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.quantization import QuantType, quantize_static

    random = np.random.default_rng(0)
    float_path, int8_path = folder / "convnet-fp32.onnx", folder / "convnet-int8.onnx"
    onnx.save(_network(random, IMAGE, LAYERS, opset=13), float_path)
    images = ({"image": random.random(IMAGE, np.float32)} for _ in range(8))
    calibration: Any = SimpleNamespace(get_next=lambda: next(images, None))
    # The quantiser logs advice that is meant for trained models.
    logging.disable(logging.WARNING)
    try:
        quantize_static(float_path, int8_path, calibration, activation_type=QuantType.QUInt8, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
    return {path.stem: path for path in (float_path, int8_path)}


def write_sample_model(folder: Path, board: Mapping[str, Any]) -> Path:
    """One that this board has a runtime for: the demo's float network if it can run ONNX."""
    inventory, tiny = board["inventory"], write_tiny_models(folder)
    has = {name for name, found in inventory["runtimes"].items() if found["version"]} | set(inventory["tools"])
    if not has & {"onnxruntime", "onnxruntime_perf_test"}:
        return tiny["doctor-tflite" if has & {"tflite", "benchmark_model"} else "doctor-param"]
    onnx.save(_network(np.random.default_rng(0), IMAGE, LAYERS, opset=11), folder / "convnet.onnx")
    return folder / "convnet.onnx"


def write_tiny_models(folder: Path) -> dict[str, Path]:
    """One convolution each, in forms that the oldest BSPs load."""
    paths = {f"doctor-{kind}": folder / f"tiny.{kind}" for kind in ("onnx", "tflite", "param")}
    random = np.random.default_rng(0)
    onnx.save(_network(random, [1, 3, 32, 32], [(8, 1)], opset=11), paths["doctor-onnx"])
    paths["doctor-tflite"].write_bytes(_quantised_tflite(random))
    layers = "Input in 0 1 x 0=32 1=32 2=8\nConvolution conv 1 1 x y 0=8 1=3 6=576\n"
    paths["doctor-param"].write_text(f"7767517\n2 2\n{layers}", encoding="ascii")
    # The four zero bytes say that float32 follows.
    (folder / "tiny.bin").write_bytes(bytes(4) + random.normal(0, 0.1, 576).astype("<f4").tobytes())
    return paths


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


def _network(
    random: np.random.Generator, shape: list[int], layers: list[tuple[int, int]], opset: int
) -> onnx.ModelProto:
    nodes, weights = [], []

    def weight(name: str, *shape: int) -> str:
        values = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        weights.append(numpy_helper.from_array(values.astype(np.float32), name))
        return name

    previous, channels = "image", shape[1]
    for i, (width, stride) in enumerate(layers):
        inputs = [previous, weight(f"kernel{i}", width, channels, 3, 3)]
        nodes.append(helper.make_node("Conv", inputs, [f"conv{i}"], f"conv{i}", pads=[1] * 4, strides=[stride] * 2))
        nodes.append(helper.make_node("Relu", [f"conv{i}"], [f"relu{i}"], f"relu{i}"))
        previous, channels = f"relu{i}", width
    nodes += [
        helper.make_node("GlobalAveragePool", [previous], ["pooled"], "pool"),
        helper.make_node("Flatten", ["pooled"], ["features"], "flatten"),
        helper.make_node(
            "Gemm", ["features", weight("classifier", CLASSES, channels)], ["scores"], "classify", transB=1
        ),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, CLASSES])
    graph = helper.make_graph(nodes, "convnet", [image], [scores], weights)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=helper.find_min_ir_version_for(imports))

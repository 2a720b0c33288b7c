"""Models with random weights, made on the spot: the demo's pair, and the doctor's tiny one."""

import importlib.util
import logging
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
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


def write_sample_model(folder: Path) -> Path:
    """The demo's float network, in a form that the oldest BSPs load."""
    onnx.save(_network(np.random.default_rng(0), IMAGE, LAYERS, opset=11), folder / "convnet.onnx")
    return folder / "convnet.onnx"


def write_tiny_model(folder: Path) -> Path:
    onnx.save(_network(np.random.default_rng(0), [1, 3, 32, 32], [(8, 1)], opset=11), folder / "tiny.onnx")
    return folder / "tiny.onnx"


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

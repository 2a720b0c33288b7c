"""The stand-in benchmark_model's files of inputs and outputs. The real LiteRT computes them.

From tensorflow/lite in nxp-imx/tensorflow-imx lf-6.1.36_2.1.0, and seen with the real 2.14:
- the lists of inputs, their sizes and the outputs' file: tools/benchmark/benchmark_tflite_model.cc
- the table of tensors: optional_debug_tools.cc
"""

import os
import re
import site
import sys
from pathlib import Path

from hardware import CONFIG

# Each with the first release of TFLite that NXP ships with it.
FLAGS = {"input_layer_value_files": (2, 4), "print_postinvoke_state": (2, 6), "output_filepath": (2, 11)}


def input_files(flags):
    """In the order of --input_layer, which is taken to be the model's."""
    items = [re.split(r"(?<!:):(?!:)", item) for item in flags["input_layer_value_files"].split(",")]
    if any(len(item) != 2 for item in items):
        sys.exit("ERROR: Wrong input value file item specified.\nERROR: Benchmarking failed.")
    files = {name.replace("::", ":"): Path(path) for name, path in items}
    return [files[name].read_bytes() for name in flags["input_layer"].split(",")]


def compute(flags, unit):
    """Loading a runtime is slow, so only on a board that `computes`. Elsewhere no file is written."""
    contents = input_files(flags)
    if not (flags.get("output_filepath") and CONFIG.get("computes")):
        return
    site.main()
    import numpy as np
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(flags["graph"])
    for tensor, shape in zip(interpreter.get_input_details(), flags["input_layer_shape"].split(":"), strict=True):
        interpreter.resize_tensor_input(tensor["index"], [int(size) for size in shape.split(",") if size])
    interpreter.allocate_tensors()
    for tensor, content in zip(interpreter.get_input_details(), contents, strict=True):
        if len(content) != np.prod(tensor["shape"]) * np.dtype(tensor["dtype"]).itemsize:
            os.abort()
        interpreter.set_tensor(tensor["index"], np.frombuffer(content, tensor["dtype"]).reshape(tensor["shape"]))
    interpreter.invoke()
    outputs = [(tensor, interpreter.get_tensor(tensor["index"])) for tensor in interpreter.get_output_details()]
    step = -1 if unit != "cpu" and CONFIG.get("scrambles_outputs") else 1
    Path(flags["output_filepath"]).write_bytes(b"".join(values.ravel()[::step].tobytes() for _, values in outputs))
    if flags["print_postinvoke_state"] == "true":
        print("\n====Printing out TfLite interpreter post-invoke state begins====")
        print(f"-----------Subgraph-0 has {len(interpreter.get_tensor_details())} tensors and 1 nodes------------")
        for tensor, values in outputs:
            kinds = f"{'kTfLite' + values.dtype.name.title():<15} {'kTfLiteArenaRw':<18}"
            shape = f"[{','.join(map(str, values.shape))}]" if values.shape else "(null)"
            size = f"{values.nbytes:<8} / {values.nbytes / 2**20:.2f}"
            print(f"Tensor {tensor['index']:3} {tensor['name'][:25]:<25} {kinds} {size} {shape} [0, {values.nbytes})")

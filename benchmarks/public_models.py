"""Holds the readers against the runtimes, on every model below some folders.

Usage: python benchmarks/public_models.py FOLDER...

Of each model that its runtime loads, the reader must find the inputs that the runtime finds, and planning must accept
it. The agent then runs it: on the samples of ONNX's `test_data_set_0` where there are any, and else on made-up values.
Each model gets a process of its own, since runtimes crash on some. The status is 1 if any was refused or misread.
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ncnn
import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from agent.inputs import make_samples
from farm.errors import BadInput
from farm.jobs.files import DiskFiles
from farm.jobs.run_spec import Feed
from farm.jobs.spec import ModelSpec
from farm.models.arrays import read_arrays
from farm.models.dtypes import DTYPES, STRING, held_as
from farm.models.info import Input
from farm.planning.feeds import Feeder
from farm.planning.model_files import store_model
from farm.runtimes.registry import default_runtime, find_format
from farm.runtimes.runtime import Runtime

SECONDS = 60
FAULTS = ("refused", "misread")
# A name, and where the runtime says so, a type and a shape with None for a dynamic size.
Seen = tuple[str | None, str | None, list[int | None] | None]


def onnxruntime_inputs(path: Path) -> list[Seen]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    seen: list[Seen] = []
    for item in onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]).get_inputs():
        dtype = item.type.rpartition("(")[2].rstrip(")").lower()
        dtype = {"float": "float32", "double": "float64", "float8e8m0": "float8e8m0fnu"}.get(dtype, dtype)
        shape = [size if isinstance(size, int) else None for size in item.shape]
        seen.append((item.name, None if "map(" in item.type else dtype, shape or None))
    return seen


def tflite_inputs(path: Path) -> list[Seen]:
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    return [
        (None, np.dtype(item["dtype"]).name, [None if size < 0 else size for size in item["shape_signature"]])
        for item in interpreter.get_input_details()
    ]


def ncnn_inputs(path: Path) -> list[Seen]:
    net = ncnn.Net()
    if net.load_param(str(path)):
        raise ValueError
    return [(name, None, None) for name in net.input_names()]


def agrees(item: Input, seen: Seen) -> bool:
    name, dtype, shape = seen
    dtypes = (None, item.dtype.replace("_", ""), "bytes" if item.dtype == STRING else held_as(item.dtype))
    sizes = [size if isinstance(size, int) else None for size in item.shape or []]
    return name in (None, item.name) and dtype in dtypes and (shape in (None, sizes) or item.sequence)


def stored_samples(path: Path, inputs: list[Input]) -> dict[str, Any]:
    """Empty unless there is a tensor for every input. Beside several models, nothing says whose the samples are."""
    if len(list(path.parent.glob("*.onnx"))) > 1:
        return {}
    files = [path.parent / f"test_data_set_0/input_{index}.pb" for index in range(len(inputs))]
    if not all(file.exists() for file in files) or any(item.sequence or item.optional for item in inputs):
        return {}
    arrays = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    return {
        item.name: array.astype(str if item.dtype == STRING else held_as(item.dtype))
        for item, array in zip(inputs, arrays, strict=True)
    }


def plan(path: Path, npz: Path) -> tuple[list[Input], list[Feed]]:
    """With what a user would be asked for: the sizes that the file leaves open."""
    model = store_model("model", ModelSpec(file=path.name), DiskFiles(path.parent))
    inputs, keys = model.info.inputs, dict[str, Any](file=path.name)
    if all(item.dtype in DTYPES for item in inputs) and (samples := stored_samples(path, inputs)):
        np.savez(npz, **samples)
        keys["inputs"] = str(npz)
    else:
        dynamic = {dim for item in inputs for dim in item.shape or [] if isinstance(dim, str)}
        keys["dims"] = dict.fromkeys(dynamic, 1) | model.info.stored_dims
        unknown = [3, 320, 320] if path.suffix == ".param" else [1]
        keys["shapes"] = {item.name: unknown for item in inputs if item.shape is None}
    arrays = read_arrays(npz.name, npz) if npz.exists() else {}
    return inputs, Feeder(ModelSpec.model_validate(keys), model, arrays).feeds(None)


def examine(path: Path, runtime: Runtime, npz: Path, pipe: Connection) -> None:
    """Before each step it sends what the outcome is, should that step crash."""
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    outcome = "not loaded by the runtime"
    try:
        pipe.send((outcome, ""))
        seen = {"onnxruntime": onnxruntime_inputs, "tflite": tflite_inputs, "ncnn": ncnn_inputs}[runtime.name](path)
        pipe.send((outcome := "refused", "crashed"))
        inputs, feeds = plan(path, npz)
        if len(inputs) != len(seen) or not all(map(agrees, inputs, seen)):
            pipe.send(("misread", f"{seen}, not {[(item.name, item.dtype, item.shape) for item in inputs]}"))
            return
        pipe.send((outcome := "read, but failed on these inputs", "crashed"))
        spec: dict[str, Any] = {"model": str(path), "inputs_file": str(npz), "purpose": "outputs", "threads": 1}
        spec |= {"provider": runtime.default_providers["cpu"], "delegate": None, "options": {}}
        spec["feeds"] = [feed.model_dump() for feed in feeds]
        session = importlib.import_module(f"farm.runtimes.{runtime.name}.session").open_session(spec)
        session.outputs(session.prepare(make_samples(spec)[0])())
        pipe.send(("read and run", ""))
    except Exception as error:
        pipe.send((outcome, str(error) if isinstance(error, BadInput) else repr(error)))


def outcome_of(path: Path, runtime: Runtime) -> tuple[str, str]:
    reader, writer = multiprocessing.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        arguments = (path, runtime, Path(folder) / "inputs.npz", writer)
        process = multiprocessing.get_context("fork").Process(target=examine, args=arguments)
        process.start()
        process.join(SECONDS)
        process.kill()
    last = reader.recv()
    while reader.poll():
        last = reader.recv()
    return last[0], last[1]


def main(folders: list[Path]) -> int:
    for reader in ("onnx_file", "ort_file", "tflite_file"):
        importlib.import_module(f"farm.models.{reader}")
    faults = 0
    for folder in folders:
        counts: Counter[str] = Counter()
        for path in sorted(folder.rglob("*")):
            if path.is_file() and (model_format := find_format(path.name)):
                outcome, detail = outcome_of(path, default_runtime(model_format.name))
                counts[outcome] += 1
                if outcome not in ("read and run", "not loaded by the runtime"):
                    print(f"  {outcome}: {path.relative_to(folder)}: {detail[:300]}", flush=True)
        print(f"{folder}: {counts.total()} models; " + "; ".join(f"{n} {what}" for what, n in counts.most_common()))
        faults += sum(counts[fault] for fault in FAULTS)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))

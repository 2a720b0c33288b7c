from __future__ import annotations

import importlib
import importlib.util
from typing import Any, Callable

from agent.sessions import Sample, Spec

# A vendor's delegates are built against the BSP's tflite_runtime, so that comes first.
PACKAGES = {
    "tflite_runtime": "tflite_runtime.interpreter",
    "ai_edge_litert": "ai_edge_litert.interpreter",
    "tensorflow": "tensorflow.lite.python.interpreter",
}


def _import_runtime() -> tuple[str, Any]:
    for package, module in PACKAGES.items():
        if importlib.util.find_spec(package):
            return importlib.import_module(package).__version__, importlib.import_module(module)
    raise ImportError("No module named " + " or ".join(PACKAGES))


VERSION, tflite = _import_runtime()


def inventory() -> dict[str, Any]:
    return {"version": VERSION, "providers": []}


class TfliteSession:
    def __init__(self, spec: Spec) -> None:
        self._provider = spec["provider"]
        settings: dict[str, Any] = {"num_threads": spec["threads"] or None}
        if spec["delegate"]:
            settings["experimental_delegates"] = [tflite.load_delegate(spec["delegate"], spec["options"])]
        if self._provider == "builtin":
            settings["experimental_op_resolver_type"] = tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = tflite.Interpreter(model_path=spec["model"], **settings)
        # By position: a converter may give several inputs one name.
        inputs = list(zip(spec["feeds"], self._interpreter.get_input_details()))
        self._indexes = {feed["name"]: tensor["index"] for feed, tensor in inputs}
        for feed, tensor in inputs:
            if list(tensor["shape"]) != feed["shape"]:
                self._interpreter.resize_tensor_input(tensor["index"], feed["shape"])
        self._interpreter.allocate_tensors()

    def prepare(self, sample: Sample) -> Callable[[], Any]:
        # Before every inference, since the interpreter may reuse an input's memory.
        for name, values in sample.items():
            self._interpreter.set_tensor(self._indexes[name], values)
        invoke: Callable[[], Any] = self._interpreter.invoke
        return invoke

    def describe(self) -> dict[str, Any]:
        return {"version": VERSION, "providers": [self._provider]}


open_session = TfliteSession

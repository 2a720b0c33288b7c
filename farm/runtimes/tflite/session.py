from __future__ import annotations

import importlib
import importlib.util
from typing import Any, Callable

from agent.sessions import Sample, Spec
from agent.tidl import read_counters, subgraph_count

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
    raise ModuleNotFoundError("No module named " + " or ".join(PACKAGES))


VERSION, tflite = _import_runtime()
# NXP's builds of these versions give every new interpreter the NNAPI delegate, and have no switch for it.
MAY_IMPOSE_NNAPI = VERSION.startswith(("2.1.", "2.2.", "2.3.", "2.4.", "2.5."))


def inventory() -> dict[str, Any]:
    return {"version": VERSION, "providers": []}


def _load_delegate(library: str, options: dict[str, str]) -> Any:
    try:
        return tflite.load_delegate(library, options)
    except (OSError, ValueError, AttributeError) as error:
        raise OSError(f"Cannot load the delegate {library}: {error}") from None


class TfliteSession:
    def __init__(self, spec: Spec) -> None:
        self._provider = spec["provider"]
        settings: dict[str, Any] = {"num_threads": spec["threads"] or None}
        if spec["delegate"]:
            settings["experimental_delegates"] = [_load_delegate(spec["delegate"], spec["options"])]
        # The default XNNPACK shows up just like any delegate, so it is left out when looking at another.
        alone = self._provider == "builtin" or (spec["delegate"] and spec["purpose"] == "profile")
        if alone and hasattr(tflite, "OpResolverType"):
            settings["experimental_op_resolver_type"] = tflite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = tflite.Interpreter(model_path=spec["model"], **settings)
        # XNNPACK comes only with the tensors, so a delegate that is there already is the build's own.
        on_nnapi = MAY_IMPOSE_NNAPI and not spec["delegate"] and self._has_a_delegate()
        if on_nnapi and self._provider != "nnapi":
            raise RuntimeError(
                f"This build of TFLite {VERSION} hands every model to NNAPI, so Python cannot keep one on the CPU. "
                "Use `harness: native`."
            )
        # By position: a converter may give several inputs one name.
        inputs = list(zip(spec["feeds"], self._interpreter.get_input_details()))
        self._indexes = {feed["name"]: tensor["index"] for feed, tensor in inputs}
        for feed, tensor in inputs:
            if list(tensor["shape"]) != feed["shape"]:
                self._interpreter.resize_tensor_input(tensor["index"], feed["shape"])
        self._interpreter.allocate_tensors()
        self._delegate = self._provider if spec["delegate"] or on_nnapi else "xnnpack"
        self._on_tidl = self._provider == "tidl" and hasattr(self._interpreter, "get_TI_benchmark_data")
        self._subgraphs = subgraph_count(spec["options"]["artifacts_folder"]) if self._on_tidl else 0

    def _has_a_delegate(self) -> bool:
        return any(node["op_name"] == "DELEGATE" for node in self._interpreter._get_ops_details())

    def prepare(self, sample: Sample) -> Callable[[], Any]:
        # Before every inference, since the interpreter may reuse an input's memory.
        for name, values in sample.items():
            self._interpreter.set_tensor(self._indexes[name], values)
        invoke: Callable[[], Any] = self._interpreter.invoke
        return invoke

    def counters(self) -> dict[str, float]:
        return read_counters(self._interpreter.get_TI_benchmark_data(), self._subgraphs) if self._on_tidl else {}

    def outputs(self, returned: Any) -> dict[str, Any]:
        outputs = {}
        for tensor in self._interpreter.get_output_details():
            values, (scale, zero_point) = self._interpreter.get_tensor(tensor["index"]), tensor["quantization"]
            outputs[tensor["name"]] = (values.astype("float32") - zero_point) * scale if scale else values
        return outputs

    def end_profile(self) -> list[dict[str, Any]]:
        """The runtime lists the model's nodes, and after them one DELEGATE node per partition."""
        listed = self._interpreter._get_ops_details()
        nodes = [node for node in listed if node["op_name"] != "DELEGATE"]
        producers = {tensor: node for node in nodes for tensor in node["outputs"]}
        partition_of = {}
        for partition in (node for node in listed if node["op_name"] == "DELEGATE"):
            inputs, tensors = set(partition["inputs"]), list(partition["outputs"])
            while tensors:
                node = producers.get(tensors.pop())
                if node and node["index"] not in partition_of:
                    partition_of[node["index"]] = partition["index"]
                    tensors += [tensor for tensor in node["inputs"] if tensor not in inputs]
        names = {tensor["index"]: tensor["name"] for tensor in self._interpreter.get_tensor_details()}
        return [
            {
                "name": names.get(next(iter(node["outputs"]), None), ""),
                "type": node["op_name"],
                "provider": self._delegate if node["index"] in partition_of else "cpu",
                "partition": partition_of.get(node["index"]),
            }
            for node in nodes
        ]

    def describe(self) -> dict[str, Any]:
        return {"version": VERSION, "providers": [self._provider]}


open_session = TfliteSession

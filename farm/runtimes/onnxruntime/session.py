from __future__ import annotations

import functools
from typing import Any, Callable

import onnxruntime

from agent.sessions import Sample, Spec
from agent.tidl import read_counters, subgraph_count

CPU = "CPUExecutionProvider"
OPTIMISATION_LEVELS = {
    **dict.fromkeys(("disable", "0"), "ORT_DISABLE_ALL"),
    **dict.fromkeys(("basic", "1"), "ORT_ENABLE_BASIC"),
    **dict.fromkeys(("extended", "2"), "ORT_ENABLE_EXTENDED"),
    **dict.fromkeys(("all", "99"), "ORT_ENABLE_ALL"),
}
SESSION_AREAS = ("session.", "optimization.", "mlas.", "ep.")


def inventory() -> dict[str, Any]:
    return {"version": onnxruntime.__version__, "providers": onnxruntime.get_available_providers()}


class OnnxRuntimeSession:
    def __init__(self, spec: Spec) -> None:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = spec["threads"]
        settings.enable_profiling, settings.profile_file_prefix = spec["purpose"] == "profile", "profile"
        provider_options = {}
        for key, value in spec["options"].items():
            if key == "graph_optimization_level":
                settings.graph_optimization_level = getattr(
                    onnxruntime.GraphOptimizationLevel, OPTIMISATION_LEVELS[value]
                )
            elif key.startswith(SESSION_AREAS):
                settings.add_session_config_entry(key, value)
            else:
                provider_options[key] = value
        providers = {spec["provider"]: provider_options}
        if spec["options"].get("session.disable_cpu_ep_fallback") != "1":
            providers.setdefault(CPU, {})
        self._session = onnxruntime.InferenceSession(
            spec["model"], settings, providers=list(providers), provider_options=list(providers.values())
        )
        # Otherwise a failure inside run() rebuilds the session on the CPU and carries on.
        self._session.disable_fallback()
        self._on_tidl = "TIDLExecutionProvider" in self._session.get_providers()
        self._subgraphs = subgraph_count(provider_options["artifacts_folder"]) if self._on_tidl else 0

    def prepare(self, sample: Sample) -> Callable[[], Any]:
        return functools.partial(self._session.run, None, sample)

    def counters(self) -> dict[str, float]:
        return read_counters(self._session.get_TI_benchmark_data(), self._subgraphs) if self._on_tidl else {}

    def outputs(self, returned: Any) -> dict[str, Any]:
        return {output.name: values for output, values in zip(self._session.get_outputs(), returned)}

    def end_profile(self) -> list[dict[str, Any]]:
        self._session.end_profiling()
        return []

    def describe(self) -> dict[str, Any]:
        return {"version": onnxruntime.__version__, "providers": self._session.get_providers()}


open_session = OnnxRuntimeSession

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, Callable

import ncnn

from agent.sessions import Sample, Spec


def inventory() -> dict[str, Any]:
    return {"version": ncnn.__version__, "providers": []}


def _check(status: int, action: str) -> None:
    """ncnn reports failure by status alone, and would go on to time an empty network."""
    if status != 0:
        raise RuntimeError(f"ncnn could not {action} (status {status})")


class NcnnSession:
    def __init__(self, spec: Spec) -> None:
        self._net = ncnn.Net()
        if spec["threads"]:
            self._net.opt.num_threads = spec["threads"]
        self._net.opt.use_vulkan_compute = spec["provider"] == "vulkan"
        for key, value in spec["options"].items():
            setattr(self._net.opt, key, value.lower() in ("1", "true"))
        _check(self._net.load_param(spec["model"]), "read the .param file")
        weights = Path(spec["model"]).with_suffix(".bin")
        source = str(weights) if weights.exists() else ncnn.DataReaderFromEmpty()
        _check(self._net.load_model(source), "read the weights")
        self._outputs = self._net.output_names()

    def prepare(self, sample: Sample) -> Callable[[], Any]:
        return functools.partial(self._infer, {name: ncnn.Mat(values).clone() for name, values in sample.items()})

    def _infer(self, inputs: dict[str, Any]) -> list[Any]:
        extractor = self._net.create_extractor()
        for name, values in inputs.items():
            _check(extractor.input(name, values), "take an input")
        outputs = []
        for name in self._outputs:
            status, values = extractor.extract(name)
            _check(status, "compute an output")
            outputs.append(values)
        return outputs

    def describe(self) -> dict[str, Any]:
        # With no usable device, ncnn clears this option and runs on the CPU.
        return {"version": ncnn.__version__, "providers": ["vulkan" if self._net.opt.use_vulkan_compute else "cpu"]}


open_session = NcnnSession

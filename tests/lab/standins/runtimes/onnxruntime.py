"""Stands in for a vendor's build of ONNX Runtime. The real one computes; this adds the vendor's providers."""

import importlib
import json
import os
import sys
import threading
import time
from pathlib import Path

import tidl
from hardware import CONFIG

sys.path.remove(str(Path(__file__).parent))
del sys.modules["onnxruntime"]
real = importlib.import_module("onnxruntime")
CPU = "CPUExecutionProvider"


class VendorSession(real.InferenceSession):
    def __init__(self, model, settings, providers, provider_options):
        self._vendor = providers[0] if providers[0] in CONFIG["providers"] else None
        kinds = {"TIDLExecutionProvider": tidl.Runtime, "TIDLCompilationProvider": tidl.Compiler}
        self._tidl = kinds[self._vendor](provider_options[0]) if self._vendor in kinds else None
        self._busy = threading.Lock()
        super().__init__(model, settings, providers=[CPU] if self._vendor else providers)

    def get_providers(self):
        return [self._vendor, CPU] if self._vendor else [CPU]

    def run(self, names, inputs):
        if self._vendor == "ACLExecutionProvider":
            if not self._busy.acquire(blocking=False):
                os.kill(os.getpid(), 11)
            time.sleep(0.005)
            self._busy.release()
        outputs = super().run(names, inputs)
        if not self._tidl:
            return outputs
        self._tidl.infer()
        return [output[..., ::-1] for output in outputs] if CONFIG.get("scrambles_outputs") else outputs

    def get_TI_benchmark_data(self):
        return self._tidl.counters()

    def end_profiling(self):
        path = Path(super().end_profiling())
        if self._tidl:
            node = {"provider": self._vendor, "op_name": "TIDL_0"}
            path.write_text(json.dumps([{"cat": "Node", "name": "TIDL_0_kernel_time", "dur": 9500, "args": node}]))


real.InferenceSession = VendorSession
real.get_available_providers = lambda: [*CONFIG["providers"], CPU]

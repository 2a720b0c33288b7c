"""Stands in for a vendor's build of ONNX Runtime. The real one computes; this adds the vendor's providers.

- NXP's providers, and those that Python lists but cannot create: onnxruntime/python/onnxruntime_pybind_state.cc in
  nxp-imx/onnxruntime-imx, lf-5.10.72_2.2.0 to lf-6.6.3_1.0.0. Only a ValueError falls back to the CPU there.
- What the Neutron provider takes: neutron_execution_provider.cc, of NXP's 1.22.
- The one name of TI's two providers: tidl_execution_provider.cc in TexasInstruments/onnxruntime, tidl-1.7 to tidl-1.15.
- The ACL provider's crash: one report on Ampere's forum.
"""

import importlib
import json
import os
import sys
import threading
import time
from pathlib import Path

import hardware
import tidl
from hardware import CONFIG, PROVIDER_NAMES

if CONFIG.get("onnxruntime", "") is None:
    raise ModuleNotFoundError("No module named 'onnxruntime'", name="onnxruntime")

sys.path.remove(str(Path(__file__).parent))
del sys.modules["onnxruntime"]
real = importlib.import_module("onnxruntime")
CPU, TIDL = "CPUExecutionProvider", "TIDLExecutionProvider"
LISTED = [*CONFIG.get("providers", []), *(PROVIDER_NAMES[name] for name in CONFIG.get("built_in", []))]
SHORT_NAMES = {name: short for short, name in PROVIDER_NAMES.items()}


class VendorSession(real.InferenceSession):
    def __init__(self, model, settings, providers, provider_options):
        asked = providers[0] if providers[0] in LISTED else None
        short_name = SHORT_NAMES.get(asked)
        if short_name in CONFIG.get("unbound", []):
            raise RuntimeError(f"Unknown Provider Type: {asked}")
        hardware.abort_if_quantised(short_name, model)
        kinds = {TIDL: tidl.Runtime, "TIDLCompilationProvider": tidl.Compiler}
        self._tidl = kinds[asked](provider_options[0]) if asked in kinds else None
        self._vendor = TIDL if self._tidl else asked
        if self._tidl:
            Path("/tmp/optimisation-level").write_text(settings.graph_optimization_level.name)
        self._unit = hardware.vivante_unit() if short_name in hardware.VIVANTE_PROVIDERS else None
        if self._unit:
            hardware.note(tool="onnxruntime", provider=asked, unit=self._unit)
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
        hardware.raise_interrupts(self._unit, 1)
        if not self._tidl:
            return outputs
        self._tidl.infer()
        return [output[..., ::-1] for output in outputs] if CONFIG.get("scrambles_outputs") else outputs

    def get_TI_benchmark_data(self):
        return self._tidl.counters()

    def end_profiling(self):
        path = Path(super().end_profiling())
        if self._tidl or self._unit:
            kind = "TIDL_0" if self._tidl else "Fused"
            node = {"provider": self._vendor, "op_name": kind}
            path.write_text(json.dumps([{"cat": "Node", "name": f"{kind}_kernel_time", "dur": 9500, "args": node}]))
        return str(path)


real.InferenceSession = VendorSession
real.get_available_providers = lambda: [*LISTED, CPU]
real.__version__ = CONFIG.get("onnxruntime", real.__version__)

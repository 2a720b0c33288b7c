"""Stands in for a vendor's tflite_runtime. Its delegates are really XNNPACK, so they really partition the graph."""

from pathlib import Path

import tidl
from ai_edge_litert import interpreter as real
from hardware import note, raise_interrupts, vivante_unit

OpResolverType = real.OpResolverType


class Vivante:
    def __init__(self, options):
        note(tool="vx", options=options, unit=vivante_unit())

    def infer(self):
        raise_interrupts(vivante_unit(), 1)


def load_delegate(library, options):
    kinds = {"libvx_delegate.so": Vivante, "libtidl_tfl_delegate.so": tidl.Runtime}
    return (kinds | {"tidl_model_import_tflite.so": tidl.Compiler})[Path(library).name](options)


class Interpreter(real.Interpreter):
    def __init__(self, experimental_delegates=(None,), **settings):
        (self._vendor,) = experimental_delegates
        if self._vendor:
            settings.pop("experimental_op_resolver_type", None)
        super().__init__(**settings)

    def invoke(self):
        super().invoke()
        if self._vendor:
            self._vendor.infer()

    def get_TI_benchmark_data(self):
        return self._vendor.counters()

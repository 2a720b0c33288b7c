"""What the entry point names."""

from dataclasses import replace
from pathlib import Path

from farm.plugin import Launch, Provider, Providers, PythonHarness, Runtime, Setup
from inferfarm_dense.model_file import DENSE, write_tiny_model


class DensePython(PythonHarness):
    session = Path(__file__).with_name("session.py")
    package = "numpy"
    built_in_providers = ("numpy",)

    def launch(self, setup: Setup) -> Launch:
        launch, threads = super().launch(setup), setup.spec.backend.threads
        if threads == 0:
            return launch
        # NumPy's BLAS reads this when it is loaded, which is before the session opens.
        return replace(launch, env={"OMP_NUM_THREADS": str(threads)} | launch.env)


RUNTIME = Runtime(
    name="dense",
    formats=[DENSE],
    providers=Providers([Provider("numpy", unit="cpu")]),
    default_providers={"cpu": "numpy"},
    harnesses=[DensePython()],
    write_tiny_model=write_tiny_model,
)

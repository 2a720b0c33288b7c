"""The agent on the real ONNX Runtime, TFLite and NumPy of old BSPs, in upstream's builds."""

import pytest

from tests.lab import models
from tests.lab.bsp_runtimes import bsp_python
from tests.lab.farms import job_for

# Where PyPI lacks a BSP's version, it is the nearest: NXP has 1.5.3 and 1.8.2, and TFLite 2.6 with the latter.
BSPS = {
    "ti-8.6": {"onnxruntime": "1.7.0", "numpy": "1.17.4"},
    "nxp-5.10.35": {"onnxruntime": "1.5.2", "numpy": "1.19.5"},
    "nxp-5.10.72": {"onnxruntime": "1.8.1", "tflite-runtime": "2.7.0", "numpy": "1.19.5"},
    "nxp-5.15.32": {"onnxruntime": "1.10.0", "tflite-runtime": "2.8.0", "numpy": "1.22.3"},
    "nxp-6.1.22": {"onnxruntime": "1.13.1", "tflite-runtime": "2.10.0", "numpy": "1.22.3"},
}


@pytest.fixture
def job(tmp_path):
    """With opset 12, the newest that ONNX Runtime 1.5 loads."""
    model = models.conv_onnx(tmp_path / "conv.onnx", opset=12)
    return job_for("old", model, measure={"repeats": 1}, verify={"against": "net", "min": 0.999})


@pytest.fixture(params=BSPS)
def versions(request, farm, ssh_board, tmp_path):
    farm.enrol("old", ssh_board, python=bsp_python(tmp_path, BSPS[request.param]))
    yield BSPS[request.param]
    farm.client.remove_board("old")


def test_a_run_is_timed_placed_and_checked(farm, versions, delegate, job, tmp_path):
    runs = {"onnxruntime": farm.run(job)["runs"][0]}
    if "tflite-runtime" in versions:
        lite = job | {"models": {"net": models.conv_tflite(tmp_path / "conv.tflite")}}
        lite["backends"] = {
            "cpu": {"runtime": "tflite"},
            "idle": {"runtime": "tflite", "unit": "npu", "delegate": delegate},
        }
        runs["tflite-runtime"], declined = farm.run(lite)["runs"]
        assert declined["verdict"] == "fallback"
    for package, run in runs.items():
        assert run["error"] is None
        assert run["backend"]["version"] == versions[package]
        assert run["verdict"] == "verified"
        assert run["check"] == "passed"
        assert run["peak_memory_mb"] > 10
        assert farm.client.run(run["id"])["operators"]

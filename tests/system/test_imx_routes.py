"""One job, on an i.MX 8M Plus with each of NXP's releases. The servers and shells are real, and the tools stand-ins."""

import contextlib

import pytest

from tests.lab import models, vendors
from tests.lab.farms import codes
from tests.lab.imx_releases import IMX_RELEASES

VSI_NPU, NNAPI, VSINPU = "VsiNpuExecutionProvider", "NnapiExecutionProvider", "VSINPUExecutionProvider"
BACKENDS = [("tflite", "python"), ("tflite", "native"), ("onnxruntime", "python"), ("onnxruntime", "native")]
# The provider for each of those backends. None: the run is skipped.
ROUTES = {
    "5.4.24-2.1.0": (None, "nnapi", None, NNAPI),
    "5.4.47-2.2.0": (None, "nnapi", None, VSI_NPU),
    "5.4.70-2.3.0": (None, "nnapi", None, VSI_NPU),
    "5.10.9-1.0.0": ("nnapi", "nnapi", None, VSI_NPU),
    "5.10.35-2.0.0": ("nnapi", "nnapi", None, VSI_NPU),
    "5.10.52-2.1.0": ("nnapi", "vx", None, VSI_NPU),
    "5.10.72-2.2.0": ("vx", "vx", VSI_NPU, VSI_NPU),
    "5.15.5-1.0.0": ("vx", "vx", NNAPI, VSI_NPU),
    "5.15.32-2.0.0": ("vx", "vx", NNAPI, VSI_NPU),
    "5.15.52-2.1.0": ("vx", "vx", VSI_NPU, VSI_NPU),
    "5.15.71-2.2.0": ("vx", "vx", VSI_NPU, VSI_NPU),
    "6.1.1-1.0.0": ("vx", "vx", VSI_NPU, VSI_NPU),
    "6.1.22-2.0.0": ("vx", "vx", NNAPI, NNAPI),
    "6.1.36-2.1.0": ("vx", "vx", NNAPI, NNAPI),
    "6.1.55-2.2.0": ("vx", "vx", None, None),
    "6.6.3-1.0.0": ("vx", "vx", None, None),
    "6.6.23-2.0.0": ("vx", "vx", None, None),
    "6.6.36-2.1.0": ("vx", "vx", None, None),
    "6.6.52-2.2.0": ("vx", "vx", None, None),
    "6.12.3-1.0.0": ("vx", "vx", None, None),
    "6.12.20-2.0.0": ("vx", "vx", VSINPU, VSINPU),
    "6.12.34-2.1.0": ("vx", "vx", VSINPU, VSINPU),
    "6.12.49-2.2.0": ("vx", "vx", VSINPU, VSINPU),
    "6.18.20-2.0.0": ("vx", "vx", VSINPU, VSINPU),
}
# Their benchmark_model does not say how much of the model its delegate took.
OLDEST = ["5.4.24-2.1.0", "5.4.47-2.2.0"]


@pytest.fixture(scope="module")
def runs(farm, tmp_path_factory):
    """By BSP, in the order of `BACKENDS`."""
    folder = tmp_path_factory.mktemp("lab")
    job = {
        "boards": {"type": "imx8mp", "each": "bsp"},
        "models": {
            "lite": models.conv_tflite(folder / "net.tflite", int8=True),
            "onnx": models.conv_onnx(folder / "net.onnx", opset=11),
        },
        "backends": {
            f"{runtime}-{harness}": {"runtime": runtime, "harness": harness, "unit": "npu"}
            for runtime, harness in BACKENDS
        },
        "measure": {"repeats": 1, "iterations": 10, "warmup": 1, "control": False},
    }
    with contextlib.ExitStack() as stack:
        for release in IMX_RELEASES:
            name = f"evk-{release.replace('.', '-')}"
            farm.enrol(name, stack.enter_context(vendors.imx(folder / name, release, with_python=True)))
        done = farm.client.wait(farm.client.submit(job)["id"], timeout=900)
    return {release: [run for run in done["runs"] if run["bsp"]["label"] == release] for release in IMX_RELEASES}


@pytest.mark.parametrize("release", IMX_RELEASES)
def test_each_release_gets_its_own_routes(runs, release):
    taken = [None if run["state"] == "skipped" else run["backend"]["provider"] for run in runs[release]]
    assert tuple(taken) == ROUTES[release]


@pytest.mark.parametrize("release", [release for release in IMX_RELEASES if release not in OLDEST])
def test_each_route_is_seen_to_reach_the_npu(runs, release):
    outcomes = {(run["verdict"], run["placement"]["observed"]) for run in runs[release] if run["state"] != "skipped"}
    assert outcomes == {("verified", "npu")}


@pytest.mark.parametrize("release", OLDEST)
def test_on_the_oldest_releases_the_npu_is_heard(runs, release):
    _, native_tflite, _, _ = runs[release]
    assert any("The NPU raised 12 interrupts" in line for line in native_tflite["placement"]["evidence"])


def test_a_provider_that_the_tool_takes_but_was_built_without_is_reported(runs):
    *_, native_onnx = runs["5.4.24-2.1.0"]
    assert native_onnx["state"] == "failed"
    assert "provider-missing" in codes(native_onnx)


def test_a_provider_that_python_lists_but_cannot_create_is_reported(runs):
    changed = [release for release, own in runs.items() if any("route-changed" in codes(run) for run in own)]
    assert changed == ["5.15.5-1.0.0", "5.15.32-2.0.0"]

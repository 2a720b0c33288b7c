"""What each of NXP's Yocto releases holds, by the recipes in meta-imx and, from 6.6.52, in meta-freescale-ml."""

from typing import NamedTuple

EXTERNAL = ["external_delegate_path", "external_delegate_options"]
NNAPI = ["use_nnapi", "nnapi_accelerator_name"]
ARM = ["acl", "armnn"]
VSI = ["vsi_npu", "nnapi"]


class Release(NamedTuple):
    yocto: str
    tflite: str
    # benchmark_model's flags for delegates.
    flags: list[str]
    onnxruntime: str
    # ONNX Runtime's providers on an i.MX 8M Plus, beside the CPU's.
    built_in: list[str]


IMX_RELEASES = {
    "5.4.24-2.1.0": Release("5.4-zeus", "2.1.0", NNAPI, "1.1.2", ARM),
    "5.4.47-2.2.0": Release("5.4-zeus", "2.2.0", NNAPI, "1.1.2", [*ARM, "vsi_npu"]),
    "5.4.70-2.3.0": Release("5.4-zeus", "2.3.1", NNAPI + EXTERNAL, "1.1.2", [*ARM, "vsi_npu"]),
    "5.10.9-1.0.0": Release("5.10-gatesgarth", "2.4.0", NNAPI, "1.5.3", [*ARM, "vsi_npu"]),
    # Its source has --use_vxdelegate, but its recipe sets TFLITE_ENABLE_VX=off.
    "5.10.35-2.0.0": Release("5.10-hardknott", "2.4.1", NNAPI, "1.5.3", [*ARM, "vsi_npu"]),
    "5.10.52-2.1.0": Release("5.10-hardknott", "2.5.0", [*NNAPI, "use_vxdelegate"], "1.8.1", ARM + VSI),
    "5.10.72-2.2.0": Release("5.10-hardknott", "2.6.0", EXTERNAL + NNAPI, "1.8.2", ARM + VSI),
    "5.15.5-1.0.0": Release("5.15-honister", "2.6.0", EXTERNAL + NNAPI, "1.10.0", ARM + VSI),
    "5.15.32-2.0.0": Release("5.15-kirkstone", "2.8.0", EXTERNAL, "1.10.0", VSI),
    "5.15.52-2.1.0": Release("5.15-kirkstone", "2.9.1", EXTERNAL, "1.10.0", VSI),
    "5.15.71-2.2.0": Release("5.15-kirkstone", "2.9.1", EXTERNAL, "1.10.0", VSI),
    "6.1.1-1.0.0": Release("6.1-langdale", "2.10.0", EXTERNAL, "1.10.0", VSI),
    "6.1.22-2.0.0": Release("6.1-mickledore", "2.10.0", EXTERNAL, "1.13.1", ["nnapi"]),
    "6.1.36-2.1.0": Release("6.1-mickledore", "2.11.1", EXTERNAL, "1.13.1", ["nnapi"]),
    "6.1.55-2.2.0": Release("6.1-mickledore", "2.12.1", EXTERNAL, "1.16.1", []),
    "6.6.3-1.0.0": Release("6.6-nanbield", "2.14.0", EXTERNAL, "1.16.1", []),
    "6.6.23-2.0.0": Release("6.6-scarthgap", "2.15.0", EXTERNAL, "1.17.1", []),
    "6.6.36-2.1.0": Release("6.6-scarthgap", "2.16.2", EXTERNAL, "1.17.1", []),
    "6.6.52-2.2.0": Release("6.6-scarthgap", "2.16.2", EXTERNAL, "1.17.1", []),
    # Its ONNX Runtime is inferred to be that of the release before.
    "6.12.3-1.0.0": Release("6.12-styhead", "2.18.0", EXTERNAL, "1.17.1", []),
    "6.12.20-2.0.0": Release("6.12-walnascar", "2.18.0", EXTERNAL, "1.22.0", ["vsinpu"]),
    "6.12.34-2.1.0": Release("6.12-walnascar", "2.19.0", EXTERNAL, "1.22.0", ["vsinpu"]),
    "6.12.49-2.2.0": Release("6.12-walnascar", "2.19.0", EXTERNAL, "1.22.0", ["vsinpu"]),
    # Its provider is inferred likewise.
    "6.18.20-2.0.0": Release("6.18-wrynose", "2.19.0", EXTERNAL, "1.24.3", ["vsinpu"]),
}
# Python lists these and cannot create them: onnxruntime_pybind_state.cc of lf-5.15.5_1.0.0 and lf-5.15.32_2.0.0.
UNBOUND_PROVIDERS = {"5.15.5-1.0.0": ["vsi_npu"], "5.15.32-2.0.0": ["vsi_npu"]}


def kernel_of(release):
    return tuple(int(part) for part in release.partition("-")[0].split("."))


def has_usable_python(release):
    """Yocto's zeus has Python 3.7, which is too old for the agent."""
    return kernel_of(release) >= (5, 10)


def ships_onnx_tools(release):
    """Before this, an image has ONNX Runtime's library, but neither its wheel nor onnxruntime_perf_test."""
    return kernel_of(release) >= (5, 10, 72)


def delegate_library(release, soc):
    name, first = {"imx8mp": ("vx", (5, 10, 72)), "imx93": ("ethosu", (6, 1, 1)), "imx95": ("neutron", (6, 6, 3))}[soc]
    return f"/usr/lib/lib{name}_delegate.so" if kernel_of(release) >= first else None


def onnx_providers(release, soc):
    built_in = IMX_RELEASES[release].built_in
    if soc == "imx8mp":
        return built_in
    return ["neutron"] if soc == "imx95" and "vsinpu" in built_in else []

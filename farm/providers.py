"""The providers and delegates that we know: their names, and the units that each can drive."""

from collections.abc import Mapping

from farm.words import Unit

ONNX_CPU = "CPUExecutionProvider"
# As `onnxruntime_perf_test -e` takes them. A job may use either name.
ONNX_PROVIDERS = {
    "cpu": ONNX_CPU,
    "acl": "ACLExecutionProvider",
    "armnn": "ArmNNExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "dnnl": "DnnlExecutionProvider",
    "nnapi": "NnapiExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
    "qnn": "QNNExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "tidl": "TIDLExecutionProvider",
    "vsi_npu": "VsiNpuExecutionProvider",
    "vsinpu": "VSINPUExecutionProvider",
    "xnnpack": "XnnpackExecutionProvider",
}
# TFLite delegates, by a word in the name of their library or their kernel.
DELEGATE_WORDS = ("vx", "ethosu", "neutron", "tidl", "nnapi", "xnnpack", "gpu")
SOLE_UNITS: Mapping[str, Unit] = {
    **dict.fromkeys(("cpu", "builtin", "xnnpack", "acl", "armnn", "dnnl"), "cpu"),
    **dict.fromkeys(("gpu", "vulkan", "cuda", "tensorrt"), "gpu"),
    **dict.fromkeys(("tidl", "ethosu", "neutron"), "npu"),
}


def canonical_provider(runtime: str, name: str) -> str:
    if runtime != "onnxruntime":
        return name.lower()
    return ONNX_PROVIDERS.get(short_name(name), name)


def short_name(provider: str) -> str:
    lowered = provider.lower()
    # The old and the new VeriSilicon provider differ only in their capitals.
    exact = (short for short, full in ONNX_PROVIDERS.items() if full == provider)
    return next(exact, lowered.removesuffix("executionprovider"))


def delegate_provider(library_or_kernel: str) -> str | None:
    name = library_or_kernel.rpartition("/")[2].lower().replace("-", "")
    return next((word for word in DELEGATE_WORDS if word in name), None)


def sole_unit(provider: str, options: Mapping[str, str] | None = None) -> Unit | None:
    """The one unit that a provider can compute on. None: it could be one of several."""
    name, options = short_name(provider), options or {}
    if name == "openvino":
        devices: Mapping[str, Unit] = {"CPU": "cpu", "GPU": "gpu", "NPU": "npu"}
        return devices.get(options.get("device_type", "")[:3].upper())
    if name == "nnapi" and options.get("nnapi_accelerator_name") == "nnapi-reference":
        return "cpu"
    return SOLE_UNITS.get(name)

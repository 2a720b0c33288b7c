"""TFLite's own kernels, and its delegates."""

from farm.runtimes.providers import Choice, Provider, Providers

# What a delegate is called whose library is not known.
EXTERNAL = "external"
# The runtime applies these by itself, and they compute on the CPU.
OWN_DELEGATES = ("xnnpack", "ynnpack", "flex")

# Arm NN tries its backends in the order given, layer by layer.
ARM_NN = [
    Choice("backends", r"Cpu(Acc|Ref)(, ?Cpu(Acc|Ref))*", "cpu"),
    Choice("backends", r"Gpu(Acc|Fsa)", "gpu"),
    Choice("backends", r"EthosNAcc", "npu"),
    Choice("backends", r"Cpu(Acc|Ref),.*", "cpu", alone=False),
    Choice("backends", r"Gpu(Acc|Fsa),.*", "gpu", alone=False),
    Choice("backends", r"(EthosNAcc|VsiNpu)(,.*)?", "npu", alone=False),
]
# Each vendor names its devices as it likes. Only Android's own is certain.
NNAPI = [
    Choice("nnapi_accelerator_name", "nnapi-reference", "cpu"),
    Choice("nnapi_accelerator_name", r"(?i).*(gpu|mali).*", "gpu", alone=False),
    Choice("nnapi_accelerator_name", r"(?i).*cpu.*", "cpu", alone=False),
]
QNN = [Choice("backend_type", "gpu", "gpu"), Choice("backend_type", "htp|dsp", "npu")]


def _called(word: str) -> str:
    """As in libvx_delegate.so, TfLiteGpuDelegateV2, libtidl_tfl_delegate.so or "Vx Delegate"."""
    return rf"(tflite|tensorflowlite)?({word})(tfl|tflite)?(external)?(delegate)?(v2|new|jni|plugin)?"


PROVIDERS = Providers(
    [
        Provider("cpu", "cpu"),
        Provider("builtin", "cpu"),
        Provider("xnnpack", "cpu", library=_called("xnnpack")),
        Provider("ynnpack", "cpu", library=_called("ynnpack")),
        Provider("flex", "cpu", library=_called("flex|selecttfops")),
        Provider("gpu", "gpu", library=_called("gpu|metal") + "|litert(cl|metal|opengl|vulkan|webgpu)"),
        Provider("nnapi", choices=NNAPI, meant_for="npu", library=_called("nnapi")),
        Provider("hexagon", "npu", library=_called("hexagon")),
        Provider("coreml", meant_for="npu", library=_called("coreml")),
        # LiteRT 2 reaches every vendor's NPU through this one.
        Provider("dispatch", meant_for="npu", library=_called("dispatch")),
        Provider("armnn", choices=ARM_NN, library=_called("armnn")),
        Provider("edgetpu", "npu", library=_called("edgetpu") + "|edgetpu(customop|delegateforcustomop)"),
        Provider("ethosu", "npu", library=_called("ethosu")),
        Provider("neuron", meant_for="npu", library=_called("neuron|neuronstable")),
        Provider("neutron", "npu", library=_called("neutron|neutrongraph")),
        Provider("qnn", choices=QNN, library=_called("qnn")),
        Provider("teflon", "npu", library=_called("teflon")),
        Provider("tidl", "npu", library=_called("tidl")),
        Provider("vx", meant_for="npu", library=_called("vx")),
    ]
)

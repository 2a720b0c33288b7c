"""ONNX Runtime's execution providers. Each one's first alias is its name for `onnxruntime_perf_test -e`."""

from farm.runtimes.providers import Choice, Provider, Providers

CPU = "CPUExecutionProvider"
TIDL = "TIDLExecutionProvider"

CORE_ML = [
    Choice("MLComputeUnits", "CPUOnly", "cpu"),
    Choice("MLComputeUnits", "CPUAndGPU", "gpu", alone=False),
    Choice("MLComputeUnits", "CPUAndNeuralEngine", "npu", alone=False),
]
DIRECT_ML = [Choice("device_filter", "gpu", "gpu"), Choice("device_filter", "npu", "npu")]
# As in GPU, GPU.1 or GPU_FP16. With AUTO, HETERO or MULTI, the first in the list is only preferred.
OPEN_VINO = [
    Choice("device_type", r"CPU(_FP\d\d)?", "cpu"),
    Choice("device_type", r"GPU(\.\d+)?(_FP\d\d)?", "gpu"),
    Choice("device_type", r"NPU(\.\d+)?(_FP16|_U8)?|MYRIAD(_FP16)?|VAD-M_FP16", "npu"),
    Choice("device_type", r"(AUTO|HETERO|MULTI):GPU.*", "gpu", alone=False),
    Choice("device_type", r"(AUTO|HETERO|MULTI):(NPU|MYRIAD).*", "npu", alone=False),
]
QNN = [
    Choice("backend_type", "(?i)cpu", "cpu"),
    Choice("backend_type", "(?i)gpu", "gpu"),
    Choice("backend_type", "(?i)htp", "npu"),
    Choice("backend_path", r"(.*[/\\])?(lib)?QnnCpu\.(so|dll)", "cpu"),
    Choice("backend_path", r"(.*[/\\])?(lib)?QnnGpu\.(so|dll)", "gpu"),
    Choice("backend_path", r"(.*[/\\])?(lib)?Qnn(Htp|Dsp)\.(so|dll)", "npu"),
]
SNPE = [
    Choice("runtime", "CPU(_FLOAT32)?", "cpu"),
    Choice("runtime", r"GPU\w*", "gpu"),
    Choice("runtime", r"(DSP|AIP)\w*", "npu"),
]
# TensorRT gives the GPU whatever a Jetson's DLA cannot take.
TENSOR_RT = [
    Choice("trt_dla_enable", "(?i)true|1", "npu", alone=False),
    Choice("trt_dla_enable", "(?i)false|0", "gpu"),
]

# The names are those of constants.h, and of NXP's and TI's forks. The options are from each provider's factory.
PROVIDERS = Providers(
    [
        Provider(CPU, "cpu", ["cpu"]),
        Provider("ACLExecutionProvider", "cpu", ["acl"]),
        Provider("ArmNNExecutionProvider", "cpu", ["armnn"]),
        Provider("CANNExecutionProvider", "npu", ["cann"]),
        Provider("CoreMLExecutionProvider", None, ["coreml"], CORE_ML),
        Provider("CUDAExecutionProvider", "gpu", ["cuda"]),
        Provider("DmlExecutionProvider", "gpu", ["dml"], DIRECT_ML),
        Provider("DnnlExecutionProvider", "cpu", ["dnnl"]),
        Provider("MIGraphXExecutionProvider", "gpu", ["migraphx"]),
        Provider("NeutronExecutionProvider", "npu", ["neutron"]),
        Provider("NnapiExecutionProvider", None, ["nnapi"], [Choice("NNAPI_FLAG_CPU_ONLY", "", "cpu")], "npu"),
        Provider("NupharExecutionProvider", "cpu", ["nuphar"]),
        Provider("NvTensorRTRTXExecutionProvider", "gpu", ["nvtensorrtrtx"]),
        Provider("OpenVINOExecutionProvider", None, ["openvino"], OPEN_VINO),
        Provider("QNNExecutionProvider", None, ["qnn"], QNN, "npu"),
        Provider("RknpuExecutionProvider", "npu", ["rknpu"]),
        Provider("ROCMExecutionProvider", "gpu", ["rocm"]),
        Provider("SNPEExecutionProvider", None, ["snpe"], SNPE),
        Provider("TensorrtExecutionProvider", "gpu", ["tensorrt"], TENSOR_RT),
        Provider(TIDL, "npu", ["tidl"]),
        Provider("VitisAIExecutionProvider", None, ["vitisai"], meant_for="npu"),
        Provider("VSINPUExecutionProvider", None, ["vsinpu"], meant_for="npu"),
        Provider("VsiNpuExecutionProvider", None, ["vsi_npu"], meant_for="npu"),
        Provider("WebGpuExecutionProvider", "gpu", ["webgpu"]),
        Provider("XnnpackExecutionProvider", "cpu", ["xnnpack"]),
    ],
    # The runtime minds capitals.
    spelling=str,
)


def short_name(name: str) -> str:
    provider = PROVIDERS.find(name)
    return provider.aliases[0] if provider else name.lower().removesuffix("executionprovider")

"""ONNX Runtime's execution providers. Each one's first alias is its name for `onnxruntime_perf_test -e`."""

from farm.runtimes.providers import Provider, Providers

CPU = "CPUExecutionProvider"
TIDL = "TIDLExecutionProvider"

PROVIDERS = Providers(
    [
        Provider(CPU, "cpu", ["cpu"]),
        Provider("ACLExecutionProvider", "cpu", ["acl"]),
        Provider("ArmNNExecutionProvider", "cpu", ["armnn"]),
        Provider("CUDAExecutionProvider", "gpu", ["cuda"]),
        Provider("DnnlExecutionProvider", "cpu", ["dnnl"]),
        Provider("NeutronExecutionProvider", "npu", ["neutron"]),
        Provider("NnapiExecutionProvider", None, ["nnapi"], "nnapi_accelerator_name", {"nnapi-reference": "cpu"}),
        Provider(
            "OpenVINOExecutionProvider",
            None,
            ["openvino"],
            "device_type",
            {"(?i)CPU.*": "cpu", "(?i)GPU.*": "gpu", "(?i)NPU.*": "npu"},
        ),
        Provider("QNNExecutionProvider", None, ["qnn"]),
        Provider("TensorrtExecutionProvider", "gpu", ["tensorrt"]),
        Provider(TIDL, "npu", ["tidl"]),
        Provider("VSINPUExecutionProvider", None, ["vsinpu"]),
        Provider("VsiNpuExecutionProvider", None, ["vsi_npu"]),
        Provider("XnnpackExecutionProvider", "cpu", ["xnnpack"]),
    ],
    # The runtime minds capitals.
    spelling=str,
)


def short_name(name: str) -> str:
    provider = PROVIDERS.find(name)
    return provider.aliases[0] if provider else name.lower().removesuffix("executionprovider")

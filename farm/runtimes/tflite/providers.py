"""TFLite's own kernels, and its delegates."""

from farm.runtimes.providers import Provider, Providers

PROVIDERS = Providers(
    [
        Provider("cpu", "cpu"),
        Provider("builtin", "cpu"),
        Provider("vx", library_word="vx"),
        Provider("ethosu", "npu", library_word="ethosu"),
        Provider("neutron", "npu", library_word="neutron"),
        Provider("tidl", "npu", library_word="tidl"),
        Provider("nnapi", unit_option="nnapi_accelerator_name", units={"nnapi-reference": "cpu"}, library_word="nnapi"),
        Provider("xnnpack", "cpu", library_word="xnnpack"),
        Provider("gpu", "gpu", library_word="gpu"),
    ]
)

"""The fields of ncnn's `Option`, from src/option.h. A build's Python binding may lack some."""

from farm.runtimes.options import Options, Switch, WholeNumber

SWITCHES = """
    lightmode use_a53_a55_optimized_kernel use_bf16_packed use_bf16_storage use_cooperative_matrix use_fp16_arithmetic
    use_fp16_packed use_fp16_storage use_fp16_uniform use_image_storage use_int16_packed use_int16_storage
    use_int8_arithmetic use_int8_inference use_int8_packed use_int8_storage use_int8_uniform use_local_pool_allocator
    use_mapped_model_loading use_packing_layout use_sgemm_convolution use_shader_local_memory use_shader_pack8
    use_subgroup_ops use_tensor_storage use_vulkan_compute use_weights_in_host_memory use_winograd23_convolution
    use_winograd43_convolution use_winograd63_convolution use_winograd_convolution
"""
NUMBERS = {
    "num_threads": WholeNumber(1, 1024),
    "openmp_blocktime": WholeNumber(),
    "flush_denormals": WholeNumber(0, 3),
    "vulkan_device_index": WholeNumber(-1),
    "kvcache_max_seqlen_hint": WholeNumber(),
}


def _why_unused(_harness: str, _provider: str, name: str) -> str | None:
    return "the backend's `threads` sets it" if name == "num_threads" else None


OPTIONS = Options(
    kinds={**dict.fromkeys(SWITCHES.split(), Switch(on=("1", "true", "True", "TRUE"), otherwise=False)), **NUMBERS},
    complete=True,
    why_unused=_why_unused,
)

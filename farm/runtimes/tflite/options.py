"""The flags of `benchmark_model`, from its source, and the options of delegates, which TFLite parses as flags too."""

from farm.runtimes.options import AnyText, Options, Switch, WholeNumber

SWITCHES = """
    allow_dynamic_profiling_buffer_increase allow_fp16 allowed_cache_mode disable_delegate_clustering disable_nnapi_cpu
    enable_builtin_cast_constant_cache enable_op_profiling error_during_init error_during_invoke error_during_prepare
    gpu_experimental_enable_quant gpu_inference_for_sustained_speed gpu_precision_loss_allowed hexagon_profiling
    nnapi_allow_dynamic_dimensions nnapi_allow_fp16 nnapi_use_burst_mode qualcomm_enable_just_in_time
    release_dynamic_tensors
    report_peak_memory_footprint require_full_delegation use_caching use_coreml use_gpu use_hexagon use_nnapi
    use_vxdelegate use_xnnpack verbose xnnpack_force_fp16
"""
NUMBERS = """
    allowed_builtin_code debug_level first_delegate_node_index gpu_invoke_loop_times last_delegate_node_index
    max_delegated_partitions max_profiling_buffer_entries memory_footprint_check_interval_ms min_nodes_per_partition
    optimize_memory_for_large_tensors xnnpack_runtime_flags
"""
TEXTS = "cache_file_path gpu_backend nnapi_accelerator_name nnapi_execution_preference nnapi_execution_priority"
# The flags that the harness always sets, each with the job's key for it.
OWN_FLAGS = {
    "graph": "the model's `file`",
    "num_threads": "the backend's `threads`",
    "num_runs": "`measure.iterations`",
    "min_secs": "`measure.duration`",
    "max_secs": "`measure.timeout`",
    "warmup_runs": "`measure.warmup`",
    "warmup_min_secs": "`measure.warmup`",
}
WITHOUT_A_DELEGATE = ("cpu", "builtin", "xnnpack")


def _why_unused(harness: str, provider: str, name: str) -> str | None:
    if harness == "python" and provider in WITHOUT_A_DELEGATE:
        return "from Python, options go only to a `delegate`"
    if harness == "native" and provider in (*WITHOUT_A_DELEGATE, "gpu", "nnapi") and name in OWN_FLAGS:
        return f"{OWN_FLAGS[name]} sets it"
    return None


OPTIONS = Options(
    kinds={
        **dict.fromkeys(SWITCHES.split(), Switch(on=("true", "1"), off=("false", "0"))),
        **dict.fromkeys(NUMBERS.split(), WholeNumber(-1)),
        **dict.fromkeys([*TEXTS.split(), *OWN_FLAGS], AnyText()),
    },
    why_unused=_why_unused,
)

"""The flags of TFLite's programs, from their source: tools/delegates, tools/benchmark, and LiteRT 2's tools."""

# The switches that ask for an accelerator's delegate.
ASKING = {
    "use_nnapi": "nnapi",
    "use_legacy_nnapi": "nnapi",
    "use_vxdelegate": "vx",
    "use_hexagon": "hexagon",
    "use_coreml": "coreml",
    "use_npu": "dispatch",
    "use_gpu": "gpu",
}
LIBRARY_FLAGS = ("external_delegate_path", "stable_delegate_settings_file")
# Every program that takes delegates has these.
DELEGATE_FLAGS = f"""
    {" ".join([*ASKING, *LIBRARY_FLAGS])}
    coreml_version delegate_serialize_dir delegate_serialize_token disable_nnapi_cpu external_delegate_options
    first_delegate_node_index gpu_backend gpu_experimental_enable_quant gpu_inference_for_sustained_speed
    gpu_invoke_loop_times gpu_precision_loss_allowed gpu_wait_type hexagon_lib_path hexagon_profiling
    last_delegate_node_index max_delegated_partitions min_nodes_per_partition nnapi_accelerator_name
    nnapi_allow_dynamic_dimensions nnapi_allow_fp16 nnapi_execution_preference nnapi_execution_priority
    nnapi_support_library_path nnapi_use_burst_mode num_threads use_xnnpack use_ynnpack xnnpack_force_fp16
    xnnpack_runtime_flags xnnpack_weight_cache_file_path ynnpack_consistent_arithmetic ynnpack_fast_math
    ynnpack_no_excess_precision ynnpack_static_shape
"""
BENCHMARK_FLAGS = """
    alloc_type_display_length allow_dynamic_profiling_buffer_increase allow_fp16 benchmark_name
    disable_delegate_clustering dry_run enable_builtin_cast_constant_cache enable_op_profiling enable_platform_tracing
    export_model_runtime_info graph help input_layer input_layer_shape input_layer_value_files input_layer_value_range
    list_signatures max_profiling_buffer_entries max_secs memory_footprint_check_interval_ms min_secs
    model_runtime_info_output_file num_runs op_profiling_output_file op_profiling_output_mode
    optimize_memory_for_large_tensors option_benchmark_run_delay output_filepath output_prefix output_proto_filepath
    perf_options_list print_postinvoke_state print_preinvoke_state profiling_output_csv_file
    random_shuffle_benchmark_runs release_dynamic_tensors report_peak_memory_footprint require_full_delegation
    result_file_path run_delay run_frequency signature_to_run_for tensor_name_display_length tensor_type_display_length
    use_caching use_dynamic_tensors_for_large_tensors verbose warmup_min_secs warmup_runs
"""
LITERT_2_FLAGS = """
    compiler_cache_path compiler_plugin_library_path convert_weights_on_gpu dispatch_library_path enable_perfetto
    enable_weight_sharing gpu-precision gpu_cache_compiled_programs_only gpu_low_priority gpu_model_cache_key
    gpu_prefer_texture_weights gpu_serialization_dir gpu_serialize_external_tensors
    gpu_wait_for_weights_conversion_complete mediatek_nerun_pilot_version use_cpu use_profiler
"""
KNOWN_FLAGS = frozenset(f"{DELEGATE_FLAGS} {BENCHMARK_FLAGS} {LITERT_2_FLAGS}".split())

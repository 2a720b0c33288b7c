"""ONNX Runtime's session keys, from onnxruntime_session_options_config_keys.h, and some options of its providers."""

from farm.runtimes.onnxruntime.providers import CPU
from farm.runtimes.options import AnyText, Choice, Kind, Options, Switch, WholeNumber

LEVEL = "graph_optimization_level"
LEVELS = {"disable": "0", "basic": "1", "extended": "2", "all": "99"}
LEVEL_NAMES = {
    "ort_disable_all": "disable",
    "ort_enable_basic": "basic",
    "ort_enable_extended": "extended",
    "ort_enable_all": "all",
}
# A key that begins so is the session's, and any other is the provider's.
SESSION_AREAS = ("session.", "optimization.", "mlas.", "ep.")
# Each is compared with "1", so `true` is off.
SWITCHES = """
    ep.context_embed_mode ep.context_enable ep.share_ep_contexts mlas.disable_kleidiai
    mlas.enable_gemm_fastmath_arm64_bfloat16 mlas.use_lut_gemm optimization.enable_cast_chain_elimination
    optimization.enable_gelu_approximation session.allow_released_opsets_only session.debug_layout_transformation
    session.disable_aot_function_inlining session.disable_cpu_ep_fallback session.disable_model_compile
    session.disable_prepacking session.disable_qdq_constant_folding session.disable_quant_qdq
    session.enable_dq_matmulnbits_fusion session.enable_quant_qdq session.enable_quant_qdq_cleanup
    session.force_spinning_stop session.inter_op.allow_spinning session.intra_op.allow_spinning session.qdqisint8allowed
    session.set_denormal_as_zero session.strict_shape_type_inference session.use_device_allocator_for_initializers
    session.use_env_allocators session.use_ort_model_bytes_directly session.use_ort_model_bytes_for_initializers
    session.x64quantprecision
"""
NUMBERS = """
    session.dynamic_block_base session.graph_optimizations_loop_level session.qdq_matmulnbits_accuracy_level
    session.inter_op.spin_backoff_max session.inter_op.spin_duration_us
    session.intra_op.spin_backoff_max session.intra_op.spin_duration_us
"""
TEXTS = """
    ep.context_file_path optimization.disable_specified_optimizers optimization.minimal_build_optimizations
    session.intra_op_thread_affinities session.load_model_format session.node_partition_config_file
"""
KINDS: dict[str, Kind] = {
    LEVEL: Choice([*LEVELS, *LEVELS.values()], LEVEL_NAMES),
    **dict.fromkeys(SWITCHES.split(), Switch(otherwise=False)),
    # This one is compared with "0".
    "session.disable_double_qdq_remover": Switch(otherwise=True),
    **dict.fromkeys(NUMBERS.split(), WholeNumber(-1)),
    **dict.fromkeys(TEXTS.split(), AnyText()),
    # ACL's.
    "enable_fast_math": Switch(on=("true", "True"), off=("false", "False")),
    # TIDL's.
    "debug_level": WholeNumber(),
    "core_number": WholeNumber(1),
    "priority": WholeNumber(0, 7),
}


def _why_unused(_harness: str, provider: str, name: str) -> str | None:
    for_the_provider = name != LEVEL and not name.startswith(SESSION_AREAS)
    return "the CPU provider takes no options" if for_the_provider and provider == CPU else None


OPTIONS = Options(KINDS, unchecked_prefixes=SESSION_AREAS, why_unused=_why_unused)

"""`onnxruntime_perf_test`: upstream's from its first release to the one with Abseil's flags, and NXP's form."""

import re
from collections.abc import Sequence

from farm.boards.board_type import RouteRule
from farm.common.words import Unit
from farm.results.reading import Reading, ToolSummary
from farm.runtimes.logs.flags import Flags, Syntax, read_flags
from farm.runtimes.logs.shell import find_command
from farm.runtimes.logs.text import Log
from farm.runtimes.logs.tool import LoggedRun, Tool, failure, file_name
from farm.runtimes.onnxruntime.placement_log import delegation_of, providers_named, read_placements
from farm.runtimes.onnxruntime.providers import CPU, PROVIDERS, short_name

PROGRAM = "onnxruntime_perf_test"
FATAL = (
    r"there is no test (?:input )?data for|Run failed:|is not supported in this build|Create vx tensor fail"
    r"|perf_test \[options|Unknown command line flag|\[E:onnxruntime.{0,200}Non-zero status code"
)
CAUSES = r"\[[EF]:onnxruntime|\[ONNXRuntimeError\]|Load model from .{1,400} failed|invalid option --"
SECONDS = 1000
# From command_args_parser.cc. -b and the flags that pick a plug-in's device are left out, and so stay unknown.
SYNTAX = Syntax(
    valued="""
        m e r t p x y c d o u i f F S T C R plugin_eps plugin_ep_libs plugin_ep_options opt_data opt_weight_min_size
        shrink_arena_between_runs enable_cuda_mempool spin_duration_us spin_backoff_max hold_ms_after_session_creation
        compile_model_path data_shape
    """,
    switches="A M P I D Z X v h s q z n l g opt_save_prepacks compile_ep_context compile_binary_embed compile_only",
    deciding="e plugin_eps",
    # The model, and a file for the results.
    most_operands=2,
)
MODEL_FILE = re.compile(r"(?i).+\.(?:onnx|ort)")
USUAL_FLAGS = {
    "gpu": "`-e` and the GPU's provider, such as `-e cuda`",
    "npu": "`-e` and the NPU's provider, such as `-e nnapi`, `-e qnn` or `-e vsinpu`",
}


def parse_perf_test(log: Log) -> list[LoggedRun]:
    command = find_command(log, PROGRAM)
    flags = read_flags(command, SYNTAX)
    reading = _timings(log)
    reading.error = failure(log, FATAL, reading.measured, CAUSES)
    reading.operators, counts = read_placements(log)
    run = LoggedRun(PROGRAM, "onnxruntime", reading, log, _model(flags), options=_options(flags))
    run.threads = log.count("Setting intra_op_num_threads to") or flags.count("x")
    run.instances = flags.count("c") or 1
    run.doubt(flags.doubts)
    if command and not run.model and not flags.doubts:
        run.doubt(["The command names no model, so a part of it is missing."])
    named = providers_named(log)
    asked = flags.values.get("plugin_eps", "").partition(";")[0] or flags.values.get("e") or next(iter(named), None)
    if command and not asked and not reading.doubts:
        asked = CPU
    reading.providers = list(counts)
    if asked:
        run.provider = PROVIDERS.canonical(asked)
        run.unit = PROVIDERS.unit_asked(run.provider, run.options)
        reading.delegation = delegation_of(log, run.provider)
        reading.providers += [name for name in named if name not in (run.provider, *counts)]
        on_the_cpu = run.provider == CPU or reading.delegation.offload == "none"
        if not reading.providers and not reading.doubts and on_the_cpu:
            reading.providers = [CPU]
    reading.providers = reading.providers[:100]
    return [run]


def _options(flags: Flags) -> dict[str, str]:
    """As in "key|value other|value". NNAPI's have no values."""
    given = flags.values.get("plugin_ep_options", "").partition(";")[0] or flags.values.get("i", "")
    return {key: value for key, _, value in (pair.partition("|") for pair in given.split())}


def _model(flags: Flags) -> str | None:
    path = next(filter(MODEL_FILE.fullmatch, flags.operands), None)
    # Its models are mostly called model.onnx, in a folder with the real name.
    return "/".join(path.split("/")[-2:]) if path and file_name(path) == "model.onnx" else file_name(path)


def _timings(log: Log) -> Reading:
    requests = log.count("Total (?:inference requests|iterations):")
    # NXP's form counts its warm-up among the requests.
    if requests and log.first(r"\(excluding warm-up\)"):
        requests -= 1
    mean = log.number(r"Average (?:inference )?time cost(?: total| \(excluding warm-up\))?:", after=" ?ms")
    spread = {
        name: log.number(f"{name.title()} Latency(?::| is)", SECONDS) for name in ("min", "max", "p50", "p90", "p99")
    }
    wall = log.number("Total (?:inference )?run time:")
    return Reading(
        summary=ToolSummary(mean=mean, count=requests, **spread) if mean and requests != 0 else None,
        init_ms=log.number("Session creation time cost:", SECONDS),
        first_ms=log.number("(?:First|Warm-up) inference time cost:"),
        inferences_per_s=requests / wall if requests and wall else None,
        peak_memory_mb=log.number("Peak working set size:", 2**-20),
        cpu_share=log.number("Avg CPU usage:", 0.01),
    )


def _flag_for(unit: Unit, routes: Sequence[RouteRule]) -> str | None:
    flags = dict.fromkeys(f"`-e {short_name(route.provider)}`" for route in routes)
    return " or ".join(flags) or USUAL_FLAGS.get(unit)


PERF_TEST = Tool(
    PROGRAM,
    recognise=r"Session creation time cost|Average (?:inference )?time cost|there is no test data for model"
    r"|^Run failed:|\[[VIWEF]:onnxruntime:|is not supported in this build|ovxlib_delegate\.cpp|perf_test \[options",
    opening=r"Setting intra_op_num_threads|Node placements|Session creation time cost|^Total time cost:"
    r"|umber of partitions supported by",
    body=r"Total inference requests|Average (?:inference )?time cost|^Run failed:|Create vx tensor fail|in this build",
    result=r"Average (?:inference )?time cost",
    parse=parse_perf_test,
    # ONNX Runtime's own lines appear inside TIDL's output.
    precedence=3,
    flag_for=_flag_for,
)

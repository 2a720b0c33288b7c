"""LiteRT 2's benchmarks: its own program called `benchmark_model`, and `litert-benchmark` from its Python package.

Both register every accelerator that they find, asked for or not. Only the script echoes which it was asked for.
"""

from farm.results.reading import Reading, ToolSummary
from farm.runtimes.logs.flags import Syntax, read_flags, unknown_flag
from farm.runtimes.logs.shell import find_command
from farm.runtimes.logs.text import Log
from farm.runtimes.logs.tool import LoggedRun, Tool, file_name
from farm.runtimes.tflite.benchmark_model_log import PROGRAM, read_timings
from farm.runtimes.tflite.failure_log import tflite_failure
from farm.runtimes.tflite.flags import KNOWN_FLAGS
from farm.runtimes.tflite.request_log import Request, add_echo, place, read_own_flags

SCRIPT = r"litert-benchmark|(?:[\w.]{1,40}\.)?benchmark_litert_model(?:\.py)?"
SCRIPT_SYNTAX = Syntax(
    valued="""
        model signature dispatch_library_path compiler_plugin_path compiler_cache_dir runtime_path num_runs warmup_runs
        num_threads result_json qualcomm_htp_performance_mode qualcomm_log_level qualcomm_qnn_lib_dir
        qualcomm_dsp_skel_dir
    """,
    switches="use_cpu no_cpu use_gpu use_npu require_full_delegation qualcomm_enable_just_in_time verbose",
)
RESULTS = "BENCHMARK RESULTS"


def parse_program(log: Log) -> list[LoggedRun]:
    flags = read_own_flags(find_command(log, PROGRAM))
    request = Request(flags.values, flags.doubts, shown="graph" in flags.values)
    add_echo(log, request)
    return [_run("benchmark_model", log, request, flags.values.get("graph"), flags.count("num_threads"))]


def parse_script(log: Log) -> list[LoggedRun]:
    flags = read_flags(find_command(log, SCRIPT), SCRIPT_SYNTAX)
    echoed = log.word(r"benchmark_litert_model: Accelerators: +([CGNPU| ]+)$")
    asked = flags.values | {f"use_{unit.lower()}": "true" for unit in (echoed or "").split(" | ")}
    request = Request(asked, flags.doubts, shown=bool(echoed) or "model" in flags.values)
    return [_run("litert-benchmark", log, request, flags.values.get("model"), flags.count("num_threads"))]


def parse_own_run(log: Log, flags: dict[str, str]) -> LoggedRun:
    """Of a process that the farm started, with these flags beside those that say what to run and how often."""
    known = {*KNOWN_FLAGS, *SCRIPT_SYNTAX.valued.split(), *SCRIPT_SYNTAX.switches.split()}
    doubts = [unknown_flag(f"--{name}") for name in flags if name not in known]
    return _run("benchmark_model", log, Request(flags, doubts, shown=True), None, None)


def _run(tool: str, log: Log, request: Request, model: str | None, threads: int | None) -> LoggedRun:
    reading = _timings(log)
    reading.error = tflite_failure(log, reading.measured)
    reading.peak_memory_mb = log.number("Peak memory:") or log.number("Overall footprint:")
    model = log.word(r"(?:Loading model from|benchmark_litert_model: Model): +(.+)") or model
    threads = log.count(r"Num threads: \[?") or threads
    run = LoggedRun(tool, "tflite", reading, log, file_name(model), threads=threads)
    place(run, request)
    return run


def _timings(log: Log) -> Reading:
    """The program also prints the older one's lines of statistics, and only those have its median."""
    reading = read_timings(log)
    if mean := log.number(r"Inference \(avg\):", after=" ms"):
        spread = {name: log.number(rf"Inference \({name}\):") for name in ("min", "max", "std")}
        median = log.number(r"Inference \(median\):") or (reading.summary.p50 if reading.summary else None)
        count = log.count(r"Inference \(avg\):.{0,40}\(")
        reading.summary = ToolSummary(mean=mean, count=count, p50=median, **spread)
    reading.init_ms = log.number("Model initialization:") or reading.init_ms
    reading.first_ms = log.number(r"Warmup \(first\):") or reading.first_ms
    return reading


LITERT_BENCHMARK = Tool(
    "litert-benchmark",
    recognise=r"benchmark_litert_model: |^Inference \((?:median|p95)\):",
    opening=r"benchmark_litert_model: Model: ",
    body=r"Inference \(avg\):",
    result=RESULTS,
    parse=parse_script,
    precedence=-1,
    program=SCRIPT,
    flag_for=lambda unit, _routes: f"`--use_{unit}`",
)
LITERT_2 = Tool(
    "benchmark_model",
    recognise=rf"{RESULTS}|benchmark_litert_model\.(?:cc|h):|Inference \(avg\): +[\d.]+ ms",
    opening="STARTING!",
    body=r"Inference \(avg\):",
    result=RESULTS,
    parse=parse_program,
    program=PROGRAM,
    flag_for=lambda unit, _routes: f"`--use_{unit}=true`",
)

"""TFLite's `benchmark_model`, from 2.1 to LiteRT."""

import re

from farm.results.reading import Reading, ToolSummary
from farm.runtimes.logs.shell import find_command
from farm.runtimes.logs.text import COUNT, NUMBER, Log, scaled
from farm.runtimes.logs.tool import LoggedRun, Tool, file_name
from farm.runtimes.tflite.failure_log import tflite_failure
from farm.runtimes.tflite.placement_log import read_operators
from farm.runtimes.tflite.request_log import Request, add_echo, flag_for, place, read_own_flags

# Google's builds are called android_aarch64_benchmark_model_plus_flex and the like.
PROGRAM = r"(?:\w{1,40}_)?benchmark_model(?:[_-][\w-]{1,40})?"
LOADED = r"Loaded model (.+)"
US = 0.001


def parse_benchmark_model(log: Log) -> list[LoggedRun]:
    echoed, loaded = log.word(r"^Graph: \[(.+)\]"), log.word(LOADED)
    # The delegates' flags are echoed between the graph's and the loading of the model.
    echo_is_whole = bool(echoed and loaded) and not log.has_gaps
    flags = read_own_flags(find_command(log, PROGRAM), echo_is_whole)
    reading = read_timings(log)
    reading.error = tflite_failure(log, reading.measured)
    reading.version = log.word(r"Tensorflow Version : (\S+)")
    reading.peak_memory_mb = log.number(r"via periodic monitoring:") or log.number(r"footprint.{0,60} overall=")
    reading.operators = read_operators(log)
    model = file_name(echoed or loaded or flags.values.get("graph"))
    threads = log.count(r"Num threads: \[") or flags.count("num_threads")
    run = LoggedRun("benchmark_model", "tflite", reading, log, model, threads=threads)
    shown = echo_is_whole or "graph" in flags.values
    request = Request(flags.values, flags.doubts, shown, tells_of_delegates=bool(loaded))
    add_echo(log, request)
    place(run, request)
    return [run]


def read_timings(log: Log) -> Reading:
    # Anchored, since the profiler's lines hold `count=` too. The first line is the warm-up's.
    statistics = [dict(re.findall(rf"(\w+)=({NUMBER})", line.string)) for line in log.all(rf"^ *count={COUNT}\b")]
    closing = Log([line.string for line in log.all(r"[Ii]nference timings in us")])
    mean = closing.number(r"(?:Inference \(avg\)|, Inference|no stats):", US)
    summary = _summary(statistics[-1]) if len(statistics) > 1 else None
    if mean and summary is None:
        # A paste that begins below the warm-up's line has only the timed one.
        lone = _summary(statistics[0]) if statistics else None
        summary = lone if lone and abs(lone.mean - mean) <= mean / 1000 else ToolSummary(mean=mean)
    warmup = statistics[0] if len(statistics) > 1 else {}
    first = warmup.get("first") or warmup.get("curr")
    return Reading(
        summary=summary,
        init_ms=closing.number("Init:", US) or log.number("Initialized session in"),
        first_ms=closing.number("First inference:", US) or (scaled(first, US) if first else None),
    )


def _summary(fields: dict[str, str]) -> ToolSummary | None:
    """One sample, or several equal ones, are given as `curr` alone."""
    ms = {name: scaled(value, US) for name, value in fields.items()}
    if not (mean := ms.get("avg", ms.get("curr"))):
        return None
    alike = None if "avg" in ms else mean
    spread = {"min": ms.get("min", alike), "max": ms.get("max", alike), "std": ms.get("std"), "p50": ms.get("median")}
    return ToolSummary(count=int(float(fields["count"])), mean=mean, **spread)


BENCHMARK_MODEL = Tool(
    "benchmark_model",
    recognise=rf"STARTING!|[Ii]nference timings in us|Initialized session in|^count={COUNT} |Benchmarking failed"
    r"|Inference \(avg\):|the model graph will",
    opening=r"STARTING!|^Log parameter values verbosely|^Graph: \[",
    body=r"Initialized session in|^count=|Inference \(avg\):|Benchmarking failed",
    result=r"[Ii]nference timings in us",
    parse=parse_benchmark_model,
    # label_image and LiteRT 2's programs print some of the same lines.
    precedence=1,
    program=PROGRAM,
    start="STARTING!",
    flag_for=flag_for,
)

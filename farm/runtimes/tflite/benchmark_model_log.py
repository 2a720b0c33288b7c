"""TFLite's `benchmark_model`, 2.1 to LiteRT; LiteRT 2's program of the same name; and `label_image`."""

import re

from farm.results.reading import Delegation, Reading, ToolSummary
from farm.runtimes.logs.text import COUNT, NUMBER, SHELL_WORD, Log, scaled, unquoted
from farm.runtimes.logs.tool import LoggedRun, Tool, failure, file_name
from farm.runtimes.tflite.placement_log import read_delegation, read_operators
from farm.runtimes.tflite.providers import PROVIDERS

FATAL = (
    r"Benchmarking failed|Failed to (?:verify graph|run graph|invoke|mmap model|load model|allocate tensors|parse flag)"
    r"|Failed to apply \w+ delegate|failed to invoke|Didn't find op for|Could not open '|Disallowed CPU fallback"
    r"|Could not find the specified NNAPI accelerator|Failed to open device"
)
# The line that ends `Benchmarking failed.` says least, so it is quoted only if there is no other.
CAUSE = FATAL.partition("|")[2]
ASKING = (
    (r"External delegate path: \[([^\]]+)\]|--external_delegate_path[= ](\S+)", None),
    (
        r"[Uu]se[ _]?(?:NNAPI|nnapi) ?[:=] ?\[?(?:1|true)|NNAPI delegate (?:is|created)|[Aa]pplied NNAPI|--nnapi=",
        "nnapi",
    ),
    (r"[Uu]se[ _]?(?:VX|vx)delegate ?[:=] ?\[?(?:1|true)|Vx [Dd]elegate|[Aa]pplied VX", "vx"),
    (r"[Uu]se[ _]gpu ?[:=] ?\[?(?:1|true)|GPU delegate created|[Aa]pplied GPU", "gpu"),
    (r"EthosuDelegate", "ethosu"),
    (r"NeutronDelegate", "neutron"),
    (r"EXTERNAL delegate|(?:[Aa]pplied|Though) (?!(?i:xnnpack))\w+ delegate", "external"),
)
LOADED = r"Loaded model (.+)"
US = 0.001


def parse_benchmark_model(log: Log) -> list[LoggedRun]:
    reading = _litert_2(log) if log.first(rf"Inference \(avg\): +{NUMBER} ms") else _classic(log)
    reading.version = log.word(r"Tensorflow Version : (\S+)")
    reading.peak_memory_mb = log.number(r"via periodic monitoring:") or log.number(r"footprint.{0,60} overall=")
    reading.operators = read_operators(log)
    given = log.word(rf"--graph=({SHELL_WORD})")
    model = log.word(r"^Graph: \[(.+)\]") or log.word(LOADED) or (given and unquoted(given))
    threads = log.count(r"(?:Num threads: \[|--num_threads=)")
    return [_finish(LoggedRun("benchmark_model", "tflite", reading, log, file_name(model), threads=threads))]


def parse_label_image(log: Log) -> list[LoggedRun]:
    mean = log.number(r"average time:", after=" ms")
    command = log.first(r"label_image .*")
    # It says how many runs it timed only through its command line, where the default is one.
    count = (Log([command[0]]).count(r" (?:-c|--count)[ =]") or 1) if command else None
    reading = Reading(summary=ToolSummary(mean=mean, count=count) if mean else None)
    run = LoggedRun("label_image", "tflite", reading, log, file_name(log.word(LOADED)))
    run.threads = log.count(r"label_image .* (?:-t|--threads)[ =]")
    return [_finish(run)]


def _classic(log: Log) -> Reading:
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


def _litert_2(log: Log) -> Reading:
    spread = {name: log.number(rf"Inference \({name}\):") for name in ("min", "max", "std")}
    mean, count = log.number(r"Inference \(avg\):"), log.count(r"Inference \(avg\):.{0,40}\(")
    return Reading(
        summary=ToolSummary(mean=mean, count=count, **spread) if mean else None,
        init_ms=log.number("Model initialization:"),
        first_ms=log.number(r"Warmup \(first\):"),
    )


def _finish(run: LoggedRun) -> LoggedRun:
    log, reading = run.log, run.reading
    reading.error = failure(log, CAUSE if log.first(CAUSE) else FATAL, reading.measured)
    reading.delegation = read_delegation(log)
    run.provider = _provider(log)
    if name := log.word(r"(?:NNAPI accelerator name: \[|--nnapi_accelerator_name=)([\w.-]+)"):
        run.options["nnapi_accelerator_name"] = name
    if run.provider is None:
        # LiteRT 2 says nothing that could be believed about its accelerators.
        run.unit = "npu" if log.first(r"use_npu\b") else None if log.first("BENCHMARK RESULTS") else "cpu"
        if run.unit == "cpu" and log.first(r"STARTING!|Loaded model"):
            run.provider, reading.providers = "cpu", ["cpu"]
        return run
    run.unit = "gpu" if PROVIDERS.sole_unit(run.provider) == "gpu" else "npu"
    applied = any(not re.search("(?i)xnnpack", line.string) for line in log.all(r"delegate created|[Aa]pplied \w+ d"))
    whole = log.first("Loaded model") and reading.measured
    if whole and not applied and reading.delegation.offload is None and not reading.delegation.nodes_offloaded:
        reading.delegation = Delegation(offload="none", evidence=["The tool made no delegate but the CPU's."])
    return run


def _provider(log: Log) -> str | None:
    for pattern, provider in ASKING:
        if asked := log.first(pattern):
            return provider or PROVIDERS.of_library(asked[1] or asked[2]) or "external"
    return "nnapi" if log.first(r"label_image .* (?:-a|--accelerated)[ =]1") else None


BENCHMARK_MODEL = Tool(
    "benchmark_model",
    recognise=rf"STARTING!|[Ii]nference timings in us|Initialized session in|BENCHMARK RESULTS|^count={COUNT} "
    r"|Benchmarking failed|Inference \(avg\):|the model graph will",
    opening=r"benchmark_model +--|STARTING!",
    body=r"Initialized session in|^count=|Inference \(avg\):|Benchmarking failed|Loaded model",
    result=r"[Ii]nference timings in us|BENCHMARK RESULTS",
    parse=parse_benchmark_model,
    # label_image prints some of the same lines.
    precedence=1,
)
LABEL_IMAGE = Tool(
    "label_image",
    recognise=rf"resolved reporter|^average time: {NUMBER} ms",
    opening=r"label_image( |$)|Loaded model",
    body=r"resolved reporter|^average time:",
    result=r"^average time:",
    parse=parse_label_image,
)

"""ncnn's `benchncnn`: a header, then a line per model."""

import re

from farm.common.limits import RUNS_PER_JOB
from farm.results.reading import Delegation, Reading, ToolSummary
from farm.runtimes.logs.text import COUNT, NUMBER, Log
from farm.runtimes.logs.tool import LoggedRun, Tool, failure

ROW = re.compile(rf" *(\S.{{0,400}}?)(?<! ) +min = +({NUMBER}) +max = +({NUMBER}) +avg = +({NUMBER})")
# It ignores its own errors, prints a time of 0.00 and exits 0.
FATAL = (
    r"fopen .{0,400} failed|network graph not ready|param is too old|input tensor shape empty|tensors while model has"
    r"|skipped \(int8|layer \w+ not exists|find_blob_index_by_name"
)
HEADER = r"^(?:loop_count|num_threads|gpu_device) = |^\[\d+ .{0,100}\] +queueC|benchncnn |vulkan|vkCreate"


def parse_benchncnn(log: Log) -> list[LoggedRun]:
    header = Log([line.string for line in log.all(HEADER)][:50])
    runs: list[LoggedRun] = []
    own: list[str] = []
    for line in log.lines:
        own.append(line)
        if ROW.match(line) or "skipped (int8" in line:
            runs.append(_run(header, own))
            own = []
        if len(runs) > RUNS_PER_JOB:
            return runs
    if not runs or failure(Log(own), FATAL, measured=True):
        runs.append(_run(header, own))
    return runs


def _run(header: Log, lines: list[str]) -> LoggedRun:
    row = ROW.match(lines[-1]) if lines else None
    reading = Reading()
    if row and float(row[4]) > 0:
        spread = {"min": float(row[2]), "max": float(row[3]), "mean": float(row[4])}
        reading.summary = ToolSummary(count=header.count("loop_count ="), **spread)
    reading.error = failure(Log(lines), FATAL, reading.measured)
    log = Log(list(dict.fromkeys(header.lines + lines)))
    run = LoggedRun("benchncnn", "ncnn", reading, log, row[1] if row else None, threads=header.count("num_threads ="))
    if (device := header.count("gpu_device =")) is not None:
        run.unit, run.provider, reading.delegation = "gpu", "vulkan", _vulkan(header, device)
    elif header.first("loop_count ="):
        run.unit, run.provider, reading.providers = "cpu", "cpu", ["cpu"]
    return run


def _vulkan(header: Log, device: int) -> Delegation:
    """It lists every device, but never says which layers ran on one."""
    name = header.word(rf"^\[{device} (.{{1,100}})\] +queueC")
    if refusal := header.first(r"vkCreateInstance failed|no vulkan device"):
        return Delegation(offload="none", evidence=[refusal.string])
    if name and re.search(r"(?i)llvmpipe|swiftshader", name):
        return Delegation(offload="none", evidence=[f"Vulkan device {device} is {name}, which is the CPU."])
    if name:
        return Delegation(evidence=[f"Vulkan device {device} is {name}."])
    # The banner lies between the command and the header. Without the command, it may only have been left out.
    if header.first("benchncnn "):
        return Delegation(offload="none", evidence=["It lists no Vulkan device: it was built without Vulkan."])
    return Delegation()


BENCHNCNN = Tool(
    "benchncnn",
    recognise=rf"^loop_count = {COUNT}| min = +{NUMBER} +max = +{NUMBER} +avg = |input tensor shape empty",
    opening=r"benchncnn( |$)|^\[\d+ .{0,100}\] +queueC|^loop_count = ",
    body=r"^powersave = | min = ",
    result=r"^loop_count = ",
    parse=parse_benchncnn,
)

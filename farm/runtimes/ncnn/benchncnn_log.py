"""ncnn's `benchncnn`: a header, then a line per model."""

import re
from dataclasses import dataclass, field

from farm.common.limits import RUNS_PER_JOB
from farm.results.reading import Delegation, Reading, ToolSummary
from farm.runtimes.logs.flags import unknown_flag
from farm.runtimes.logs.shell import Command, find_command
from farm.runtimes.logs.text import COUNT, NUMBER, Log
from farm.runtimes.logs.tool import LoggedRun, Tool, failure

ROW = re.compile(rf" *(\S.{{0,400}}?)(?<! ) +min = +({NUMBER}) +max = +({NUMBER}) +avg = +({NUMBER})")
# It ignores its own errors, prints the time that failing took and exits 0. Without an instance it uses the CPU.
FATAL = (
    r"fopen .{0,400} failed|network graph not ready|param is too old|input tensor shape empty|tensors while model has"
    r"|skipped \(int8|layer \w+ not exists|find_blob_index_by_name|unsupported input shape|invalid layer_count"
    r"|layer (?:load_param|load_model|create_pipeline|upload_model) .{0,200}failed|load_model error"
    r"|^(?:ParamDict|ModelBin|parse) .{0,200}failed|\bvk(?!CreateInstance|Enumerate)[A-Z]\w{1,60} failed"
    r"|compile.spir-?v.module failed|(?:new_pipeline|create_shader_module) failed|out of (?:compute|transfer) queue"
)
# Nothing runs on the device after these. -4 is VK_ERROR_DEVICE_LOST.
DEVICE_GONE = r"\bvk[A-Z]\w{1,60} failed -4\b|vkCreateDevice failed"
NO_VULKAN = r"vkCreateInstance failed|vkEnumeratePhysicalDevices failed|no vulkan device|load vulkan driver failed"
DEVICE = r"^\[\d+ .{0,100}\] +queueC"
HEADER = rf"^(?:loop_count|num_threads|powersave|gpu_device|cooling_down) = |{DEVICE}|{NO_VULKAN}|unrecognized arg"
# Its first five arguments, by their places.
SETTINGS = ("loop_count", "num_threads", "powersave", "gpu_device", "cooling_down")
THE_CPU = -1


def parse_benchncnn(log: Log) -> list[LoggedRun]:
    header = Log([line.string for line in log.all(HEADER)][:50])
    asked = _request(header, find_command(log, "benchncnn"), log.has_gaps)
    runs: list[LoggedRun] = []
    own: list[str] = []
    for line in log.lines:
        own.append(line)
        if ROW.match(line) or "skipped (int8" in line:
            runs.append(_run(header, asked, own))
            gone = Log(own).first(DEVICE_GONE)
            own = [gone.string] if gone else []
        if len(runs) > RUNS_PER_JOB:
            return runs
    after_the_last = Log(own[1:] if runs and runs[-1].log.first(DEVICE_GONE) else own)
    if not runs or failure(after_the_last, FATAL, measured=True):
        runs.append(_run(header, asked, own))
    return runs


@dataclass
class _Request:
    settings: dict[str, int] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    # Whether the log shows all that came between the command and the header, which is where devices are listed.
    whole: bool = False


def _request(header: Log, command: Command | None, has_gaps: bool) -> _Request:
    """The header tells what the tool made of its arguments, so it outranks them."""
    asked = _Request()
    printed = {line[1]: int(line[2]) for line in header.all(rf"^(\w+) = (-?{COUNT})$")}
    if command:
        numbers, pairs = command.args[: len(SETTINGS)], command.args[len(SETTINGS) :]
        given = dict(zip(SETTINGS, numbers, strict=False))
        asked.settings = {name: int(word) for name, word in given.items() if re.fullmatch(rf"-?{COUNT}", word)}
        odd = [word for name, word in given.items() if name not in asked.settings and "$" not in word]
        odd += [word for word in pairs if not word.startswith(("param=", "shape="))]
        if "gpu_device" in printed:
            asked.doubts = [unknown_flag(word) for word in odd if re.search("^--|=", word)]
        else:
            asked.doubts = [*command.doubts, *map(unknown_flag, odd)]
        if len(asked.settings) == len(given) and not asked.doubts:
            asked.settings.setdefault("gpu_device", THE_CPU)
    # Builds from before Vulkan end their header with `powersave`.
    if printed.keys() == set(SETTINGS[:3]) and not (has_gaps or header.first(DEVICE)):
        asked.settings.setdefault("gpu_device", THE_CPU)
    asked.settings |= printed
    asked.whole = command is not None and "gpu_device" in printed and not has_gaps
    return asked


def _run(header: Log, asked: _Request, lines: list[str]) -> LoggedRun:
    row = ROW.match(lines[-1]) if lines else None
    reading = Reading()
    if row and float(row[4]) > 0:
        spread = {"min": float(row[2]), "max": float(row[3]), "mean": float(row[4])}
        reading.summary = ToolSummary(count=asked.settings.get("loop_count"), **spread)
    reading.error = failure(Log(lines), FATAL, reading.measured)
    log = Log(list(dict.fromkeys(header.lines + lines)))
    run = LoggedRun("benchncnn", "ncnn", reading, log, row[1] if row else None)
    run.threads = max(0, asked.settings.get("num_threads", 0)) or None
    run.doubt(asked.doubts)
    device = asked.settings.get("gpu_device")
    if device == THE_CPU:
        run.unit, run.provider, reading.providers = "cpu", "cpu", ["cpu"]
    elif device is not None:
        run.unit, run.provider, reading.delegation = "gpu", "vulkan", _vulkan(header, device, asked.whole)
    return run


def _vulkan(header: Log, device: int, whole: bool) -> Delegation:
    """It lists every device, but never says which layers ran on one."""
    name = header.word(rf"^\[{device} (.{{1,100}})\] +queueC")
    if refusal := header.first(NO_VULKAN):
        return Delegation(offload="none", evidence=[refusal.string])
    if name and re.search(r"(?i)llvmpipe|lavapipe|swiftshader|Microsoft Basic Render", name):
        return Delegation(offload="none", evidence=[f"Vulkan device {device} is {name}, which is the CPU."])
    if name:
        return Delegation(evidence=[f"Vulkan device {device} is {name}."])
    if whole and not header.first(DEVICE):
        return Delegation(offload="none", evidence=["It lists no Vulkan device: it was built without Vulkan."])
    return Delegation()


BENCHNCNN = Tool(
    "benchncnn",
    recognise=rf"^loop_count = {COUNT}| min = +{NUMBER} +max = +{NUMBER} +avg = |input tensor shape empty",
    opening=rf"{DEVICE}|^loop_count = ",
    body=r"^powersave = | min = ",
    result=r"^loop_count = ",
    parse=parse_benchncnn,
    flag_for=lambda unit, _routes: (
        "the GPU's number as its fourth argument, as in `benchncnn 8 4 0 0`" if unit == "gpu" else None
    ),
)

"""`onnxruntime_perf_test`, upstream's and NXP's form, and what ONNX Runtime itself logs."""

import re

from farm.results.reading import MAX_OPERATORS, Delegation, Operator, Reading, ToolSummary
from farm.runtimes.logs.text import COUNT, SHELL_WORD, Log, unquoted
from farm.runtimes.logs.tool import LoggedRun, Tool, failure, file_name
from farm.runtimes.onnxruntime.providers import CPU, PROVIDERS

FATAL = (
    r"there is no test data for model|Run failed:|is not supported in this build|Create vx tensor fail"
    r"|perf_test \[options|terminate called|\[E:onnxruntime.{0,200}Non-zero status code"
)
SECONDS = 1000
NAME = r"\[(\w{1,60})\]"


def parse_perf_test(log: Log) -> list[LoggedRun]:
    command = Log([line[0] for line in log.all(r"onnxruntime_perf_test +[^\[ ].*")][:1])
    reading = _timings(log)
    reading.error = failure(log, FATAL, reading.measured)
    reading.operators, counts = _placements(log)
    reading.providers = list(counts)[:100]
    asked = command.word(r" --?e +(\w+)") or ("cpu" if command.lines else None)
    asked = asked or next((name for name in counts if name != CPU), None)
    asked = asked or ("vsi_npu" if log.first(r"ovxlib_delegate\.cpp") else None)
    run = LoggedRun("onnxruntime_perf_test", "onnxruntime", reading, log)
    run.model = _model(command)
    run.threads = log.count("Setting intra_op_num_threads to") or command.count(" --?x")
    run.instances = command.count(" --?c") or 1
    if asked:
        run.provider = PROVIDERS.canonical(asked)
        run.unit = PROVIDERS.sole_unit(run.provider) or "npu"
        if command.lines and run.provider == CPU:
            reading.providers = [CPU]
        reading.delegation = delegation_of(log, run.provider)
    return [run]


def delegation_of(log: Log, provider: str) -> Delegation:
    """Counted after fusion: a compiled partition is one node."""
    _, counts = _placements(log)
    if line := log.first(r"All nodes have been placed on " + NAME):
        return Delegation(offload="full" if line[1] == provider else "none", evidence=[line[0]])
    if counts:
        evidence = "Nodes placed: " + ", ".join(f"{count} on {name}" for name, count in counts.items())
        return Delegation.counted(counts.get(provider, 0), sum(counts.values()), None, evidence)
    if line := log.first(r"Some nodes were not assigned to the preferred execution providers"):
        return Delegation(offload="partial", evidence=[line[0]])
    return Delegation()


def _model(command: Log) -> str | None:
    words = Log([unquoted(word) for word in re.findall(SHELL_WORD, command.text)])
    path = words.word(r"^(.+\.(?i:onnx|ort))\b")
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


def _placements(log: Log) -> tuple[list[Operator], dict[str, int]]:
    operators: list[Operator] = []
    counts: dict[str, int] = {}
    listing = None
    for line in log.lines:
        if placed := re.search(rf"(?:All nodes|Node\(s\)) placed on {NAME}\. Number of nodes: ({COUNT})", line):
            listing, counts[placed[1]] = placed[1], int(placed[2])
        elif placed := re.search(rf"Provider: {NAME}: \[(.*)", line):
            nodes = re.findall(r"\b(\w{1,100}) \(([^()]{0,200})\)", placed[2])
            counts[placed[1]] = len(nodes)
            operators += [Operator(name=name, type=kind, provider=placed[1]) for kind, name in nodes]
        elif placed := re.search(rf"All nodes have been placed on {NAME}", line):
            counts[placed[1]] = 0
        elif listing and (node := re.search(r"(?:^|\] +)(\w{1,100}) \(([^()]{0,200})\)$", line)):
            operators.append(Operator(name=node[2], type=node[1], provider=listing))
        else:
            listing = None
    return operators[:MAX_OPERATORS], counts


PERF_TEST = Tool(
    "onnxruntime_perf_test",
    recognise=r"Session creation time cost|Average inference time cost|there is no test data for model|^Run failed:"
    r"|\[[VIWEF]:onnxruntime:|is not supported in this build|ovxlib_delegate\.cpp",
    opening=r"onnxruntime_perf_test +[^\[ ]|Setting intra_op_num_threads|Node placements|Session creation time cost",
    body=r"Total inference requests|Average inference time cost|^Run failed:|Create vx tensor fail|in this build",
    result=r"Average inference time cost",
    parse=parse_perf_test,
    # ONNX Runtime's own lines appear inside TIDL's output.
    precedence=3,
)

"""TI's TIDL: its runtimes' messages, and the summaries of TI's example scripts."""

from farm.results.reading import Delegation, Reading, RunError, ToolSummary
from farm.runtimes import onnxruntime, tflite
from farm.runtimes.logs.text import COUNT, Log
from farm.runtimes.logs.tool import LoggedRun, Tool, failure
from farm.runtimes.onnxruntime.providers import TIDL as TIDL_PROVIDER
from farm.runtimes.tflite.placement_log import DELEGATED, read_delegation

# VX_ZONE_ERROR:Enabled only says that errors will be shown.
FATAL = (
    r"TIDL_RT_OVX: ERROR|ERROR: Unable to open network file|TIDL Compute (?:Import|Invoke) Failed|VX_ZONE_ERROR: ?\["
    r"|libtidl_\w+\.so: cannot open|artifacts_folder not a directory|Network version - 0x\w+, Expected version"
)
OFFLOADED = rf"subgraphs created are ?: ?({COUNT}), - Offloaded Nodes - ({COUNT}), Total Nodes - ({COUNT})"
COMPILING = r"Running float import|Preliminary (?:number of )?subgraphs|[Cc]alibration iteration|ImportInit|ImportFunc"
# A board's runtime sets up its links to the other cores. A PC has none.
HARDWARE_START = r"APP: Init|IPC: Init|REMOTE_SERVICE: Init|DMA HEAP|Network Cycles"
# A counter that was never set wraps round to about 2^64.
ABSURD_MB = 1e9


def parse_tidl(log: Log) -> list[LoggedRun]:
    reading = Reading(delegation=read_tidl_delegation(log), emulation=_signs_of_a_pc(log))
    mean = log.number("Inference Time Per Image ?:")
    if not log.first(COMPILING):
        # While compiling, this line gives the time of a calibration frame.
        mean = mean or log.number("Completed_Model.{0,300} Total time ?:")
        if graph := log.number("Offload Time ?:"):
            reading.phases_ms = {"graph": [graph]}
    reading.summary = ToolSummary(mean=mean) if mean else None
    ddr = log.number("DDR (?:BW Per Image|RW MBs) ?:")
    reading.ddr_mb = ddr if ddr and ddr < ABSURD_MB else None
    reading.error = failure(log, FATAL, measured=bool(mean or reading.delegation.offload))
    runtime, provider = (tflite.NAME, "tidl") if log.first(DELEGATED) else (onnxruntime.NAME, TIDL_PROVIDER)
    run = LoggedRun("tidl", runtime, reading, log, unit="npu", provider=provider)
    run.model = log.word(r"Completed_Model.{0,20} Name ?: *+([^,]*[^\s,])") or log.word(r"Running_Model ?: *(.+)")
    return [run]


def read_tidl_delegation(log: Log) -> Delegation:
    """At inference this only echoes the artifacts' text files, so it is no proof that the C7x ran."""
    if counts := log.first(OFFLOADED):
        return Delegation.counted(int(counts[2]), int(counts[3]), int(counts[1]), counts.string.strip())
    if row := log.first(rf"\| *C7x *\| *({COUNT}) *\| *({COUNT}) *\|"):
        total = int(row[1]) + (log.count(r"\| *CPU *\|") or 0)
        return Delegation.counted(int(row[1]), total, int(row[2]), f"{row[1]} of {total} nodes are for the C7x.")
    return read_delegation(log)


def add_tidl_evidence(log: Log, reading: Reading) -> None:
    """For a run of the python harness, from what TI's libraries printed meanwhile."""
    # TI's own count is of the model's nodes, where a profile has one per fused subgraph.
    if (counted := read_tidl_delegation(log)).offload and reading.delegation.offload != "none":
        reading.delegation = counted
    # TI's older builds ignore a failed call to the DSP, and the inference seems to succeed.
    if fatal := log.first(FATAL):
        reading.error = RunError(fault="job", message=fatal.string.strip())


def _signs_of_a_pc(log: Log) -> str | None:
    """A DDR figure of 0 is not among them: a board prints that too when its counters are off."""
    if log.first(HARDWARE_START):
        return None
    if line := log.first(rf"PC emulation mode|REF_ONLY FLOW|{COMPILING}"):
        return f"Only TI's x86 tools print: {line.string.strip(' *~-')[:200]}"
    if log.first(r"The soft limit is|MEM: Init \.\.\. !!!") and log.first("VX_ZONE_INIT"):
        return "OpenVX started without the APP, IPC and DMA heap lines that a board prints."
    return None


TIDL = Tool(
    "TIDL",
    recognise=r"Offloaded Nodes -|umber of subgraphs ?:|TIDL_RT_OVX|libtidl_|Inference Time Per Image|Completed_Model"
    r"|VX_ZONE_|\| *C7x *\||TIDL Compute|Network version - 0x|artifacts_folder",
    opening=r"^tidl_tools_path|Running_Model|libtidl_onnxrt_EP loaded|Offloaded Nodes -|umber of subgraphs ?:",
    body=r"Inference Time Per Image|Completed_Model|TIDL_RT_OVX: ERROR",
    result=r"Inference Time Per Image|Completed_Model",
    parse=parse_tidl,
    # Its lines also appear inside benchmark_model's output.
    precedence=2,
)

"""What TFLite and its delegates say about where nodes ran."""

import re

from farm.common.words import Offload
from farm.results.reading import MAX_OPERATORS, Delegation, Operator
from farm.runtimes.logs.text import COUNT, NUMBER, Log
from farm.runtimes.tflite.providers import PROVIDERS

REPLACING = rf"Replacing ({COUNT})(?: out of ({COUNT}))? node\(s\) with delegate \(([^)]*)\) node"
DELEGATED = rf"({COUNT}) nodes delegated out of ({COUNT}) nodes(?: with ({COUNT}) partitions)?"
APPLIED = (
    r"(?:[Aa]pplied|Though) (\w+) delegate.{0,40} the model graph will (not be|be completely|be partially) executed"
)
OUTCOMES: dict[str, Offload] = {"not be": "none", "be completely": "full", "be partially": "partial"}
# The two layouts of a row, from its end: with and without [start].
ROW = re.compile(rf"\s*(\S.{{0,80}}?)((?:\s+{NUMBER}){{2,3}})\s+{NUMBER}%\s+{NUMBER}%\s+-?{NUMBER}\s+({COUNT})\s+(.*)")


def read_delegation(log: Log) -> Delegation:
    """Of the accelerator's delegate. XNNPACK is the CPU, whatever it says about being a delegate."""
    found = Delegation()
    if counts := log.first(DELEGATED):
        partitions = counts[3] or log.word(rf"umber of subgraphs ?: ?({COUNT})")
        found = Delegation.counted(int(counts[1]), int(counts[2]), int(partitions or 0) or None, counts.string.strip())
    elif counts := next((line for line in log.all(REPLACING) if PROVIDERS.of_library(line[3]) != "xnnpack"), None):
        found = Delegation(nodes_offloaded=int(counts[1]), evidence=[counts.string.strip()])
        if counts[2]:
            found = Delegation.counted(int(counts[1]), int(counts[2]), None, counts.string.strip())
    if applied := next((line for line in log.all(APPLIED) if line[1].lower() != "xnnpack"), None):
        found.offload = OUTCOMES[applied[2]]
        found.evidence.append(applied.string.strip()[:300])
        found.partitions = Log([applied.string]).count("w/") or found.partitions
    if found.offload == "full":
        found.partitions = found.partitions or 1
    return found


def read_operators(log: Log) -> list[Operator]:
    """The regular runs' "Run Order" table. Pasting turns its tabs into spaces, so cells are told by their form."""
    lines = iter(log.lines)
    for heading in ("Operator-wise Profiling Info for Regular", "Run Order"):
        next((line for line in lines if heading in line), None)
    operators: list[Operator] = []
    for line in lines:
        if "=====" in line or len(operators) >= MAX_OPERATORS:
            break
        if row := ROW.match(" ".join(line.split())):
            kind = row[1]
            fused = "delegate" in kind.lower()
            provider = (PROVIDERS.of_library(kind) or "external") if fused else "cpu"
            operators.append(Operator(name=row[4], type=kind, provider=provider, ms=float(row[2].split()[-1])))
    return operators

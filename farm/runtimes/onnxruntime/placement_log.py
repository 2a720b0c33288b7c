"""What ONNX Runtime and its providers log about where nodes ran."""

import re

from farm.common.formatting import plural
from farm.results.reading import MAX_OPERATORS, MAX_REFUSED, Delegation, Operator
from farm.runtimes.logs.text import COUNT, Log
from farm.runtimes.onnxruntime.providers import CPU, PROVIDERS

NAME = r"\[(\w{1,60})\]"
# Providers that compile partitions print this, some of them by default if there are several.
CAPABILITY = (
    rf"[Nn]umber of partitions supported by (\w{{1,60}})(?: EP)?: ({COUNT}),? number of nodes in the graph: ({COUNT}),?"
    rf" number of nodes supported by [\w ]{{1,60}}: ({COUNT})"
)
NOT_CREATED = r"Failed to create (\w{1,60}ExecutionProvider)"
ALL_ON_THE_CPU = rf"All ops will fallback to CPU EP|Falling back to \['{CPU}'\]"
REFUSALS = (
    r"kernel not (?:supported|found).{0,60} Op type: (\w{1,100})",
    r"Operator type: \[(\w{1,100})\].{0,400} supported: \[0\]",
    r"Node supported: \[0\] Operator type: \[(\w{1,100})\]",
)


def providers_named(log: Log) -> list[str]:
    """Those other than the CPU's that the log shows to have been asked for."""
    _, counts = read_placements(log)
    names = [*counts, *(line[1] for pattern in (CAPABILITY, NOT_CREATED) for line in log.all(pattern))]
    if log.first(r"ovxlib_delegate\.cpp"):
        names.append("vsi_npu")
    return [name for name in dict.fromkeys(map(PROVIDERS.canonical, names)) if name != CPU]


def delegation_of(log: Log, provider: str) -> Delegation:
    if provider != CPU:
        lost = (line for line in log.all(NOT_CREATED) if line[1] == provider)
        if line := next(lost, None) or log.first(ALL_ON_THE_CPU):
            return Delegation(offload="none", evidence=[line.string[line.start() :]])
    found, placed = _claimed(log, provider), _placed(log, provider)
    if found is None or placed.offload == "none":
        found = placed
    elif placed.offload == "partial" and found.offload == "full":
        found.offload, found.evidence = "partial", found.evidence + placed.evidence
    found.refused = list(dict.fromkeys(line[1] for pattern in REFUSALS for line in log.all(pattern)))[:MAX_REFUSED]
    return found


def _claimed(log: Log, provider: str) -> Delegation | None:
    """In the model's own nodes. Later lines of this kind are about subgraphs, or about the graph in another layout."""
    line = next((line for line in log.all(CAPABILITY) if PROVIDERS.canonical(line[1]) == provider), None)
    if line is None:
        return None
    evidence = f"{provider} took {line[4]} of {line[3]} nodes, in {plural(int(line[2]), 'partition')}."
    return Delegation.counted(int(line[4]), int(line[3]), int(line[2]), evidence)


def _placed(log: Log, provider: str) -> Delegation:
    """Counted after fusion: a compiled partition is one node."""
    _, counts = read_placements(log)
    if line := log.first(r"All nodes have been placed on " + NAME):
        return Delegation(offload="full" if line[1] == provider else "none", evidence=[line[0]])
    if counts:
        evidence = "Nodes placed: " + ", ".join(f"{count} on {name}" for name, count in counts.items())
        return Delegation.counted(counts.get(provider, 0), sum(counts.values()), None, evidence)
    if line := log.first(r"Some nodes were not assigned to the preferred execution providers"):
        return Delegation(offload="partial", evidence=[line[0]])
    return Delegation()


def read_placements(log: Log) -> tuple[list[Operator], dict[str, int]]:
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

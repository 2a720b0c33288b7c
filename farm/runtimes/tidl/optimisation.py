"""Artifacts name ONNX nodes by their place in the optimised graph, so a run must optimise as the compiler did."""

import re
from collections.abc import Mapping
from pathlib import Path

from farm.common.lazy import imported_late
from farm.common.limits import KIB
from farm.runtimes import onnxruntime
from farm.runtimes.onnxruntime.options import LEVEL, OPTIONS

METADATA_FILE = "onnxrtMetaData.txt"
# As edgeai-benchmark spells it.
TI_SPELLING = f"{onnxruntime.NAME}:{LEVEL}"

count_nodes = imported_late("farm.models.onnx_file:count_nodes")


def level_in(options: Mapping[str, str], where: str) -> dict[str, str]:
    """The level among a compilation's options, if they set one, as a run's option."""
    level = options.get(LEVEL, options.get(TI_SPELLING))
    if level in (None, "", "null"):
        return {}
    return OPTIONS.spelt({LEVEL: str(level).removeprefix("GraphOptimizationLevel.")}, where)


def level_by_node_count(model: Path, metadata: Path) -> dict[str, str]:
    """If the compiler saw as many nodes as the file has, a run that does not optimise has the same graph."""
    with metadata.open("rb") as file:
        seen = re.search(rb"numGraphNodes=([0-9]{1,9})\b", file.read(64 * KIB))
    return {LEVEL: "disable"} if seen and int(seen[1]) == count_nodes(model) else {}

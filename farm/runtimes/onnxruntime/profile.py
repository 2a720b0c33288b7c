"""Reads the profile that ONNX Runtime writes: each node's provider and time."""

import fnmatch
import itertools
import statistics
from collections import defaultdict

from pydantic import BaseModel, TypeAdapter

from farm.results.reading import MAX_OPERATORS, Operator, Reading
from farm.runtimes.delegation import count_delegation
from farm.runtimes.harness import RepeatOutput

PROFILE_FILES = "profile_*.json"
KERNEL = "_kernel_time"


class _Arguments(BaseModel):
    provider: str = ""
    op_name: str = ""


class _Event(BaseModel):
    cat: str = ""
    name: str = ""
    dur: float = 0
    args: _Arguments = _Arguments()


EVENTS = TypeAdapter(list[_Event])


def add_profile(reading: Reading, output: RepeatOutput, provider: str) -> Reading:
    if reading.error or not (names := fnmatch.filter(output.files, PROFILE_FILES)):
        return reading
    times = defaultdict(list)
    for event in EVENTS.validate_json(output.files[max(names)]):
        if event.cat == "Node" and event.name.endswith(KERNEL):
            times[event.name.removesuffix(KERNEL), event.args.op_name, event.args.provider].append(event.dur / 1000)
    # A node's first time includes compiling it.
    reading.operators = [
        Operator(name=name, type=kind, provider=on, ms=statistics.median(ms[1:] or ms))
        for (name, kind, on), ms in itertools.islice(times.items(), MAX_OPERATORS)
    ]
    if reading.operators:
        reading.delegation = count_delegation(reading.operators, provider)
    return reading

"""Writes the samples that the python harness would use as raw files, for a tool that reads such. A worker runs it.

It reads a spec from standard input, writes input I of the Nth sample to `N/I` in the working folder, and prints JSON
with each sample's place among the inputs and how many those are.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from agent.failure import describe_failure
from agent.inputs import make_samples
from agent.passes import GENERATED_SAMPLES, checked_numbers
from agent.sessions import Spec

# Further samples are left out beyond either of these, since each file is pushed to the board.
ENOUGH_BYTES = 64 * 2**20
ENOUGH_FILES = 1000


def write_samples(spec: Spec) -> dict[str, Any]:
    samples = make_samples(spec, GENERATED_SAMPLES)
    numbers: list[int] = []
    size = 0
    for number in checked_numbers(spec, len(samples)):
        folder = Path(str(len(numbers)))
        folder.mkdir()
        numbers.append(number)
        for position, values in enumerate(samples[number].values()):
            size += (folder / str(position)).write_bytes(values.astype(values.dtype.newbyteorder("<")).tobytes())
        if size >= ENOUGH_BYTES or len(numbers) * len(spec["feeds"]) >= ENOUGH_FILES:
            break
    return {"numbers": numbers, "total": len(samples)}


if __name__ == "__main__":
    try:
        print(json.dumps(write_samples(json.load(sys.stdin))))
    except Exception as error:
        sys.exit(describe_failure(error)["message"])

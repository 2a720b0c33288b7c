"""The untimed passes. Each is a process of its own, so that nothing here can disturb a timed repeat."""

from __future__ import annotations

from typing import Any

import numpy as np

from agent.failure import enter_phase
from agent.inputs import make_samples
from agent.sessions import Spec, runtime_module

PROFILED_RUNS = 6
CHECKED_SAMPLES = 8
# Further samples are left out beyond this many values.
ENOUGH_VALUES = 1_000_000
TOO_MANY_VALUES = 10_000_000


def profile(spec: Spec) -> dict[str, Any]:
    runtime = runtime_module(spec["runtime"])
    enter_phase("load")
    session = runtime.open_session(spec)
    enter_phase("first")
    sample = make_samples(spec)[0]
    for _ in range(PROFILED_RUNS):
        session.prepare(sample)()
    return {**session.describe(), "operators": session.end_profile()}


def save_outputs(spec: Spec) -> dict[str, Any]:
    """Writes outputs.npz: `SAMPLE_OUTPUT` as float32, and `SAMPLE_mask` for the input that the check masks by."""
    runtime = runtime_module(spec["runtime"])
    enter_phase("load")
    session = runtime.open_session(spec)
    enter_phase("first")
    arrays: dict[str, Any] = {}
    outputs: dict[str, Any] = {}
    for number, sample in enumerate(make_samples(spec, CHECKED_SAMPLES)[: spec["checked_samples"]]):
        outputs = session.outputs(session.prepare(sample)())
        for index, values in enumerate(outputs.values()):
            if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
                arrays[f"{number}_{index}"] = values.astype(np.float32)
        if spec["mask"]:
            arrays[f"{number}_mask"] = (sample[spec["mask"]] != 0).astype(np.float32)
        if sum(array.size for array in arrays.values()) > ENOUGH_VALUES:
            break
    if sum(array.size for array in arrays.values()) <= TOO_MANY_VALUES:
        np.savez("outputs.npz", **arrays)
    return {**session.describe(), "output_names": list(outputs)}

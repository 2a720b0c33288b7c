"""The untimed passes. Each is a process of its own, so that nothing here can disturb a timed repeat."""

from __future__ import annotations

import itertools
import time
from typing import Any

from agent.failure import enter_phase
from agent.inputs import make_samples
from agent.outputs import OutputFile, spread
from agent.sessions import Session, Spec, runtime_module

PROFILED_RUNS = 6
GENERATED_SAMPLES = 8
FEWEST_RERUNS = 8
# A slow model is run again only once.
RERUN_SECONDS = 2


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
    runtime = runtime_module(spec["runtime"])
    enter_phase("load")
    session: Session = runtime.open_session(spec)
    enter_phase("first")
    samples = make_samples(spec, GENERATED_SAMPLES)
    file = OutputFile(len(samples))

    def infer(number: int) -> dict[str, Any]:
        return session.outputs(session.prepare(samples[number])())

    outputs: dict[str, Any] = {}
    for number in checked_numbers(spec, len(samples)):
        outputs = infer(number)
        file.add(number, list(outputs.values()), samples[number][spec["mask"]] if spec["mask"] else None)
        if file.has_enough:
            break
    # A model that draws random numbers, or keeps state, shows it when it is given a sample again.
    enough_at = time.monotonic() + RERUN_SECONDS
    for number in itertools.islice(itertools.cycle(file.numbers), max(len(file.numbers), FEWEST_RERUNS)):
        if not file.add_rerun(list(infer(number).values())) or time.monotonic() > enough_at:
            break
    file.save("outputs.npz")
    return {**session.describe(), "output_names": list(outputs)}


def checked_numbers(spec: Spec, total: int) -> list[int]:
    """Generated samples have no order to be wary of."""
    wanted = min(total, spec["checked_samples"])
    return spread(total, wanted) if spec["inputs_file"] else list(range(wanted))

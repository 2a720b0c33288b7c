"""Times one caller of a session: first inference, warm-up, then the steady samples."""

from __future__ import annotations

import gc
import itertools
import mmap
import time
from typing import Any

from agent.failure import enter_phase
from agent.sessions import Sample, Session, Spec

READY, FINISHED = 1, 2


class Barrier:
    """One byte per instance in shared memory, for threads and forked processes alike.

    `multiprocessing` is a separate package on Yocto and needs /dev/shm.
    """

    def __init__(self, instances: int) -> None:
        self._stages = mmap.mmap(-1, instances)

    def reach(self, instance: int, stage: int) -> None:
        self._stages[instance] = stage

    def all_reached(self, stage: int) -> bool:
        return min(self._stages[:]) >= stage


def time_instance(session: Session, samples: list[Sample], spec: Spec, barrier: Barrier, index: int) -> dict[str, Any]:
    clock = time.perf_counter_ns
    inputs = itertools.cycle(samples)

    def timed() -> tuple[int, int]:
        infer = session.prepare(next(inputs))
        start = clock()
        infer()
        return start, clock()

    enter_phase("first")
    first = timed()
    enter_phase("warmup")
    warmup = [timed() for _ in range(spec["warmup"])]
    enter_phase("steady")
    gc.disable()
    barrier.reach(index, READY)
    while not barrier.all_reached(READY):
        time.sleep(0.0005)
    steady, counters, cpu_before = [], [], time.process_time_ns()
    for _ in range(spec["iterations"]):
        steady.append(timed())
        # On a shared session, the last inference may be another caller's.
        if spec["concurrency"] != "threads" and (latest := session.counters()):
            counters.append(latest)
    cpu_cores = (time.process_time_ns() - cpu_before) / max(1, clock() - steady[0][0])
    barrier.reach(index, FINISHED)
    # Keeps the load on, or the slowest instance would take its last samples on an idle board.
    extra = []
    while not barrier.all_reached(FINISHED):
        extra.append(timed())
    return {
        "first_ms": _milliseconds(first),
        "warmup_ms": [_milliseconds(span) for span in warmup],
        "samples_ms": [_milliseconds(span) for span in steady],
        "spans": steady + extra,
        "counters": counters,
        "cpu_cores": cpu_cores,
    }


def inferences_per_second(instances: list[dict[str, Any]]) -> float:
    """The rate within the window in which every instance ran; an inference across its edge counts in part."""
    opens = max(instance["spans"][0][0] for instance in instances)
    closes = min(instance["spans"][-1][1] for instance in instances)
    completed = sum(
        max(0, min(end, closes) - max(start, opens)) / max(1, end - start)
        for instance in instances
        for start, end in instance["spans"]
    )
    return float(completed * 1e9 / (closes - opens)) if closes > opens else 0.0


def _milliseconds(span: tuple[int, int]) -> float:
    return (span[1] - span[0]) / 1e6

"""Gives each instance cores of its own, within one NUMA node where they fit."""

from __future__ import annotations

import os
from pathlib import Path


def numa_nodes() -> list[list[int]]:
    """Only the cores that this process may use."""
    allowed = os.sched_getaffinity(0)
    lists = sorted(Path("/sys/devices/system/node").glob("node[0-9]*/cpulist"))
    nodes = [sorted(allowed & _cores(path.read_text(encoding="ascii"))) for path in lists]
    return [node for node in nodes if node] or [sorted(allowed)]


def allot(nodes: list[list[int]], instances: int, threads: int) -> list[list[int]]:
    """Nodes take turns, so that each node's memory serves as few instances as can be."""
    blocks = [[node[i : i + threads] for i in range(0, len(node) - threads + 1, threads)] for node in nodes]
    shares = [node[turn] for turn in range(max(map(len, blocks))) for node in blocks if turn < len(node)]
    # What the nodes have left over can still make instances, which then span nodes.
    spare = [core for node in nodes for core in node[len(node) - len(node) % threads :]]
    shares += [spare[i : i + threads] for i in range(0, len(spare) - threads + 1, threads)]
    if len(shares) < instances:
        raise OSError(
            f"{instances} x {threads} threads need more than the {sum(map(len, nodes))} cores that are allowed"
        )
    return shares[:instances]


def pin(cores: list[int]) -> None:
    os.sched_setaffinity(0, cores)
    if sorted(os.sched_getaffinity(0)) != sorted(cores):
        raise OSError(f"the kernel did not pin an instance to the cores {cores}")


def _cores(listing: str) -> set[int]:
    ranges = (part.partition("-") for part in listing.strip().split(",") if part)
    return {core for first, _, last in ranges for core in range(int(first), int(last or first) + 1)}

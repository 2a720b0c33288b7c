"""Decides whether a run's number may be believed, from the providers that its sessions really held."""

from collections.abc import Sequence

from farm.boards.board_type import Route
from farm.documents import Finding, Judgement, Placement
from farm.jobs.run_spec import RunSpec
from farm.runtimes.reading import Reading, RunError

CPU_PROVIDERS = {"CPUExecutionProvider", "cpu", "builtin", "xnnpack"}


def judge(spec: RunSpec, route: Route, readings: Sequence[Reading]) -> Judgement:
    held = sorted({provider for reading in readings for provider in reading.providers})
    evidence = [f"The runtime's session held: {', '.join(held)}."]
    if not CPU_PROVIDERS.issuperset(held):
        return Judgement(verdict="unverified", placement=Placement(evidence=evidence))
    if spec.backend.unit == "cpu":
        return Judgement(verdict="verified", placement=Placement(observed="cpu", evidence=evidence))
    finding = Finding(
        code="cpu-fallback",
        message=f"{route.provider} was asked for, but the session held only {', '.join(held)}.",
        remedy="Install a build of the runtime that has this provider.",
    )
    placement = Placement(observed="cpu", offload="none", evidence=evidence)
    return Judgement(verdict="fallback", placement=placement, findings=[finding])


def judge_failure(error: RunError) -> Judgement:
    remedy = "Read the run's stderr, and try the model on another runtime version."
    crashed = error.signal or error.phase == "board"
    return Judgement(findings=[Finding(code="crash", message=error.message, remedy=remedy)] if crashed else [])

"""What changed between two runs, and between two sides of a suite."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from farm.analysis.cells import coordinates
from farm.analysis.measured import History, Measured, batch_values, may_be_ranked, paired_ratios, share_a_batch
from farm.analysis.operators import moved_operators, operator_changes
from farm.analysis.outputs import Outputs, compare_outputs
from farm.boards.bsp import differences
from farm.common.formatting import figure
from farm.results import intervals
from farm.results.answer_documents import Pair, SuiteChange
from farm.results.documents import Run
from farm.results.reading import Operator
from farm.runtimes.registry import providers_of


@dataclass(frozen=True)
class Detailed:
    measured: Measured
    bsp_facts: dict[str, str] = field(default_factory=dict)
    operators: list[Operator] = field(default_factory=list)
    outputs: Outputs | None = None


def why_not_comparable(before: Run, after: Run) -> str | None:
    """Only one thing may differ: where it ran, the model, or the backend."""
    if (before.backend.harness, before.imported_from) != (after.backend.harness, after.imported_from):
        return "They come from different harnesses, which time different things."
    if before.case == after.case:
        return None
    if (before.board, before.bsp) != (after.board, after.bsp):
        return "They are different cases on different boards or BSPs, so a change would have two causes."
    if before.model.sha256 != after.model.sha256:
        return None if _backend(before) == _backend(after) else "Both the model and the backend differ."
    if [feed.shape for feed in before.inputs] != [feed.shape for feed in after.inputs]:
        return "Their inputs have different shapes."
    return None


def compare_pair(baseline: Detailed, candidate: Detailed, history: History, admitted: Collection[str] = ()) -> Pair:
    before, after = baseline.measured.run, candidate.measured.run
    pair = Pair(baseline=before, candidate=after, outcome="refused", reason=why_not_comparable(before, after) or "")
    if pair.reason:
        return pair
    pair.differences = differences(_circumstances(baseline), _circumstances(candidate))
    pair.moved = moved_operators(baseline.operators, candidate.operators, providers_of(after.backend.runtime))
    _compare_outputs(pair, baseline.outputs, candidate.outputs)
    if unusable := [run for run in (before, after) if not may_be_ranked(run, admitted)]:
        run = unusable[-1]
        if len(unusable) == 1 and _is_broken(run):
            pair.outcome = "ceased" if run is after else "began"
        pair.reason = f"Run {run.id} is {run.verdict or run.state}, so it has no time to compare."
        return pair
    pair.operators = operator_changes(baseline.operators, candidate.operators)
    _compare_times(pair, baseline.measured, candidate.measured, history, admitted)
    return pair


def pair_up(runs: Sequence[Run], across: str, reference: str) -> Iterator[tuple[Run, Run]]:
    """`runs` are newest first. Each side's newest run of a thing meets the reference's newest."""
    newest: dict[tuple[object, ...], Run] = {}
    for run in runs:
        newest.setdefault((_rest(run, across), coordinates(run)[across], run.board, run.backend.threads), run)
    references = defaultdict(list)
    for (rest, side, *_), run in newest.items():
        if side == reference:
            references[rest].append(run)
    for (rest, side, board, threads), run in reversed(newest.items()):
        if side != reference and references[rest]:
            yield min(references[rest], key=lambda other: (other.board != board, other.backend.threads != threads)), run


def suite_changes(pairs: Sequence[Pair], across: str) -> list[SuiteChange]:
    sides = defaultdict(list)
    for pair in pairs:
        sides[str(coordinates(pair.candidate)[across])].append(pair.change)
    return [
        SuiteChange(
            candidate=side,
            change=statistics.geometric_mean(ratios) - 1,
            pairs=len(ratios),
            left_out=changes.count(None),
        )
        for side, changes in sides.items()
        if (ratios := [1 + change for change in changes if change is not None])
    ]


def _rest(run: Run, across: str) -> tuple[object, ...]:
    """What must be equal for two runs to meet."""
    if across in ("board", "bsp"):
        return (run.case,)
    place = (run.board, run.bsp and run.bsp.label)
    if across == "model":
        return (*place, _backend(run))
    return (*place, run.model.sha256 or run.model.name, *(tuple(feed.shape) for feed in run.inputs), _backend(run)[-3:])


def _backend(run: Run) -> tuple[object, ...]:
    backend = run.backend
    return backend.name, backend.unit, backend.threads, backend.instances, backend.concurrency, backend.batch_size


def _is_broken(run: Run) -> bool:
    """A fault of the lab says nothing about the BSP or the model."""
    lab = run.error is not None and run.error.fault != "job"
    return not lab and (run.state in ("failed", "skipped") or run.verdict in ("fallback", "wrong-output"))


def _compare_times(pair: Pair, before: Measured, after: Measured, history: History, admitted: Collection[str]) -> None:
    pair.change = (after.run.typical_ms or 1) / (before.run.typical_ms or 1) - 1
    pair.confounded = before.run.board != after.run.board and before.run.bsp != after.run.bsp
    if share_a_batch(before.run, after.run):
        ratio = intervals.mean_ratio(ratios := paired_ratios(before, after, "p50_ms"))
        pair.reason = f"Paired, over {len(ratios)} interleaved rounds."
    else:
        sides = [batch_values(side, history(side.run, True), "p50_ms", admitted) for side in (before, after)]
        same_place = (before.run.case, before.run.board, before.run.bsp) == (
            after.run.case,
            after.run.board,
            after.run.bsp,
        )
        ratio = None if same_place else intervals.unpaired_ratio(sides[0], sides[1])
        pair.reason = (
            "Two batches of one case and place give no interval. Look at its history."
            if same_place
            else (
                f"Over {len(sides[0])} and {len(sides[1])} batches"
                + ("." if ratio else f"; an interval needs {intervals.LEAST_BATCHES} a side.")
            )
        )
    pair.outcome = "inconclusive"
    if ratio:
        pair.change, pair.interval = ratio.estimate - 1, (ratio.low - 1, ratio.high - 1)
        pair.outcome = "faster" if ratio.high < 1 else "slower" if ratio.low > 1 else "inconclusive"
    pair.reason += " Both the board and the BSP differ." * pair.confounded
    pair.reason += " An unverified run was admitted." * ("unverified" in (before.run.verdict, after.run.verdict))


def _compare_outputs(pair: Pair, before: Outputs | None, after: Outputs | None) -> None:
    if pair.baseline.inputs == pair.candidate.inputs:
        compared = compare_outputs(after, before)
        pair.outputs, pair.outputs_changed = compared.agreement, compared.changed


def _circumstances(side: Detailed) -> dict[str, str | None]:
    run = side.measured.run
    clock = run.conditions.max_clock_mhz
    return {
        **coordinates(run),
        **side.bsp_facts,
        "precision": run.model.precision,
        "runtime": f"{run.backend.runtime} {run.backend.version or ''}".strip(),
        "provider": run.backend.provider,
        "threads": None if run.backend.threads is None else str(run.backend.threads),
        "unit": run.placement.observed,
        "offload": run.placement.offload,
        "governor": run.conditions.governor,
        "clock_mhz": figure(clock) if clock else None,
    }

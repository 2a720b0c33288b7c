"""May this change merge? It passes only when every interval is under its limit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from farm.analysis.cells import Cell
from farm.analysis.measured import Figure, History, Measured, batch_values, may_be_ranked, paired_ratios, share_a_batch
from farm.common.formatting import figure, percent
from farm.jobs.questions import Gate
from farm.results import intervals
from farm.results.answer_documents import GateCell, GateCheck, GateOutcome
from farm.results.documents import Run
from farm.results.intervals import ALPHA, LEAST_BATCHES, Ratio

TITLES = {"p50_ms": "median", "p90_ms": "p90", "first_ms": "first inference", "memory_mb": "memory"}
OUTCOMES: dict[bool | None, GateOutcome] = {True: "pass", False: "regression", None: "inconclusive"}
WORDS = {True: "under", False: "over", None: "which may be on either side of"}


@dataclass(frozen=True)
class Limit:
    figure: Figure
    value: float
    is_budget: bool = False

    @property
    def name(self) -> str:
        return TITLES[self.figure] + " budget" * self.is_budget


class Judge:
    def __init__(self, gate: Gate, cells: Sequence[Cell], schedule: Sequence[int] | None, history: History) -> None:
        """Without a `schedule`, the gate was not part of the job, and each cell is looked at once, whole."""
        self._gate, self._schedule, self._history = gate, schedule, history
        self._admitted = gate.admit or []
        shares: dict[Figure, float | None] = {"p50_ms": gate.max_slowdown, "p90_ms": gate.max_p90_slowdown}
        shares |= {"first_ms": gate.max_first_slowdown, "memory_mb": gate.max_memory_growth}
        self._limits = [Limit(name, share) for name, share in shares.items() if share is not None and gate.baseline]
        self._limits += [Limit(name, most, True) for name in shares if (most := getattr(gate.budgets, name))]
        self._comparisons = max(1, len(cells)) * len(self._limits)

    def repeats_needed(self, cell: Cell) -> int:
        """While a batch runs: the next look, if more rounds could still decide this cell. Else 0."""
        if cell.candidate is None or any(side.run.state != "running" for side in cell.sides):
            return 0
        paired = cell.baseline and share_a_batch(cell.baseline.run, cell.candidate.run)
        checks = [self._check(cell.baseline, cell.candidate, each) for each in self._limits if paired or each.is_budget]
        undecided = any(check.outcome == "inconclusive" and check.interval for check in checks)
        done = min(len(side.repeats) for side in cell.sides)
        if done > 1 and (not undecided or any(check.outcome == "regression" for check in checks)):
            return 0
        return next((count for count in self._schedule or () if count > done), 0) if checks else 0

    def cell(self, cell: Cell, verify: bool) -> GateCell:
        before, after = (side.run if side else None for side in (cell.baseline, cell.candidate))
        result = GateCell(name=cell.name, baseline=before, candidate=after, outcome="inconclusive", reason="")
        if obstacle := self._obstacle(before, after):
            result.outcome, result.reason = obstacle
            return result
        assert cell.candidate
        result.checks = [self._check(cell.baseline, cell.candidate, limit) for limit in self._limits]
        reasons = [(check.outcome, check.reason) for check in result.checks]
        if verify and cell.candidate.run.check != "passed":
            reasons.append(("inconclusive", f"The output check was not made. {cell.candidate.run.outputs.reason}"))
        result.outcome = overall(outcome for outcome, _ in reasons)
        notes = [reason for outcome, reason in reasons if outcome == result.outcome]
        if before:
            result.change, result.interval = result.checks[0].value, result.checks[0].interval
            result.confounded = before.board != cell.candidate.run.board
        notes += ["The sides ran on different boards, whose own difference is part of this."] * result.confounded
        notes += ["An unverified run was admitted."] * any(side.run.verdict == "unverified" for side in cell.sides)
        result.reason = " ".join(notes)
        return result

    def _obstacle(self, before: Run | None, after: Run | None) -> tuple[GateOutcome, str] | None:
        """What settles a cell before any time is looked at."""
        if after is None:
            return "inconclusive", "The baseline has this cell, and the candidate does not."
        if self._gate.baseline and before is None:
            stored = self._gate.baseline.stored
            return (
                "inconclusive",
                f"The {f'stored baseline {stored!r}' if stored else 'baseline'} has no run for this cell.",
            )
        if before and not may_be_ranked(before, self._admitted):
            return "inconclusive", f"The baseline's run {_standing(before)}"
        if after.verdict in ("fallback", "wrong-output") or (after.error and after.error.fault == "job"):
            return "regression", f"The candidate's run {_standing(after)}"
        if not may_be_ranked(after, self._admitted):
            return "inconclusive", f"The candidate's run {_standing(after)}"
        if before and before.backend.unit == after.backend.unit and after.placement.offload == "partial":
            newly = [kind for kind in after.placement.left_on_cpu if kind not in before.placement.left_on_cpu]
            if before.placement.offload == "full" or (newly and before.placement.left_on_cpu):
                return "regression", f"More of the model now runs on the CPU{': ' * bool(newly)}{', '.join(newly)}."
        return None

    def _check(self, baseline: Measured | None, candidate: Measured, limit: Limit) -> GateCheck:
        check = GateCheck(name=limit.name, limit=limit.value, outcome="inconclusive", reason="")
        ratio, under, lacking = self._ratio(baseline, candidate, limit)
        if ratio is None:
            check.reason = f"The {limit.name} cannot be judged: {lacking}"
            return check
        numbers = (ratio.estimate, ratio.low, ratio.high, limit.value if limit.is_budget else 1 + limit.value)
        value, low, high, bound = numbers if limit.is_budget else (number - 1 for number in numbers)
        show = figure if limit.is_budget else percent
        unit = (" MiB" if limit.figure == "memory_mb" else " ms") * limit.is_budget
        check.value, check.interval, check.outcome = value, (low, high), OUTCOMES[under]
        check.reason = (
            f"The {TITLES[limit.figure]} is {show(value)}{unit} ({show(low)} to {show(high)}), "
            f"{WORDS[under]} the {'budget' if limit.is_budget else 'limit'} of {show(bound)}{unit}."
        )
        return check

    def _ratio(
        self, baseline: Measured | None, candidate: Measured, limit: Limit
    ) -> tuple[Ratio | None, bool | None, str]:
        if not all(
            side.series(limit.figure) for side in ([candidate] if limit.is_budget else [baseline, candidate]) if side
        ):
            return None, None, "it was not measured."
        if limit.is_budget or baseline is None:
            values, bound = candidate.series(limit.figure), limit.value
        elif share_a_batch(baseline.run, candidate.run):
            values, bound = paired_ratios(baseline, candidate, limit.figure), 1 + limit.value
        else:
            by_board = bool(self._gate.baseline and self._gate.baseline.board)
            before, after = (
                batch_values(side, self._history(side.run, by_board), limit.figure, self._admitted)
                for side in (baseline, candidate)
            )
            ratio = intervals.unpaired_ratio(before, after, ALPHA / self._comparisons)
            lacking = f"across batches, each side needs {LEAST_BATCHES}; they have {len(before)} and {len(after)}."
            return ratio, ratio.against(1 + limit.value) if ratio else None, f"{lacking} Run the job again."
        ratio, under = intervals.sequential_ratio(values, bound, self._schedule or [len(values)], self._comparisons)
        return ratio, under, "it needs at least two repeats."


def overall(outcomes: Iterable[GateOutcome]) -> GateOutcome:
    """Nothing to judge is no pass."""
    seen = set(outcomes)
    return "regression" if "regression" in seen else "pass" if seen == {"pass"} else "inconclusive"


def _standing(run: Run) -> str:
    why = run.error.message if run.error else run.reason or next((finding.message for finding in run.findings), "")
    return f"{run.id} is {run.verdict or run.state}. {why}".strip()

"""The JSON of gates, comparisons and tuning. A change of 0.1 is 10% slower, or larger."""

from datetime import datetime
from typing import Literal

from farm.common.value import Value
from farm.results.documents import Job, Run
from farm.results.judgement import Agreement

GateOutcome = Literal["pass", "regression", "inconclusive"]
Interval = tuple[float, float]


class GateCheck(Value):
    name: str
    limit: float
    # A change for a limit; milliseconds or MiB for a budget.
    value: float | None = None
    interval: Interval | None = None
    outcome: GateOutcome
    reason: str


class GateCell(Value):
    name: str
    baseline: Run | None
    candidate: Run | None
    change: float | None = None
    interval: Interval | None = None
    outcome: GateOutcome
    reason: str
    # The two sides ran on different boards, so the boards' own difference is part of the change.
    confounded: bool = False
    checks: list[GateCheck] = []


class GateResult(Value):
    outcome: GateOutcome
    job: Job
    cells: list[GateCell]


class Detectable(Value):
    repeats: int
    change: float


class Noise(Value):
    job: int
    pairs: int
    # The standard deviation of the change between two adjacent repeats of the same thing.
    spread: float
    detectable: list[Detectable]


class Baseline(Value):
    name: str
    job: int
    runs: list[int]
    promoted_by: str
    why: str
    promoted_at: datetime


class BaselineList(Value):
    baselines: list[Baseline]


class OperatorChange(Value):
    name: str
    type: str | None
    before_ms: float
    after_ms: float


class Move(Value):
    """Operators of one type that went to the CPU (a positive count) or left it."""

    type: str
    to_cpu: int


class Pair(Value):
    baseline: Run
    candidate: Run
    change: float | None = None
    interval: Interval | None = None
    outcome: Literal["faster", "slower", "inconclusive", "began", "ceased", "refused"]
    reason: str
    confounded: bool = False
    differences: dict[str, tuple[str | None, str | None]] = {}
    moved: list[Move] = []
    operators: list[OperatorChange] = []
    outputs: Agreement | None = None
    outputs_changed: bool | None = None


class SuiteChange(Value):
    candidate: str
    # The geometric mean over the pairs that have a change.
    change: float
    pairs: int
    left_out: int


class Comparison(Value):
    across: str
    reference: str
    pairs: list[Pair]
    suite: list[SuiteChange]
    # BSPs with matching runs that were left out as older than a board's last two. Name them to compare them.
    older_bsps: list[str] = []


class ChangePoint(Value):
    board: str
    # The first run after the change.
    run: int
    change: float
    bsp_changed: bool


class CaseHistory(Value):
    case: str
    runs: list[Run]
    change_points: list[ChangePoint]
    # Pass it as `before` for the runs before these.
    next: int | None = None


class Tuning(Value):
    board: str | None
    model: str | None
    backend: str | None
    best: Run | None
    # Those that the repeats cannot tell from the best.
    ties: list[Run]
    default: Run | None
    # The best's throughput over the default's.
    gain: float | None
    tried: list[Run]
    settings: int


class TuningResult(Value):
    job: Job
    searches: list[Tuning]

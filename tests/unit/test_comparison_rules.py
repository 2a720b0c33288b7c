import numpy as np
import pytest

from agent.pinning import allot
from farm.analysis.change_points import change_points
from farm.analysis.comparison import Detailed, compare_pair, suite_changes
from farm.analysis.operators import moved_operators, operator_changes
from farm.analysis.tuning import Setting, Trial, best_and_ties, next_setting
from farm.jobs.questions import Tune
from farm.results.reading import Operator
from farm.runtimes.registry import providers_of
from tests.lab.runs import measured

CRASHED = {"state": "failed", "verdict": None, "error": {"fault": "job", "message": "x"}}


def pair(before, after):
    return compare_pair(Detailed(before), Detailed(after), lambda *_: [])


def operators(*rows):
    return [Operator(name=name, type=kind, ms=ms, provider=on[0] if on else "cpu") for name, kind, ms, *on in rows]


@pytest.mark.parametrize(
    ("after", "outcome", "change"),
    [
        ({"backend": "npu", "ms": 5}, "faster", -0.5),
        ({"bsp": "2", "batch": 2, "ms": 20}, "inconclusive", 1),
        ({"bsp": "2", "batch": 2, **CRASHED}, "ceased", None),
        ({"bsp": "2", "batch": 2, "ms": 1, "verdict": "fallback"}, "ceased", None),
        ({"bsp": "2", "batch": 2, "ms": 1, "verdict": "emulated"}, "refused", None),
        ({"bsp": "2", "batch": 2, "model": "other"}, "refused", None),
        ({"model": "other", "backend": "npu"}, "refused", None),
        ({"imported_from": "benchncnn"}, "refused", None),
    ],
)
def test_a_pair(after, outcome, change):
    found = pair(measured(), measured(**after))
    assert (found.outcome, found.change) == (outcome, change and pytest.approx(change))


def test_a_suite_is_a_geometric_mean_of_what_may_be_ranked():
    pairs = [
        pair(measured(), measured(bsp="2", **after))
        for after in ({"ms": 40}, {"ms": 2.5}, {"ms": 1, "verdict": "fallback"})
    ]
    (side,) = suite_changes(pairs, "bsp")
    assert (side.change, side.pairs, side.left_out) == (pytest.approx(0), 2, 1)
    assert pair(measured(**CRASHED), measured(bsp="2")).outcome == "began"


def test_fused_and_renamed_operators_are_not_new():
    before = operators(("c1", "Conv", 5), ("n7", "MatMul", 2), ("r", "Relu", 1), ("e", "Erf", 1))
    after = operators(("c1_nchwc", "FusedConv", 9), ("n9", "MatMul", 1.5), ("g", "Gelu", 1))
    assert [(each.name, each.after_ms - each.before_ms) for each in operator_changes(before, after)] == [
        ("c1", 4),
        ("fused, split or renamed", -1),
        ("other MatMul", -0.5),
    ]
    assert moved_operators(before, after, providers_of("tflite")) == []


def test_operators_that_moved():
    before = operators(("a", "Vx Delegate", 3, "vx"), ("n", "NMS", 1))
    after = operators(("a", "Vx Delegate", 2, "vx"), ("r1", "RESIZE", 4), ("r2", "RESIZE", 4))
    assert [(move.type, move.to_cpu) for move in moved_operators(before, after, providers_of("tflite"))] == [
        ("RESIZE", 2),
        ("NMS", -1),
    ]


def test_change_points_find_steps_and_not_noise():
    noise = np.random.default_rng(0).lognormal(0, 0.02, (100, 60))
    steps = np.repeat([10, 12, 9], 20)
    assert sum(bool(change_points(times)) for times in noise) <= 1
    assert sum([at for at, _ in change_points(times * steps)] == [20, 40] for times in noise) >= 98
    assert change_points([10] * 4 + [11] * 3) == [(4, pytest.approx(0.1))]
    assert change_points([]) == change_points([10] * 9) == []


def test_instances_get_disjoint_cores_within_numa_nodes():
    nodes = [list(range(6)), list(range(6, 12))]
    assert allot(nodes, 2, 4) == [[0, 1, 2, 3], [6, 7, 8, 9]]
    assert allot(nodes, 3, 4)[2] == [4, 5, 10, 11]
    assert allot(nodes, 1, 8) == [list(range(8))]
    with pytest.raises(OSError, match="more than the 12 cores"):
        allot(nodes, 13, 1)


def search(limits):
    """Throughput grows with instances, and so does latency. Shared sessions crash."""
    counts = (1, 2, 4, 8, 16)
    grid = [Setting(t, i, kind, 1) for t in counts for i in counts for kind in ("processes", "threads") if t * i <= 16]
    trials = {setting: Trial() for setting in [Setting(0, 1, "processes", 1), *grid]}
    while setting := next_setting(trials, limits, repeats=3):
        trial = trials[setting]
        trial.seconds, trial.failed = trial.seconds + 1, setting.concurrency == "threads"
        trial.throughputs += [] if trial.failed else [setting.instances * (setting.threads or 16) ** 0.5]
        trial.p99_ms = setting.instances
    return best_and_ties(trials, limits), sum(trial.seconds for trial in trials.values())


def test_the_search_goes_past_crashes_and_keeps_to_its_limits():
    assert search(Tune())[0] == [(1, 16, "processes", 1)]
    assert search(Tune(max_p99_ms=4))[0] == [(4, 4, "processes", 1)]
    assert search(Tune(max_p99_ms=0.5))[0] == search(Tune(max_memory_mb=1))[0] == []
    assert search(Tune(budget=10))[1] == 10

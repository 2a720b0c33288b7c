"""The gate's statistics and rules, on runs that each test writes out."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from farm.analysis.cells import find_cells
from farm.analysis.gate import Judge, overall
from farm.cli.gate_reports import junit_xml, markdown_summary
from farm.common.schema import validate
from farm.errors import BadInput
from farm.jobs.questions import Gate
from farm.results.intervals import looks, mean_ratio, sequential_ratio, unpaired_ratio
from tests.lab.runs import measured

MODELS = {"baseline": {"model": "old"}, "candidate": {"model": "new"}}
PARTIAL = {"offload": "partial", "left_on_cpu": ["NMS"]}


def judged(runs, verify=False, history=None, **gate):
    gate = Gate.model_validate(MODELS | gate)
    cells = find_cells(gate, runs)
    judge = Judge(gate, cells, None, history or (lambda *_: []))
    return [judge.cell(cell, verify) for cell in cells]


def outcome(old=None, new=None, **options):
    (cell,) = judged([measured("old", **old or {}), measured("new", **new or {})], **options)
    return cell.outcome


def test_the_intervals_are_students_and_welchs():
    before, after = [10, 11, 10.4, 9.8], [12, 13.5, 11, 12.2]
    paired, unpaired = mean_ratio(np.divide(after, before)), unpaired_ratio(before, after)
    logs = np.log(after), np.log(before)
    assert (paired.low, paired.high) == pytest.approx(np.exp(stats.ttest_rel(*logs).confidence_interval()))
    assert (unpaired.low, unpaired.high) == pytest.approx(
        np.exp(stats.ttest_ind(*logs, equal_var=False).confidence_interval())
    )


def test_looking_again_and_at_more_cells_does_not_raise_false_alarms():
    random, schedule = np.random.default_rng(0), looks(5, 80)
    assert schedule == [5, 10, 20, 40, 80]
    jobs = random.lognormal(np.log(1.05), 0.1, (400, 4, 80))
    alarms = [any(sequential_ratio(cell, 1.05, schedule, 4)[1] is False for cell in job) for job in jobs]
    assert np.mean(alarms) <= 0.035


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"ms": 10.2}, "pass"),
        ({"ms": 5}, "pass"),
        ({"ms": 11}, "regression"),
        ({"times": [9, 12, 10, 11.5, 9.5]}, "inconclusive"),
        ({"times": [5]}, "inconclusive"),
        ({"ms": 1, "verdict": "fallback"}, "regression"),
        ({"ms": 1, "verdict": "wrong-output"}, "regression"),
        ({"ms": 1, "verdict": "emulated"}, "inconclusive"),
        ({"ms": 1, "verdict": "unverified"}, "inconclusive"),
        ({"state": "skipped", "verdict": None}, "inconclusive"),
        ({"state": "failed", "verdict": None, "error": {"fault": "job", "message": "x"}}, "regression"),
        ({"state": "failed", "verdict": None, "error": {"fault": "lab", "message": "x"}}, "inconclusive"),
    ],
)
def test_a_cells_outcome(new, expected):
    assert outcome(new=new) == expected


@pytest.mark.parametrize("verdict", ["fallback", "emulated", "wrong-output", "unverified"])
def test_a_baseline_that_may_not_be_ranked_passes_nothing(verdict):
    assert outcome(old={"ms": 1000, "verdict": verdict}) == "inconclusive"
    assert (outcome(old={"verdict": verdict}, admit="unverified") == "pass") == (verdict == "unverified")


def test_no_new_fallback():
    partial = {"verdict": "partial", "placement": PARTIAL}
    assert outcome({"placement": {"offload": "full"}}, partial) == "regression"
    assert outcome(partial, partial) == "pass"
    assert outcome(partial, partial | {"placement": PARTIAL | {"left_on_cpu": ["NMS", "Resize"]}}) == "regression"


def test_what_is_missing_never_passes():
    assert outcome(verify=True) == outcome(max_memory_growth="5%") == overall([]) == "inconclusive"
    assert outcome(new={"check": "passed"}, verify=True) == "pass"
    cells = judged([measured("old", backend="a"), measured("new", backend="b")])
    assert [(cell.outcome, cell.baseline is None, cell.candidate is None) for cell in cells] == [
        ("inconclusive", True, False),
        ("inconclusive", False, True),
    ]


def test_other_limits_and_budgets():
    slow_start = {"figures": {"first_ms": 200}}
    assert outcome({"figures": {"first_ms": 100}}, slow_start, max_first_slowdown="50 %") == "regression"
    assert [outcome(budgets={"p50_ms": most}) for most in (9, 11)] == ["regression", "pass"]
    assert [cell.outcome for cell in judged([measured("new")], baseline=None, budgets={"p50_ms": 11})] == ["pass"]


def test_across_bsps_the_batch_is_the_unit():
    def gate_with(batches):
        def history(run, _same_board):
            return [measured(ms=run.typical_ms * (1 + i / 100), batch=100 + i) for i in range(batches - 1)]

        runs = [measured(bsp="1", board="a", batch=1), measured(ms=20, bsp="2", board="b", batch=2)]
        return judged(runs, history=history, baseline={"bsp": "1"}, candidate={"bsp": "2"})[0]

    assert (gate_with(2).outcome, "each side needs 3" in gate_with(2).reason) == ("inconclusive", True)
    assert (gate_with(3).outcome, gate_with(3).confounded, gate_with(3).change) == (
        "regression",
        True,
        pytest.approx(1),
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"max_slowdown": "5"}, "could mean 5% or 500%"),
        ({"max_slowdown": "fast"}, "not a percentage"),
        ({"baseline": None}, "give a `baseline`, or `budgets`"),
        ({"baseline": {"model": "new"}}, "that the candidate does not"),
    ],
)
def test_an_unclear_gate_is_refused(changes, message):
    with pytest.raises(BadInput, match=message):
        validate(Gate, MODELS | changes)


def test_reports_keep_names_as_text_and_fail_ci_when_inconclusive():
    cells = judged([measured("old", backend="<b>|@x"), measured("new", backend="<b>|@x", times=[9, 12])])
    result = {"outcome": "inconclusive", "job": {"id": 7, "name": "a&b"}, "cells": [c.model_dump() for c in cells]}
    for each in (result, result | {"cells": []}):
        assert ElementTree.fromstring(junit_xml(each)).find("testsuite/testcase/error").get("type") == "inconclusive"
    summary = markdown_summary(result, "https://farm.example")
    assert not any(text in summary for text in ("<b>", "@x"))
    assert {line.count("|") for line in summary.splitlines() if line.startswith("|")} == {7}

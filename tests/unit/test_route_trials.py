"""Which route a run takes after its trials, and what a trial's process counts as."""

import pytest

from farm.boards.board import InstalledRuntime, Inventory
from farm.boards.conditions import Conditions
from farm.boards.learnt import Learnt, Trial
from farm.results.reading import Delegation, Reading, RunError
from farm.runtimes.candidates import needs_trials
from farm.runtimes.routing import candidates_for
from farm.verdicts.evidence import Evidence
from farm.verdicts.subject import Subject
from farm.verdicts.trials import is_the_labs_fault, trial_outcome
from tests.lab.planning import CATALOGUE, board, planned_runs

VSI, NNAPI, CPU = "VsiNpuExecutionProvider", "NnapiExecutionProvider", "CPUExecutionProvider"
IMX = CATALOGUE.get("imx8mp")


def evk(version="1.10.0", providers=(VSI, NNAPI)):
    installed = {"onnxruntime": InstalledRuntime(version=version, providers=[*providers, CPU])}
    return board(type=IMX, inventory=Inventory(python="python3", runtimes=installed))


def planned(model, on, **backend):
    backends = {"npu": {"runtime": "onnxruntime", "unit": "npu", **backend}}
    return planned_runs({"boards": "a", "models": {"net": model}, "backends": backends}, [on])[0]


def after_trials(model, untried, *outcomes):
    about = {"runtime": "onnxruntime", "unit": "npu", "harness": "python"}
    candidates = candidates_for(planned(model, untried).spec, untried)
    trials = [
        Trial(key=each.key, provider=each.rule.title, outcome=outcome, cause=outcome, **about)
        for each, outcome in zip(candidates, outcomes, strict=False)
    ]
    return untried.knowing(Learnt(trials=trials))


@pytest.mark.parametrize(
    ("outcomes", "provider", "finding", "tried_again"),
    [
        ([], VSI, None, True),
        (["worked"], VSI, None, False),
        (["failed", "worked"], NNAPI, "route-changed", False),
        (["declined", "worked"], NNAPI, "route-changed", False),
        (["failed", "declined"], NNAPI, "route-changed", True),
        (["declined", "declined"], VSI, None, True),
        (["failed", "failed"], VSI, "route-failed", True),
    ],
)
def test_the_route_that_a_plan_takes(conv, outcomes, provider, finding, tried_again):
    tried = after_trials(conv, evk(), *outcomes)
    run = planned(conv, tried)
    assert run.provider == provider
    assert next((each.code for each in run.findings if each.code.startswith("route-")), None) == finding
    assert needs_trials(candidates_for(run.spec, tried)) is tried_again


def test_an_only_route_that_declines_the_tiny_model_is_not_tried_again(conv):
    tried = after_trials(conv, evk(providers=[VSI]), "declined")
    assert not needs_trials(candidates_for(planned(conv, tried).spec, tried))


@pytest.mark.parametrize(
    ("backend", "provider"),
    [({"threads": 4}, NNAPI), ({"env": {"LD_LIBRARY_PATH": "/opt/lib"}}, VSI), ({"provider": VSI}, VSI)],
)
def test_what_a_trial_holds_for(conv, backend, provider):
    assert planned(conv, after_trials(conv, evk(), "failed", "worked"), **backend).provider == provider


def test_a_trial_does_not_outlast_its_runtimes_version(conv):
    learnt = after_trials(conv, evk(), "failed", "worked").inventory.learnt
    assert planned(conv, evk("1.10.1").knowing(learnt)).provider == VSI


def trial(interrupts=10, error=None, **reading):
    subject = Subject(board_type=IMX, runtime="onnxruntime", unit="npu", provider=VSI)
    conditions = [Conditions(interrupts={"npu": interrupts})]
    return Evidence(subject, [Reading(samples_ms=[1.0] * 10, **reading)], conditions, error=error)


@pytest.mark.parametrize(
    ("evidence", "outcome"),
    [
        (trial(providers=[VSI, CPU]), "worked"),
        (trial(providers=[CPU]), "failed"),
        (trial(error=RunError(fault="job", message="Unknown Provider Type")), "failed"),
        (trial(delegation=Delegation.counted(0, 2, 0, "0 of 2")), "declined"),
        (trial(interrupts=0), "declined"),
    ],
)
def test_a_trials_outcome(evidence, outcome):
    assert trial_outcome(evidence)[0] == outcome


@pytest.mark.parametrize(
    ("error", "spoilt"),
    [
        ({"fault": "lab"}, True),
        ({"fault": "job", "signal": "SIGKILL"}, True),
        ({"fault": "job", "signal": "SIGSEGV"}, False),
    ],
)
def test_the_labs_faults_do_not_count_against_a_route(error, spoilt):
    assert is_the_labs_fault(trial(error=RunError(message="It ended.", **error))) is spoilt

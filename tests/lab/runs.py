"""Runs for the pure analysis code to work on."""

import itertools

from farm.results.changes import PastFigure
from farm.results.judgement import Judgement
from farm.results.metrics import METRICS, definition_of
from farm.results.run import RunResult

IDS = itertools.count(1)


def measured(model="net", ms=10, times=None, backend="cpu", bsp="1", rounds=None, settings=None, **fields):
    """`rounds` holds other metrics' values. One that is not built in is a rate, unless it is an accuracy."""
    rounds = {"latency": times or [ms] * 5} | (rounds or {})
    rounds = {name: values for name, values in rounds.items() if values}
    judgement = {key: fields.pop(key) for key in list(fields) if key in Judgement.model_fields}
    number = next(IDS)
    run = {
        "id": number,
        "job": fields.get("batch", 1),
        "batch": 1,
        "state": "done",
        "board": "evk",
        "case": f"{model} {backend}",
        "lineage": f"{model} {backend}",
        "bsp": {"label": bsp, "fingerprint": bsp},
        "model": {"name": model, "sha256": model},
        "backend": {"name": backend, "unit": "npu" if backend == "npu" else "cpu", "harness": "python", "threads": 1},
        "numbers": {
            "repeats": max(map(len, rounds.values())),
            "metrics": {name: metric_of(name, values) for name, values in rounds.items()},
        },
        "judgement": {"verdict": "verified"} | judgement,
        "rounds": rounds,
    }
    run["backend"] |= settings or {}
    return RunResult.model_validate(run | fields)


def metric_of(name, values):
    definition = METRICS.get(name) or definition_of(name, "fraction" if "accuracy" in name else "1/s", "higher")
    return definition.metric(definition.combine(values), values)


def past_with(factors):
    """Each run has an earlier batch for each factor, whose figure is its own times that."""

    def past(run, metric):
        own = run.metric(metric)
        batches = enumerate(factors, 100)
        return [PastFigure(-n, n, n, "verified", own.value * factor, own.unit) for n, factor in batches]

    return past

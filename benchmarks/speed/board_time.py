"""The board time that a default job spends outside its timed inferences, for a 10 ms model on the python harness.

The baseline takes as many samples by hand, in as many fresh processes. It makes no profile and keeps no outputs.
"""

import json
import shlex
import statistics
import sys
import time

from benchmarks.sized_models import image_model_that_takes
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure, medians

MODEL_MS = 10
# Half of the 1.75 that this row gave when it was added.
TARGET = 0.87
# A job's defaults.
REPEATS, ITERATIONS = 5, 50
BY_HAND = f"""\
import json, sys, time
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
feed = {{"x": numpy.random.default_rng(0).random(session.get_inputs()[0].shape, numpy.float32)}}
times = []
for _ in range(4 + {ITERATIONS}):
    start = time.perf_counter()
    session.run(None, feed)
    times.append(1000 * (time.perf_counter() - start))
print(json.dumps(times[4:]))
"""


def measure(folder, quick):
    with Bench(folder) as bench:
        model = image_model_that_takes(MODEL_MS, folder / "m.onnx")
        latencies, profiles = [], []

        def farm():
            job = {"boards": "evk", "models": {"net": model}, "backends": {"cpu": {"runtime": "onnxruntime"}}}
            submitted = bench.farm.client.submit(job)
            start = time.perf_counter()
            bench.await_stored(submitted["id"], poll_seconds=0.01)
            seconds = time.perf_counter() - start
            run_id = submitted["runs"][0]["id"]
            readings = [repeat["reading"] for repeat in bench.farm.client.run(run_id)["repeat_details"]]
            samples = [ms for reading in readings for ms in reading["samples_ms"]]
            assert len(samples) == REPEATS * ITERATIONS
            latencies.append(statistics.median(samples))
            profiles.append(_profile(seconds, bench.seconds_of_processes(run_id), readings))
            return seconds - sum(samples) / 1000

        def by_hand():
            start = time.perf_counter()
            samples = [ms for _ in range(REPEATS) for ms in _samples_by_hand(bench, model)]
            return time.perf_counter() - start - sum(samples) / 1000

        outside = medians(1 if quick else 7, farm=farm, by_hand=by_hand)
    what = (
        f"a default job outside its timed inferences ({outside['farm']:.2f} s) "
        f"against {REPEATS} bare processes over ControlMaster ({outside['by_hand']:.2f} s)"
    )
    return [
        Figure(what, outside["farm"] / outside["by_hand"], "x", TARGET),
        Figure("the model's latency", statistics.median(latencies), "ms"),
        *(
            Figure(f"of that, {part}", statistics.median(each[part] for each in profiles[1:]) / outside["by_hand"], "x")
            for part in profiles[0]
        ),
    ]


def _profile(job_seconds, process_seconds, readings):
    """The seconds of each part of a job, but for its timed inferences."""
    timed = sum(sum(reading["samples_ms"]) for reading in readings) / 1000
    warming = sum(reading["init_ms"] + reading["first_ms"] + sum(reading["warmup_ms"]) for reading in readings) / 1000
    return {
        "starting and ending the repeats' processes": process_seconds["timing"] - warming - timed,
        "loading the model and warming up": warming,
        "the passes for the profile and the outputs": process_seconds["profile"] + process_seconds["outputs"],
        "the worker and the agent's shell": job_seconds - sum(process_seconds.values()),
    }


def _samples_by_hand(bench, model):
    command = ["env", "ORT_DISABLE_TELEMETRY=1", sys.executable, "-c", BY_HAND, str(model)]
    return json.loads(bench.ssh(bench.warm, shlex.join(command)))

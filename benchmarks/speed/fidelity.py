"""The median that the farm reports, with sensors being sampled, against a bare timing loop on the same board."""

import math
import statistics
import sys

from scipy import stats

from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure, interleaved
from tests.lab import models
from tests.lab.farms import job_for

SECONDS, WARMUP = 2.2, 10
BARE_LOOP = f"""\
import statistics, sys, time
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
feed = {{"x": numpy.random.default_rng(0).random(session.get_inputs()[0].shape, numpy.float32)}}
times = []
for _ in range({WARMUP} + 1 + int(sys.argv[2])):
    start = time.perf_counter()
    session.run(None, feed)
    times.append(time.perf_counter() - start)
print(1000 * statistics.median(times[{WARMUP} + 1 :]))
"""


def measure(folder, quick):
    for zone in range(4):
        (sensor := folder / f"thermal/thermal_zone{zone}").mkdir(parents=True)
        (sensor / "temp").write_text("45000\n")
    (folder / "loop.py").write_text(BARE_LOOP)
    with Bench(folder, mounts=["--tmpfs", "/sys/class", "--bind", folder / "thermal", "/sys/class/thermal"]) as bench:
        return [figure for ms in (1, 20) for figure in _compare(bench, ms, 2 if quick else 40)]


def _compare(bench, ms, pairs):
    def bare(iterations):
        command = f"ORT_DISABLE_TELEMETRY=1 {sys.executable} {bench.folder}/loop.py {model} {iterations}"
        return float(bench.ssh(bench.warm, command))

    def reported():
        measure = {"repeats": 1, "iterations": iterations, "warmup": WARMUP, "profile": False}
        job = bench.farm.client.submit(job_for("evk", model, measure=measure))
        bench.await_stored(job["id"], poll_seconds=0.2)
        (run,) = bench.farm.client.job(job["id"])["runs"]
        assert run["conditions"]["max_temperature_c"] == 45
        return run["latency_ms"]["p50"]

    model = models.conv_onnx(bench.folder / "trial.onnx", (1, 8, 256, 256))
    side = round(256 * math.sqrt(ms / bare(50)))
    model, iterations = models.conv_onnx(bench.folder / f"{ms}.onnx", (1, 8, side, side)), round(1000 * SECONDS / ms)
    found = interleaved(pairs, farm=reported, bare=lambda: bare(iterations))
    ratios = [math.log(ours / theirs) for ours, theirs in zip(found["farm"], found["bare"], strict=True)]
    mean = statistics.mean(ratios)
    low, high = (100 * math.expm1(end) for end in stats.t.interval(0.95, pairs - 1, mean, stats.sem(ratios)))
    what = f"a {statistics.median(found['bare']):.1f} ms model, {pairs} pairs (95%: {low:+.2f}% to {high:+.2f}%)"
    return [Figure(f"farm against a bare loop: {what}", 100 * math.expm1(mean), "%", most=1, least=-1)]

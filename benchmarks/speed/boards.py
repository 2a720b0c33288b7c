"""One worker and 200 boards, whose repeats sleep for 5 s: how much of the boards' time goes to benchmarks."""

import os
from datetime import datetime
from pathlib import Path
from statistics import mean

from benchmarks.speed.bench import Bench, cpu_seconds, memory_mb
from benchmarks.speed.figures import Figure, timed
from tests.lab import models
from tests.lab.farms import job_for


def measure(folder, quick):
    count, repeats, seconds = (3, 2, 0.5) if quick else (200, 40, 5)
    model, backend = models.conv_onnx(folder / "m.onnx"), {"command": f"sleep {seconds}; echo inferfarm sample 1"}
    with Bench(folder) as bench:
        bench.add_many(count)

        def run(repeats):
            boards = {"labels": {"kind": "many"}, "each": "board"}
            job = job_for(boards, model, backend=backend, measure={"repeats": repeats})
            return timed(lambda: bench.await_stored(bench.farm.client.submit(job)["id"], poll_seconds=0.1))()

        first = run(1)
        farm_before, machine_before = cpu_seconds(bench.farm.process.pid), _busy_seconds()
        took = run(repeats)
        farm_cpu, machine_cpu = cpu_seconds(bench.farm.process.pid) - farm_before, _busy_seconds() - machine_before
        runs = bench.farm.client.job(bench.farm.client.jobs()[0]["id"])["runs"]
        ends = [[each["finished_at"] for each in bench.farm.client.run(run["id"])["repeat_details"]] for run in runs]
        spans = [(datetime.fromisoformat(own[-1]) - datetime.fromisoformat(own[0])).total_seconds() for own in ends]
        peak = memory_mb(bench.farm.process.pid)
    what = f"{count} boards busy, from submitting {repeats} repeats each to the last result"
    return [
        Figure(what, 100 * repeats * seconds / took, "%", least=95),
        Figure(
            "the same, between each board's first result and its last",
            100 * (repeats - 1) * seconds / mean(spans),
            "%",
            least=95,
        ),
        Figure("the job before it, of one repeat each, with every login and push", first, "s"),
        Figure("peak memory of the worker, with the server in the same process", peak, "MB", 1000),
        Figure("the CPU time of the worker, with the server", farm_cpu / took, "cores"),
        Figure("that of all else on this machine, mostly the boards", (machine_cpu - farm_cpu) / took, "cores"),
    ]


def _busy_seconds():
    """Of all this machine's cores together."""
    user, nice, system, _idle, _waiting, interrupts, soft, stolen = Path("/proc/stat").read_text().split()[1:9]
    return sum(map(int, (user, nice, system, interrupts, soft, stolen))) / os.sysconf("SC_CLK_TCK")

"""How quickly the command starts, and what a farm costs while nothing happens."""

import subprocess
import sys
import time

from benchmarks.speed.bench import FARM_SCRIPT, Bench, cpu_seconds, memory_mb
from benchmarks.speed.figures import Figure, medians, timed
from tests.lab import models
from tests.lab.farms import job_for

# Long enough to hold one health check of every board.
IDLE_SECONDS = 310


def measure(folder, quick):
    with Bench(folder) as bench:
        boards, pid = bench.add_many(2 if quick else 19), bench.farm.process.pid
        model = models.conv_onnx(folder / "m.onnx")
        for name in ["evk", *boards]:
            bench.farm.run(job_for(name, model, backend={"command": "echo inferfarm sample 1"}))

        def command(*argv):
            return timed(lambda: subprocess.run(argv, env=bench.farm.env, check=True, stdout=subprocess.DEVNULL))

        baseline = command(sys.executable, "-c", "import typer, httpx")
        commands = {f"farm {words}": command(FARM_SCRIPT, *words.split()) for words in ("--help", "job list")}
        seconds = medians(1 if quick else 30, baseline=baseline, **commands)
        before = cpu_seconds(pid)
        time.sleep(idle := 1 if quick else IDLE_SECONDS)
        load, memory = (cpu_seconds(pid) - before) / idle, memory_mb(pid, "VmRSS")
        bench.farm.client.export("parquet")
        exported = memory_mb(pid, "VmRSS")
    against = f"against importing Typer and httpx ({1000 * seconds['baseline']:.0f} ms)"
    return [
        *(Figure(f"`{name}` {against}", seconds[name] / seconds["baseline"], "x", 2) for name in commands),
        Figure(
            f"CPU of an idle `farm up` with {1 + len(boards)} boards, each of which has run a job",
            100 * load,
            "% core",
            2,
        ),
        Figure("its memory", memory, "MB", 250),
        Figure("its memory after an export, which loads pandas", exported, "MB"),
    ]

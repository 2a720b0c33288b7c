"""What the farm adds to a vendor's tool that takes no time: per further repeat, per job, and in round trips."""

import contextlib
import subprocess
import sys
from pathlib import Path

import httpx

from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure, medians, timed
from tests.lab import models
from tests.lab.cache import built_once
from tests.lab.link import Link

FURTHER, ROUND_TRIP = 20, 0.05
PEERS = ["labgrid==26.0.1", "devlib==1.3.4"]
INSTANT_TOOL = """\
#!/bin/sh
case $1 in --num_runs=x)
    echo --graph= --num_threads= --num_runs= --min_secs= --max_secs=
    echo --warmup_runs= --warmup_min_secs= --enable_op_profiling=
    exit 1
esac
echo "count=4 first=1000 curr=1000 min=1000 max=1000 avg=1000 std=0"
echo "count=50 first=1000 curr=1000 min=1000 max=1000 avg=1000 std=0"
echo "Inference timings in us: Init: 1000, First inference: 1000, Warmup (avg): 1000, Inference (avg): 1000"
"""


def measure(folder, quick):
    rounds, model, tool = 1 if quick else 15, models.conv_tflite(folder / "m.tflite"), folder / "bin/benchmark_model"
    tool.parent.mkdir()
    tool.write_text(INSTANT_TOOL)
    tool.chmod(0o755)
    with (
        Bench(folder, mounts=["--bind", tool.parent, "/usr/local/bin"]) as bench,
        httpx.Client(base_url=f"{bench.farm.url}/api/v1") as http,
    ):
        http.headers["Authorization"], files = (
            f"Bearer {bench.farm.token}",
            {"m.tflite": bench.farm.client.upload(model)},
        )
        copy = folder / "copy.tflite"

        def job(board, repeats):
            backends = {"cpu": {"runtime": "tflite", "harness": "native"}}
            spec = {
                "boards": board,
                "models": {"net": "m.tflite"},
                "backends": backends,
                "measure": {"repeats": repeats},
            }
            return timed(
                lambda: bench.await_stored(http.post("/jobs", json={"job": spec, "files": files}).json()["id"])
            )

        def by_hand(options):
            bench.scp(options, model, copy)
            bench.ssh(options, f"{tool} --graph={copy}")

        arguments = [
            bench.board.user,
            bench.board.port,
            bench.board.key,
            model,
            copy,
            f"{tool} --graph={copy}",
            FURTHER,
        ]
        peers = {name: bench.enter_context(_peer(name, arguments)) for name in (() if quick else ("labgrid", "devlib"))}
        warm = timed(lambda: [by_hand(bench.warm) for _ in range(FURTHER)])
        cold = timed(lambda: by_hand(bench.cold))
        near = medians(rounds, one=job("evk", 1), many=job("evk", 1 + FURTHER), warm=warm, cold=cold, **peers)
        link = bench.enter_context(contextlib.closing(Link(bench.board.port, ROUND_TRIP)))
        bench.farm.client.add_board("far", f"ssh://{bench.host}:{link.port}", key=bench.board.key, python="none")
        far = medians(max(1, rounds // 3), one=job("far", 1), many=job("far", 1 + FURTHER))
    further, script = (near["many"] - near["one"]) / FURTHER, near["warm"] / FURTHER
    return [
        Figure(
            f"a further repeat ({_ms(further)}) against scp && ssh over ControlMaster ({_ms(script)})",
            further / script,
            "x",
            1,
        ),
        *(Figure(f"{name} ({_ms(near[name])}) against the same", near[name] / script, "x") for name in peers),
        Figure(
            f"submit to stored result ({_ms(near['one'])}) against a cold scp && ssh ({_ms(near['cold'])})",
            near["one"] / near["cold"],
            "x",
            0.5,
        ),
        Figure("a further repeat over a 50 ms link", (far["many"] - far["one"]) / FURTHER / ROUND_TRIP, "trips", 3),
        Figure("submit to stored result over that link", far["one"] / ROUND_TRIP, "trips"),
    ]


def _ms(seconds):
    return f"{1000 * seconds:.0f} ms"


@contextlib.contextmanager
def _peer(name, arguments):
    def build(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *PEERS], check=True)

    def ask():
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    argv = [
        built_once("peers", PEERS, build) / "bin/python",
        "-P",
        Path(__file__).with_name("peers.py"),
        name,
        *arguments,
    ]
    with subprocess.Popen(list(map(str, argv)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield ask

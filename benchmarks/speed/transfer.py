"""Large models: the time to push one, the bytes that are sent again, and the memory that it takes."""

import contextlib
import json
import os
import subprocess
import time

import onnx

from benchmarks.speed.bench import FARM_SCRIPT, Bench, memory_mb
from benchmarks.speed.figures import Figure, medians, timed
from tests.lab import models
from tests.lab.farms import job_for
from tests.lab.link import Link
from tests.lab.reaching import transport_to

NO_TIME = {"command": "echo inferfarm sample 1"}


def measure(folder, quick):
    large, huge = (5, 20) if quick else (500, 2000)
    with Bench(folder) as bench, contextlib.closing(transport_to(bench.board)) as transport:
        model, target = _model(folder / "large", large), folder / "copy"
        weights = model.with_name("weights")

        def afresh(push):
            return lambda: (target.unlink(missing_ok=True), os.sync(), timed(push)())[-1]

        ours, scp = (
            afresh(lambda: transport.push(weights, str(target))),
            afresh(lambda: bench.scp(bench.warm, weights, target)),
        )
        seconds = medians(1 if quick else 7, farm=ours, scp=scp)

        link = bench.enter_context(contextlib.closing(Link(bench.board.port)))
        bench.farm.client.add_board("counted", f"ssh://{bench.host}:{link.port}", key=bench.board.key, python="none")
        sent = []
        for _ in range(2):
            before = link.bytes_sent
            assert bench.farm.run(job_for("counted", model, backend=NO_TIME))["state"] == "done"
            sent.append(link.bytes_sent - before)
        assert sent[0] > large * 1e6

        job = folder / "job.json"
        job.write_text(json.dumps(job_for("evk", str(_model(folder / "huge", huge)), backend=NO_TIME)))
        client = subprocess.Popen(
            [FARM_SCRIPT, "submit", job], env=bench.farm.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        client_mb = 0
        while client.poll() is None:
            with contextlib.suppress(KeyError):
                client_mb = memory_mb(client.pid)
            time.sleep(0.02)
        assert client.returncode == 0
        bench.await_stored(bench.farm.client.jobs()[0]["id"], poll_seconds=0.2)
        farm_mb = memory_mb(bench.farm.process.pid)
    what = f"pushing {large} MB ({seconds['farm']:.2f} s) against scp over ControlMaster ({seconds['scp']:.2f} s)"
    return [
        Figure(what, seconds["farm"] / seconds["scp"], "x", 1.2),
        Figure("all that a second job with that model sends to the board", sent[1] / 1000, "kB", 100),
        Figure(f"peak memory of `farm submit` with a {huge} MB model", client_mb, "MB", 400),
        Figure("peak memory of `farm up`, receiving and pushing it", farm_mb, "MB", 400),
    ]


def _model(folder, megabytes):
    """With its weights in a file of their own, as a model of 2 GB must have them."""
    path = models.padded_onnx(folder / "model.onnx", 2000, save_as_external_data=True, location="weights")
    with (folder / "weights").open("wb") as file:
        file.writelines(os.urandom(10**6) for _ in range(megabytes))
    graph = onnx.load(path, load_external_data=False)
    (padding,) = graph.graph.initializer
    padding.dims[:] = [megabytes * 10**6]
    next(entry for entry in padding.external_data if entry.key == "length").value = str(megabytes * 10**6)
    path.write_bytes(graph.SerializeToString())
    return path

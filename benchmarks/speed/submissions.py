"""50 CI clients submitting at once, each job committed before it is acknowledged, while a worker runs them."""

import http.client
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure
from tests.lab import models
from tests.lab.farms import job_for

CLIENTS = 50


def measure(folder, quick):
    each = 1 if quick else 40
    with Bench(folder) as bench:
        farm, job = bench.farm, job_for("evk", "m.onnx")
        body = json.dumps({"job": job, "files": {"m.onnx": farm.client.upload(models.conv_onnx(folder / "m.onnx"))}})
        tokens = [farm.client.create_token(f"ci-{n}", "submit")["token"] for n in range(CLIENTS)]

        def submit_all(token):
            # The lightest client there is, since it shares the cores with the server.
            connection, statuses = http.client.HTTPConnection("127.0.0.1", farm.port), []
            for _ in range(each):
                headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": uuid.uuid4().hex}
                connection.request("POST", "/api/v1/jobs", body.encode(), headers)
                with connection.getresponse() as response:
                    response.read()
                    statuses.append(response.status)
            return statuses

        with ThreadPoolExecutor(CLIENTS) as pool:
            start = time.perf_counter()
            statuses = [status for found in pool.map(submit_all, tokens) for status in found]
            seconds = time.perf_counter() - start
        assert farm.client.jobs()[0]["id"] == statuses.count(201)
    return [
        Figure(
            f"{len(statuses):,} jobs from {CLIENTS} clients to `farm up`", len(statuses) / seconds, "jobs/s", least=100
        ),
        Figure("of them refused or failed", len(statuses) - statuses.count(201), "jobs", 0),
    ]

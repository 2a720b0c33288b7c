"""One week of a busy lab, planned and summarised by the farm's own code. Only the timings are made up."""

import random
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import insert, select

from farm.results.judgement import Finding, Judgement, Placement
from farm.results.metrics import TimedRepeat
from farm.results.reading import Operator, Reading, RunError
from farm.results.summary import summarise
from farm.store.batches import end_run
from farm.store.columns import utcnow
from farm.store.progress import finish_run
from farm.store.tables import BatchRow, EventRow, JobRow, RepeatRow, RunRow
from tests.lab import models
from tests.lab.planning import store_boards, store_job

TYPES = ("imx8mp", "imx93", "tda4vm", "ampere")
BACKENDS = {
    "cpu": {"runtime": "onnxruntime", "threads": [1, 4]},
    "npu": {"runtime": "onnxruntime", "unit": "npu", "provider": "VSINPUExecutionProvider"},
}
MEASURE = {"repeats": 3, "iterations": 20, "control": False}
GATE_NAME = "pull request"
FALLBACK = Finding(code="cpu-fallback", message="The NPU was asked for, but the CPU ran it.", remedy="Quantise it.")
CRASH = RunError(fault="job", phase="init", signal="SIGSEGV", message="The runtime crashed while loading the model.")


@dataclass(frozen=True)
class Lab:
    boards_per_type: int
    model_count: int
    gates_per_day: int
    days: int = 7

    @property
    def boards(self):
        """Their types, by name."""
        return {f"{kind}-{number + 1}": kind for kind in TYPES for number in range(self.boards_per_type)}

    @property
    def models(self):
        return [f"net-{number:02}" for number in range(self.model_count)]

    @property
    def jobs_per_day(self):
        return self.gates_per_day + self.model_count

    @property
    def runs_per_day(self):
        return 2 * self.gates_per_day + 3 * self.model_count * len(self.boards)


def model_file(folder, name, seed):
    return models.conv_onnx(folder / f"{name}.onnx", seed=seed)


def nightly_job(lab, name, file):
    job = {"name": f"nightly {name}", "boards": list(lab.boards), "models": {name: file}, "backends": BACKENDS}
    return job | {"measure": MEASURE}


def store_week(database, lab, folder):
    """Each day has its gates, on changed models, and then a job for each model on every board."""
    chance = random.Random(0)
    store_boards(database, *lab.boards)
    files = {name: model_file(folder, name, 2 * number) for number, name in enumerate(lab.models)}
    for _ in range(lab.days):
        for number in range(lab.gates_per_day):
            name = chance.choice(lab.models)
            job = nightly_job(lab, name, model_file(folder, "changed", chance.randrange(1000, 10**9)))
            job |= {
                "name": f"{GATE_NAME} {name}",
                "boards": next(iter(lab.boards)),
                "backends": {"npu": BACKENDS["npu"]},
            }
            job["models"]["stored"] = files[name]
            _finish(database, lab, store_job(database, job | _labels(chance, f"change-{number}")), chance, gate=name)
        for name, file in files.items():
            _finish(database, lab, store_job(database, nightly_job(lab, name, file) | _labels(chance, "main")), chance)


def _labels(chance, branch):
    return {"labels": {"commit": chance.randbytes(16).hex(), "branch": branch}}


def _finish(database, lab, job_id, chance, gate=None):
    with database.write() as session:
        job, repeats = session.get_one(JobRow, job_id), []
        runs = session.scalars(select(RunRow).filter_by(job_id=job_id).order_by(RunRow.id)).all()
        for run in runs:
            if run.model_name == "stored":
                run.role, run.model_name = "baseline", gate
                run.heading = run.heading | {"model": run.heading["model"] | {"name": gate}}
            repeats += _measure(run, lab, chance, slower=gate and run.role == "asked" and job_id % 5 == 0)
        for batch in session.scalars(select(BatchRow).filter_by(job_id=job_id)).all():
            batch.state, batch.expires_at, batch.board_id = "ended", None, batch.candidates[0]
            for message in ("Started.", "Finished."):
                session.add(EventRow(kind="batch", job_id=job_id, board_id=batch.board_id, message=message))
        if gate:
            job.spec = job.spec | {"gate": {"baseline": {"stored": gate}}, "models": {gate: job.spec["models"][gate]}}
            job.gate = "regression" if job_id % 5 == 0 else "pass"
        job.state = "failed" if any(run.state == "failed" for run in runs) else "done"
        job.created_at, job.finished_at = utcnow() - timedelta(minutes=20), utcnow()
        session.execute(insert(RepeatRow), repeats)


def _measure(run, lab, chance, slower):
    backend, kind, number = run.heading["backend"], lab.boards[run.board.name], lab.models.index(run.model_name)
    if backend["unit"] == "npu" and kind == "ampere":
        end_run(run, "skipped", reason="This board has no NPU.")
        return []
    run.state, run.route, run.version = "running", {"provider": backend["provider"]}, "1.20.0"
    run.command = "cd /tmp/farm && python3 agent/main.py request.json"
    if chance.random() < 0.003:
        end_run(run, "failed", CRASH)
        return []
    fell_back = backend["unit"] == "npu" and kind == "imx93" and number % 8 == 7
    unit = "cpu" if fell_back else backend["unit"]
    ms = (5 + number) * (1 + TYPES.index(kind)) / (8 if unit == "npu" else backend["threads"])
    ms *= chance.gauss(1.3 if slower else 1, 0.01)
    readings = [
        Reading(
            init_ms=12.5,
            first_ms=round(3 * ms, 3),
            samples_ms=[round(chance.gauss(ms, ms / 50), 4) for _ in range(MEASURE["iterations"])],
        )
        for _ in range(MEASURE["repeats"])
    ]
    judgement = Judgement(
        verdict="fallback" if fell_back else "verified",
        placement=Placement(observed=unit, evidence=[f"The profile shows 3 of 3 nodes on the {unit.upper()}."]),
        findings=[FALLBACK] if fell_back else [],
    )
    run.repeats_done = len(readings)
    finish_run(run, summarise([TimedRepeat(reading) for reading in readings]), judgement)
    operators = [Operator(name=f"conv{n}", type="Conv", provider="CPUExecutionProvider", ms=ms / 3) for n in range(3)]
    passes = [("timing", n, reading) for n, reading in enumerate(readings, 1)]
    common = {"run_id": run.id, "status": 0, "conditions": {"seconds": 1.5}, "stdout": "", "stderr": ""}
    return [
        common | {"purpose": purpose, "number": n, "reading": reading.model_dump(exclude_defaults=True)}
        for purpose, n, reading in [*passes, ("profile", 1, Reading(operators=operators))]
    ]

"""A seeded run of many jobs through a lab in which things keep going wrong. It needs root, and exits 1 on a breach.

    python -m benchmarks.chaos [--jobs 1000] [--boards 20] [--workers 3] [--faults 140] [--seed 1]

The seed fixes the jobs, and the faults with their targets. Where in its work a fault catches the farm is chance.
"""

import argparse
import contextlib
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.errors import Unavailable
from tests.lab import models, services
from tests.lab.farms import SplitFarm
from tests.lab.processes import eventually
from tests.lab.witnessed import WitnessedBoard, discrepancies, witnessed_job

REPEATS, LEASE_SECONDS = 3, 8
SETTINGS = {"lease_seconds": LEASE_SECONDS, "retry_seconds": 2, "silence_seconds": 4, "log_level": "info"}
BAD_MODELS = {
    "hangs": "exec /bin/benchmark 777",
    "floods": "exec yes benchmark",
    "takes the board down": "touch /tmp/panic; exec /bin/benchmark 777",
}
FAULT_GAP_SECONDS = 3


class Lab:
    """Each method with a name in FAULTS does one harm, and mends it after a while."""

    FAULTS = """kill_worker freeze_worker kill_server wipe_redis freeze_redis restart_postgres drop_connection drop_push
        silence_board reboot_board reflash_board fill_board read_only_board corrupt_cache""".split()  # noqa: SIM905

    def __init__(self, stack, folder, boards, workers):
        self.postgres, self.redis = (
            stack.enter_context(services.postgres()),
            stack.enter_context(services.redis(folder)),
        )
        self.farm = stack.enter_context(SplitFarm(folder, self.postgres.new_database(), self.redis.url, **SETTINGS))
        self.workers = [self.farm.add_worker() for _ in range(workers)]
        self.boards = {f"evk-{n}": stack.enter_context(WitnessedBoard(folder / f"evk-{n}")) for n in range(boards)}
        for name, board in self.boards.items():
            self.farm.client.add_board(name, board.url)
        targets = [*self.workers, *self.boards.values(), self.farm.server, self.redis, self.postgres]
        self._turns = {target: threading.Lock() for target in targets}

    def target_of(self, fault, chance):
        fixed = {"server": self.farm.server, "redis": self.redis, "postgres": self.postgres}
        kind = fault.rpartition("_")[2]
        return fixed.get(kind) or chance.choice(self.workers if kind == "worker" else list(self.boards.values()))

    def inflict(self, fault, target):
        with self._turns[target]:
            getattr(self, fault)(target)

    def kill_worker(self, process):
        process.stop(signal.SIGKILL)
        process.start()

    kill_server = wipe_redis = kill_worker

    def freeze_worker(self, process):
        process.process.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 4)
        process.process.send_signal(signal.SIGCONT)

    freeze_redis = freeze_worker

    def restart_postgres(self, postgres):
        postgres.restart()

    def drop_connection(self, board):
        board.link.cut()

    def drop_push(self, board):
        # With its models spoilt, the board is sent one again, and that much traffic can only be a push.
        board.corrupt_models()
        board.link.cut_at = board.link.bytes_sent + 150_000

    def silence_board(self, board):
        with board.frozen():
            time.sleep(12)

    def reboot_board(self, board):
        board.reboot()

    def reflash_board(self, board):
        board.flashes = getattr(board, "flashes", 0) + 1
        board.flash(f"5.{board.flashes}")

    def fill_board(self, board):
        with board.disk_full():
            time.sleep(5)

    def read_only_board(self, board):
        with board.read_only():
            time.sleep(5)

    def corrupt_cache(self, board):
        board.corrupt_models()

    def obey_panics(self, until):
        while not until.wait(0.2):
            for board in self.boards.values():
                if (panic := board.root / "tmp/panic").exists() and self._turns[board].acquire(blocking=False):
                    board.stop()
                    panic.unlink()
                    board.start()
                    self._turns[board].release()


def make_jobs(count, boards, folder, chance):
    """By what is wrong with each: one in fifty is a bad model."""
    files = [models.padded_onnx(folder / f"{n}.onnx", 200_000 + n) for n in range(4)]
    for _ in range(count):
        flaw = chance.choice(list(BAD_MODELS)) if chance.random() < 0.02 else None
        where = chance.choice([chance.choice(boards), {"type": "generic"}])
        measure = {"timeout": 5 if flaw == "hangs" else 60}
        job = witnessed_job(where, chance.choice(files), REPEATS, 1.5, BAD_MODELS.get(flaw), measure=measure)
        yield flaw, job | {"priority": chance.choice([20, 50, 50, 80])}


def insist(call, *arguments, **options):
    while True:
        try:
            return call(*arguments, **options)
        except Unavailable:
            time.sleep(0.5)


def run(asked, folder, stack):
    chance, lab = random.Random(asked.seed), Lab(stack, folder, asked.boards, asked.workers)
    client, calm = lab.farm.client, threading.Event()
    jobs = list(make_jobs(asked.jobs, list(lab.boards), folder, chance))
    faults = [lab.FAULTS[n % len(lab.FAULTS)] for n in range(asked.faults)]
    chance.shuffle(faults)
    threading.Thread(target=lab.obey_panics, args=(calm,), daemon=True).start()
    stack.callback(calm.set)
    started, ids, under_load = time.monotonic(), [], 0
    # Its threads must last, as a board's sandbox ends with the thread that started it.
    pool, harms = stack.enter_context(ThreadPoolExecutor(64)), []
    for number, fault in enumerate(faults):
        due = time.monotonic() + FAULT_GAP_SECONDS
        # Jobs come a little faster than faults, so that the lab is busy until the last of these.
        while len(ids) < min(len(jobs), 2 * asked.boards + len(jobs) * (number + 1) / len(faults)):
            ids.append(insist(client.submit, jobs[len(ids)][1], idempotency_key=str(len(ids)))["id"])
        under_load += bool(insist(client.jobs, state="running", limit=1))
        harms.append(pool.submit(lab.inflict, fault, lab.target_of(fault, chance)))
        time.sleep(max(0, due - time.monotonic()))
    for harm in harms:
        harm.result()
    ended = [client.wait(job_id, timeout=1800) for job_id in ids]
    minutes = (time.monotonic() - started) / 60
    with contextlib.suppress(AssertionError):
        eventually(lambda: not any(board.leftovers() for board in lab.boards.values()), "the boards to be clean")

    breaches = [problem for job in ended for problem in discrepancies(client, job, lab.boards, REPEATS)]
    breaches += [f"{name}: {left}" for name, board in lab.boards.items() for left in board.leftovers()]
    breaches += ["a submission made no job, or two"] * (len(set(ids)) != len(jobs) or count_jobs(client) != len(jobs))
    logs = (line for worker in lab.workers for line in worker.log.read_text().splitlines())
    breaches += [line for line in logs if re.search(r"Batch \d+ failed|A background task failed", line)]
    outcomes = Counter()
    for (flaw, _), job in zip(jobs, ended, strict=True):
        error = next((run["error"] for run in job["runs"] if run["error"]), None)
        outcomes[f"{f'model that {flaw}' if flaw else 'sound job'}: {job['state']}", error and error["fault"]] += 1
        if error and not flaw:
            print(f"job {job['id']}: {error['fault']}, {error['phase']}: {error['message']}")
        if (error and error["fault"] == "farm") or (flaw and job["state"] == "done"):
            breaches.append(f"job {job['id']} ended as {job['state']}: {error}")
    print(
        f"{len(ended)} jobs, {asked.boards} boards, {asked.workers} workers, seed {asked.seed}, {minutes:.1f} minutes"
    )
    print(f"{len(faults)} faults, {under_load} of them with jobs running: {dict(sorted(Counter(faults).items()))}")
    print(f"{sum(run['repeats'] for job in ended for run in job['runs'])} repeats stored")
    for (outcome, fault), count in sorted(outcomes.items(), key=str):
        print(f"{count:5} {outcome}" + (f", the {fault}'s fault" if fault else ""))
    print(f"{len(breaches)} breaches", *breaches, sep="\n")
    return bool(breaches)


def count_jobs(client):
    page, count = client.jobs(limit=200), 0
    while page:
        page, count = client.jobs(limit=200, before=page[-1]["id"]), count + len(page)
    return count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"jobs": 1000, "boards": 20, "workers": 3, "faults": 140, "seed": 1}.items():
        parser.add_argument(f"--{option}", type=int, default=default)
    parser.add_argument("--keep", type=Path, help="A new folder in which to leave the logs.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="farm-chaos-") as scratch, contextlib.ExitStack() as resources:
        if asked.keep:
            asked.keep.mkdir()
        sys.exit(run(asked, asked.keep or Path(scratch), resources))

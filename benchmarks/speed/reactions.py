"""With the default settings: how soon a cancelled job frees its board, and how soon work resumes after a kill."""

import signal
import time

from benchmarks.speed.figures import Figure, timed
from tests.lab import models, services
from tests.lab.farms import Farm, SplitFarm
from tests.lab.processes import eventually
from tests.lab.witnessed import Trial, WitnessedBoard


def measure(folder, quick):
    model, settings = models.conv_onnx(folder / "m.onnx"), {"lease_seconds": 2} if quick else {}
    with WitnessedBoard(folder / "board") as board:
        with Farm(folder / "farm", **settings) as farm:
            farm.enrol("evk", board)
            cancels = [_cancel(farm.client, board, model) for _ in range(1 if quick else 10)]
            up = _resume(farm.client, board, model, lambda: (farm.stop(signal.SIGKILL), farm.start()))
        with (
            services.postgres() as postgres,
            services.redis(folder) as redis,
            SplitFarm(folder, postgres.new_database(), redis.url, **settings) as split,
        ):
            worker = split.add_worker()
            split.client.add_board("evk", board.url)
            killed = _resume(split.client, board, model, lambda: (worker.stop(signal.SIGKILL), worker.start()))
            frozen = _resume(
                split.client, board, model, lambda: (worker.process.send_signal(signal.SIGSTOP), split.add_worker())
            )
    return [
        Figure(f"from cancelling to a free, restored board, worst of {len(cancels)}", max(cancels), "s", 5),
        Figure("from kill -9 of `farm up` to the next repeat", up, "s", 30),
        Figure("from kill -9 of a worker to the next repeat", killed, "s", 30),
        Figure("from freezing a worker to another's next repeat", frozen, "s", 30),
    ]


def _cancel(client, board, model):
    with (trial := Trial(client, "evk", board, model)).in_mid_repeat():
        start = time.perf_counter()
        client.cancel(trial.job["id"])
        eventually(lambda: not (client.board("evk")["running_job"] or board.leftovers()), "the board to be free")
        return time.perf_counter() - start


def _resume(client, board, model, fault):
    with (trial := Trial(client, "evk", board, model)).in_mid_repeat():
        before = set(board.benchmarks())
        seconds = timed(lambda: (fault(), eventually(lambda: set(board.benchmarks()) - before, "the next repeat")))()
    trial.ends_cleanly()
    return seconds

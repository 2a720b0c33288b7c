"""How near the search comes to the best setting of a simulated 80-core server, and in how much board time.

    python benchmarks/tune_quality.py [--surfaces N]

Each surface is drawn at random from a model of scaling. It exits 1 if a target is missed.
"""

import argparse
import itertools
import sys

import numpy as np

from farm.analysis.tuning import Setting, Trial, best_and_ties, next_setting
from farm.jobs.questions import Tune
from farm.planning.tuning_sweep import tuning_sweep
from farm.results.metrics import METRICS
from farm.runtimes.cores import cores_needed

CORES, REPEATS, NOISE, SECONDS_PER_REPEAT = 80, 5, 0.02, 3
NEAR_ENOUGH, TIME_SHARE = 0.95, 0.25
THROUGHPUT = METRICS["throughput"]


def full_grid():
    sweep = tuning_sweep(CORES, can_batch=True, runtime="onnxruntime")
    points = itertools.product(*(sweep[axis] for axis in Setting._fields))
    settings = {Setting(t, i, kind if i > 1 else "processes", batch) for t, i, kind, batch in points}
    return sorted(s for s in settings if (s.threads or s.instances == 1) and cores_needed(*s[:3]) <= CORES)


def draw_surface(random):
    """Amdahl's law within an inference, shared memory bandwidth across them, and a small gain from batching."""
    serial, bandwidth, interpreter = random.uniform(0.03, 0.3), random.uniform(15, 120), random.uniform(0.002, 0.03)
    batching, cache, crashes = random.uniform(0, 0.25), random.uniform(0, 0.004), random.random() < 0.3

    def respond(setting):
        """Items a second, latency in ms, and memory in MiB; or None for a crash."""
        threads, instances, shared, batch = (
            setting.threads or CORES,
            setting.instances,
            setting[2] == "threads",
            setting[3],
        )
        if shared and crashes:
            return None
        # Callers of one session share its pool, each with its own thread.
        workers = 1 + (threads - 1) / instances if shared else threads
        alone = 100 * batch * (1 - batching * (1 - 1 / batch)) * (serial + (1 - serial) / workers + 0.0005 * workers)
        busy = instances / (serial + (1 - serial) / workers)
        latency = alone * (1 + (busy / bandwidth) ** 3) * (1 + cache * instances * (batch - 1) / 8)
        if shared:
            latency *= 1 + interpreter * instances / 4
        return 1000 * instances * batch / latency, latency, (1 if shared else instances) * 150 + instances * batch * 20

    return respond


def search(grid, respond, limits, random):
    trials = {setting: Trial() for setting in grid}
    while setting := next_setting(trials, limits, REPEATS):
        trial, response = trials[setting], respond(setting)
        trial.seconds += SECONDS_PER_REPEAT
        trial.failed = response is None
        if response:
            trial.values.append(response[0] * random.lognormal(0, NOISE))
            trial.figure = THROUGHPUT.metric(THROUGHPUT.combine(trial.values), trial.values)
            trial.p99_ms, trial.memory_mb = response[1:]
    return best_and_ties(trials, limits)[:1], sum(trial.seconds for trial in trials.values())


def try_surface(grid, random, limited):
    respond = draw_surface(random)
    bounds = {"max_p99_ms": random.uniform(60, 250), "max_memory_mb": random.uniform(2000, 10_000)} if limited else {}
    # The full grid is charged one repeat per setting, though the search repeats its finalists.
    limits = Tune(budget=(TIME_SHARE * len(grid) - 1) * SECONDS_PER_REPEAT, **bounds)
    responses = filter(None, map(respond, grid))
    best = max(rate for rate, p99, memory in responses if Trial(p99_ms=p99, memory_mb=memory).excess(limits) == 1)
    found, seconds = search(grid, respond, limits, random)
    return respond(found[0])[0] / best if found else 0, seconds / (len(grid) * SECONDS_PER_REPEAT)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--surfaces", type=int, default=200)
    grid, met = full_grid(), True
    for limited in (False, True):
        random = np.random.default_rng(2026)
        reached, time = np.array([try_surface(grid, random, limited) for _ in range(parser.parse_args().surfaces)]).T
        near = np.mean(reached >= NEAR_ENOUGH)
        holds = near == 1 and time.max() <= TIME_SHARE
        print(
            f"{'with' if limited else 'no':4} limits, {len(grid)} settings: within 5% on {near:.1%} of surfaces "
            f"(worst {reached.min():.1%} of the best); board time {time.mean():.1%} of the grid's, "
            f"at most {time.max():.1%}  {'ok' if holds else 'MISSED'}"
        )
        met &= holds
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

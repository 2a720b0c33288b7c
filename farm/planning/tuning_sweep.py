"""The space that `farm tune` searches when it is given none."""

from farm.common.words import Json
from farm.runtimes.python import PythonHarness
from farm.runtimes.registry import runtimes

BATCH_SIZES = [1, 2, 4, 8]


def tuning_sweep(cores: int, can_batch: bool, runtime: str) -> Json:
    """Counts that are powers of two or divide the cores. 0 threads is the runtime's default, to measure the gain by."""
    counts = [count for count in range(1, min(cores, 1024) + 1) if cores % count == 0 or count.bit_count() == 1]
    harnesses = runtimes()[runtime].harnesses
    shares_sessions = any(isinstance(each, PythonHarness) and not each.no_shared_session for each in harnesses)
    return {
        "threads": [0, *counts],
        "instances": counts,
        "concurrency": ["processes", "threads"] if shares_sessions else ["processes"],
        "batch_size": BATCH_SIZES if can_batch else None,
    }

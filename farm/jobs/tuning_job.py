"""The space that `farm tune` searches when it is given none."""

from farm.words import Json

BATCH_SIZES = [1, 2, 4, 8]


def tuning_sweep(cores: int, can_batch: bool, shares_sessions: bool) -> Json:
    """Counts that are powers of two or divide the cores. 0 threads is the runtime's default, to measure the gain by."""
    counts = [count for count in range(1, min(cores, 1024) + 1) if cores % count == 0 or count.bit_count() == 1]
    return {
        "threads": [0, *counts],
        "instances": counts,
        "concurrency": ["processes", "threads"] if shares_sessions else ["processes"],
        "batch_size": BATCH_SIZES if can_batch else None,
    }

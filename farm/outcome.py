"""A finished job's exit code."""

from collections.abc import Mapping
from typing import Any

from farm.words import RANKED_VERDICTS

JOB_FAILED, INCONCLUSIVE, LAB_FAILED = 1, 3, 4


def exit_code(job: Mapping[str, Any]) -> int:
    faults = {run["error"]["fault"] for run in job["runs"] if run["error"]}
    if "job" in faults:
        return JOB_FAILED
    if faults:
        return LAB_FAILED
    unranked = any(run["verdict"] not in (*RANKED_VERDICTS, None) and run["role"] == "asked" for run in job["runs"])
    return INCONCLUSIVE if unranked or job["ran_nowhere"] or job["state"] == "cancelled" else 0

"""What in a job can make a board run the submitter's code or write where it chooses."""

import re
from collections.abc import Iterable

from farm.boards.board import Board
from farm.jobs.spec import JobSpec

PLAIN_VARIABLES = {"OMP_NUM_THREADS", "OMP_WAIT_POLICY", "OPENBLAS_NUM_THREADS", "USE_GPU_INFERENCE"}
PLAIN_OPTIONS = {
    "graph_optimization_level",
    "session.disable_cpu_ep_fallback",
    "session.intra_op.allow_spinning",
    "session.inter_op.allow_spinning",
    "session.force_spinning_stop",
    "session.set_denormal_as_zero",
    "enable_fast_math",
    "device_type",
    "nnapi_accelerator_name",
    "debug_level",
    "use_fp16_packed",
    "use_fp16_storage",
    "use_fp16_arithmetic",
    "use_bf16_storage",
    "use_packing_layout",
    "use_winograd_convolution",
    "use_sgemm_convolution",
}
# Some tools take all options as one string, where a separator inside a value would begin another option.
PLAIN_VALUE = re.compile(r"[\w.+-]*", re.ASCII)


def needs_exec(spec: JobSpec, boards: Iterable[Board]) -> list[str]:
    """The parts of a job that need the `exec` scope."""
    reasons = [f"the local:// board {board.name!r}" for board in boards if board.is_local]
    reasons += [f"models.{name}.compile" for name, model in spec.models.items() if model.compile]
    for name, backend in spec.backends.items():
        keys = [key for key in ("delegate", "tool", "command") if getattr(backend, key)]
        for section, given, plain in (
            ("env", backend.env, PLAIN_VARIABLES),
            ("options", backend.options, PLAIN_OPTIONS),
        ):
            keys += [
                f"{section}.{key}"
                for key, value in given.items()
                if not (key in plain and PLAIN_VALUE.fullmatch(value))
            ]
        reasons += [f"backends.{name}.{key}" for key in keys]
    return reasons

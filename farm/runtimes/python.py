"""The `python` harness: agent/main.py, on the board's own Python and runtime."""

import json
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from farm.boards.board import Board
from farm.boards.board_type import Route
from farm.errors import CannotRun
from farm.jobs.run_spec import INPUTS_FILE, RunSpec
from farm.runtimes.failures import process_failure
from farm.runtimes.harness import Launch, Places, RepeatOutput
from farm.runtimes.reading import Reading, RunError
from farm.words import HarnessName, Runtime

PACKAGES = {"onnxruntime": "onnxruntime", "tflite": "tflite-runtime or ai-edge-litert", "ncnn": "ncnn"}
PHASES = ("import", "inputs", "load", "first", "warmup", "steady")
NO_SHARED_SESSION = {
    "tflite": "A TFLite interpreter cannot be called from several threads.",
    "ncnn": "ncnn's Python binding lets only one thread run at a time.",
}


class _Message(BaseModel):
    message: str


class _Failure(BaseModel):
    error: _Message


class PythonHarness:
    name: HarnessName = "python"
    runtimes: Sequence[Runtime] = ("onnxruntime", "tflite", "ncnn")

    def check(self, spec: RunSpec, route: Route, board: Board) -> None:
        backend = spec.backend
        if backend.concurrency == "threads" and backend.runtime in NO_SHARED_SESSION:
            raise CannotRun(f"{NO_SHARED_SESSION[backend.runtime]} Use `concurrency: processes`.")
        if board.inventory.python is None:
            raise CannotRun(
                f"{board.name} has no Python 3.8 or later. Install one with NumPy and the runtime, "
                f"then run `farm board doctor {board.name}`."
            )
        installed = board.inventory.runtimes.get(backend.runtime)
        if installed is None or installed.error:
            raise CannotRun(_import_advice(backend.runtime, board.name, installed.error if installed else None))

    def launch(self, spec: RunSpec, route: Route, board: Board, places: Places) -> Launch:
        settings = {
            **spec.backend.model_dump(include={"runtime", "unit", "threads", "instances", "concurrency"}),
            **spec.measure.model_dump(include={"iterations", "warmup"}),
            **route.model_dump(include={"provider", "delegate", "options"}),
            "model": f"{places.graph}/{spec.model.entry}",
            "inputs_file": places.inputs and f"{places.inputs}/{INPUTS_FILE}",
            "feeds": [feed.model_dump() for feed in spec.feeds],
        }
        return Launch(
            argv=[str(board.inventory.python), f"{places.agent}/main.py", f"{places.run}/spec.json"],
            env=route.env,
            files={"spec.json": json.dumps(settings, indent=1).encode()},
            results=("phase", "result.json"),
        )

    def read(self, spec: RunSpec, output: RepeatOutput) -> Reading:
        reached = output.files.get("phase", b"").decode(errors="replace")
        phase = reached if reached in PHASES else None
        result = output.files.get("result.json", b"")
        error = process_failure(output, spec.measure.timeout, phase)
        try:
            if error is None:
                return _whole(Reading.model_validate_json(result), spec)
            if error.signal is None:
                error.message = _Failure.model_validate_json(result).error.message[:4000]
        except ValueError as problem:
            detail = problem.errors()[0]["msg"] if isinstance(problem, ValidationError) else problem
            error = error or RunError(fault="lab", phase=phase, message=f"The result is unreadable: {detail}.")
        if phase == "import":
            error.fault = "lab"
            error.message = _import_advice(spec.backend.runtime, "NAME", error.message)
        return Reading(error=error)


def _whole(reading: Reading, spec: RunSpec) -> Reading:
    expected = spec.measure.iterations * spec.backend.instances
    if len(reading.samples_ms) != expected:
        raise ValueError(f"it has {len(reading.samples_ms)} of {expected} samples")
    return reading


def _import_advice(runtime: str, board: str, cause: str | None) -> str:
    return (
        f"The board's Python cannot import {runtime} ({cause or 'not found'}). "
        f"Install {PACKAGES[runtime]} there, or enrol the board with the right --python; "
        f"then run `farm board doctor {board}`."
    )

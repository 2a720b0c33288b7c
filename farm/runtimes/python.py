"""The `python` harness: agent/main.py, on the board's own Python and runtime."""

import contextlib
import json

from pydantic import BaseModel, ValidationError

from farm.boards.board import Board
from farm.errors import CannotRun
from farm.jobs.run_spec import RunSpec
from farm.logs import tidl
from farm.logs.text import Log
from farm.providers import short_name
from farm.reading import Reading, RunError
from farm.runtimes.failures import process_failure
from farm.runtimes.harness import Harness, Launch, RepeatOutput, Setup
from farm.runtimes.onnx_profile import PROFILE_FILES, add_profile, count_delegation
from farm.words import Json

PACKAGES = {"onnxruntime": "onnxruntime", "tflite": "tflite-runtime or ai-edge-litert", "ncnn": "ncnn"}
PHASES = ("import", "inputs", "load", "first", "warmup", "steady")
OUTPUTS_FILE = "outputs.npz"
# Without `verify`, enough to hold a run against its control.
CHECKED_SAMPLES = 4
NO_SHARED_SESSION = {
    "tflite": "A TFLite interpreter cannot be called from several threads.",
    "ncnn": "ncnn's Python binding lets only one thread run at a time.",
}
BUILT_IN = {"tflite": ("cpu", "builtin", "xnnpack"), "ncnn": ("cpu", "vulkan")}


class _Message(BaseModel):
    message: str


class _Failure(BaseModel):
    error: _Message


class PythonHarness(Harness):
    name = "python"
    runtimes = ("onnxruntime", "tflite", "ncnn")
    passes = ("profile", "outputs")

    def check_installed(self, spec: RunSpec, board: Board) -> None:
        runtime = spec.backend.runtime
        if board.inventory.python is None:
            raise CannotRun(
                f"{board.name} has no Python 3.8 or later.",
                f"Install one with NumPy and the runtime, then run `farm board doctor {board.name}`.",
            )
        installed = board.inventory.runtimes.get(runtime)
        if installed is None or installed.error:
            raise CannotRun(*_import_advice(runtime, board.name, installed.error if installed else None))

    def launch(self, setup: Setup) -> Launch:
        backend, route = setup.spec.backend, setup.route
        if backend.concurrency == "threads" and backend.runtime in NO_SHARED_SESSION:
            raise CannotRun(NO_SHARED_SESSION[backend.runtime], "Use `concurrency: processes`.")
        if not route.delegate and route.provider not in BUILT_IN.get(backend.runtime, [route.provider]):
            cause = f"From Python, {backend.runtime} has no built-in provider {route.provider!r}."
            raise CannotRun(cause, "Name a `delegate` library, or use `harness: native`.")
        return agent_launch(setup, {}, ("phases", "result.json", OUTPUTS_FILE, PROFILE_FILES))

    def read(self, setup: Setup, output: RepeatOutput) -> Reading:
        spec, provider = setup.spec, setup.route.provider
        if error := agent_failure(setup, output):
            return Reading(error=error)
        reading = Reading.model_validate_json(output.files.get("result.json", b""))
        expected = spec.measure.iterations * spec.backend.instances if setup.purpose == "timing" else 0
        by_the_clock = expected and spec.measure.seconds and reading.samples_ms
        if len(reading.samples_ms) != expected and not by_the_clock:
            raise ValueError(f"it has {len(reading.samples_ms)} of {expected} samples")
        if reading.operators:
            reading.delegation = count_delegation(reading.operators, provider)
        add_profile(reading, output, provider)
        if short_name(provider) == "tidl":
            log = Log.from_text(output.log)
            # TI's own count is of the model's nodes, where a profile has one per fused subgraph.
            if (counted := tidl.read_tidl_delegation(log)).offload and reading.delegation.offload != "none":
                reading.delegation = counted
            # TI's older builds ignore a failed call to the DSP, and the inference seems to succeed.
            if fatal := log.first(tidl.FATAL):
                reading.error = RunError(fault="job", message=fatal.string.strip())
        return reading


def agent_launch(setup: Setup, overrides: Json, results: tuple[str, ...]) -> Launch:
    spec, places = setup.spec, setup.places
    settings = {
        **spec.backend.model_dump(include={"runtime", "threads", "instances", "concurrency"}),
        **spec.measure.model_dump(include={"iterations", "warmup", "rate"}),
        "seconds": spec.measure.seconds,
        **setup.route.model_dump(include={"provider", "delegate", "options"}),
        "purpose": setup.purpose,
        "model": setup.model_file,
        "inputs_file": setup.inputs_file,
        "feeds": [feed.model_dump() for feed in spec.feeds],
        "checked_samples": spec.verify.samples if spec.verify else CHECKED_SAMPLES,
        "mask": spec.verify and spec.verify.mask,
    }
    return Launch(
        argv=[str(setup.board.inventory.python), f"{places.agent}/main.py", f"{places.run}/spec.json"],
        env=setup.route.env,
        files={"spec.json": json.dumps(settings | overrides, indent=1, ensure_ascii=False).encode()},
        results=results,
    )


def agent_failure(setup: Setup, output: RepeatOutput) -> RunError | None:
    reached = phase_reached(output.files.get("phases", b"").decode(errors="replace"))
    error = process_failure(output, setup.spec.measure.deadline, reached)
    if error and error.signal is None:
        with contextlib.suppress(ValidationError):
            error.message = _Failure.model_validate_json(output.files.get("result.json", b"")).error.message[:4000]
    if error and error.phase == "import" and output.status is not None:
        error.fault = "lab"
        error.message = " ".join(_import_advice(setup.spec.backend.runtime, setup.board.name, error.message))
    return error


def phase_reached(phases: str) -> str | None:
    """That of the instance that failed first, or else the last that any entered."""
    entries = [line.partition(" ")[::2] for line in phases.splitlines()]
    culprit = next((pid for pid, name in entries if name == "failed"), None)
    return next((name for pid, name in reversed(entries) if name in PHASES and culprit in (None, pid)), None)


def _import_advice(runtime: str, board: str, cause: str | None) -> tuple[str, str]:
    return (
        f"The board's Python cannot import {runtime} ({cause or 'not found'}).",
        f"Install {PACKAGES[runtime]} there, or enrol the board with the right --python; "
        f"then run `farm board doctor {board}`.",
    )

"""The run that tries a backend's routes: its runtime's tiny model, for a few inferences."""

from pathlib import Path

from farm.jobs.files import DiskFiles
from farm.jobs.run_spec import RunSpec
from farm.jobs.spec import Measure, ModelSpec
from farm.planning.feeds import Feeder
from farm.planning.model_files import store_model
from farm.runtimes.candidates import trial_backend
from farm.runtimes.routing import with_harness

# An NPU's driver compiles the graph first, which takes seconds even for a tiny one.
TRIAL_SECONDS = 60
TRIAL_INFERENCES = 10


def trial_of(spec: RunSpec, tiny_model: Path) -> RunSpec:
    written = ModelSpec(file=tiny_model.name)
    model = store_model("tiny", written, DiskFiles(tiny_model.parent))
    trial = RunSpec(
        model=model,
        feeds=Feeder(written, model, {}).feeds(None),
        backend=trial_backend(spec.backend),
        measure=Measure(iterations=TRIAL_INFERENCES, warmup=0, timeout=min(TRIAL_SECONDS, spec.measure.timeout)),
        tool_arch=spec.tool_arch,
    )
    return with_harness(trial, spec.backend.harness, filled=())

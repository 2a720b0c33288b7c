"""What can be said before anything runs. `farm plan` shows it, and a finished run keeps it."""

import re
from collections.abc import Iterator

from farm.boards.board_type import fill, holds
from farm.documents import Finding
from farm.verdicts.evidence import Subject

# From each ONNX Runtime 1.x on: the newest IR version and operator set that it loads.
ONNX_SUPPORT = {1: (6, 11), 3: (7, 12), 6: (7, 13), 8: (7, 14), 9: (8, 15), 11: (8, 16), 12: (8, 17), 14: (8, 18)} | {
    15: (9, 19),
    17: (9, 20),
    18: (10, 21),
}
NEWEST_KNOWN_MINOR = 20
# Each slows inference down from this value up.
DEBUG_SETTINGS = {
    "options.debug_level": 1,
    "env.TIDL_RT_DEBUG": 1,
    "env.VIV_VX_DEBUG_LEVEL": 1,
    "env.VIV_VX_PROFILE": 1,
    "env.CNN_PERF": 1,
    "env.NN_EXT_SHOW_PERF": 1,
    "env.VSI_NN_LOG_LEVEL": 3,
    "env.AIO_DEBUG_MODE": 1,
    "env.AIO_PROFILER": 1,
    "options.enable_op_profiling": 1,
}


def preflight(subject: Subject) -> Iterator[Finding]:
    traits = subject.traits
    for problem in subject.board_type.problems:
        # A rule about a model says nothing when there is no model to look at.
        if holds(problem.when, traits) and (subject.model or "compiled_for" not in problem.when):
            yield Finding(code=problem.code, message=fill(problem.message, traits), remedy=problem.remedy)
    for rule in (_debug_settings, _absent_provider, _newer_than_the_runtime, _no_weights):
        yield from rule(subject)


def _debug_settings(subject: Subject) -> Iterator[Finding]:
    for name, least in DEBUG_SETTINGS.items():
        value = subject.traits.get(name, "").lower().replace("true", "1")
        if value.isdecimal() and int(value) >= least:
            setting = name.partition(".")[2]
            yield Finding(
                code="debug-enabled",
                message=f"{setting} is {value}, which adds its own work to every inference.",
                remedy=f"Remove {setting} before measuring.",
            )


def _absent_provider(subject: Subject) -> Iterator[Finding]:
    if subject.available and subject.provider not in subject.available:
        yield Finding(
            code="provider-missing",
            message=f"The board's {subject.runtime} {subject.version} has no {subject.provider}, "
            f"only {', '.join(subject.available)}. It runs the model on the CPU instead.",
            remedy="Install the vendor's build of the runtime, or choose a provider that this one has.",
        )


def _newer_than_the_runtime(subject: Subject) -> Iterator[Finding]:
    version, model = re.match(r"1\.([1-9][0-9]?)\b", subject.version or ""), subject.model
    if not (model and model.ir_version and version and int(version[1]) <= NEWEST_KNOWN_MINOR):
        return
    ir_version, opset = ONNX_SUPPORT[max(minor for minor in ONNX_SUPPORT if minor <= int(version[1]))]
    if model.ir_version > ir_version or (model.opset or 0) > opset:
        yield Finding(
            code="model-too-new",
            message=f"The model has IR version {model.ir_version} and opset {model.opset}. "
            f"ONNX Runtime {subject.version} loads up to IR {ir_version} and opset {opset}.",
            remedy=f"Export it with opset {opset} and ir_version {ir_version}.",
        )


def _no_weights(subject: Subject) -> Iterator[Finding]:
    if not subject.has_weights:
        yield Finding(
            code="no-weights",
            message="No .bin file came with the .param file, so every weight is zero.",
            remedy="Put the .bin beside it. The time is usually the same, but the outputs mean nothing.",
        )

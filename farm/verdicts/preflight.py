"""What can be said before anything runs. `farm plan` shows it, and a finished run keeps it."""

from collections.abc import Iterator

from farm.boards.board_type import fill, holds
from farm.results.judgement import Finding
from farm.runtimes.registry import runtimes
from farm.verdicts.subject import Subject
from farm.verdicts.wrong_work import wrong_work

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
    yield from subject.learnt_findings
    traits = subject.traits
    for problem in subject.board_type.problems:
        # A rule about a model says nothing when there is no model to look at.
        if holds(problem.when, traits) and (subject.model or "compiled_for" not in problem.when):
            yield Finding(code=problem.code, message=fill(problem.message, traits), remedy=problem.remedy)
    for rule in (_debug_settings, _absent_provider, _runtimes_own, wrong_work):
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


def _runtimes_own(subject: Subject) -> Iterator[Finding]:
    runtime = runtimes().get(subject.runtime or "")
    if runtime and runtime.check_model and subject.model:
        yield from runtime.check_model(subject.model, subject.version)
    yield from subject.harness_findings

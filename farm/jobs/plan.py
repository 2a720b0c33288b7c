"""Expands a job into batches of runs, and says which of them cannot run and why."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from farm.boards.board import Board
from farm.errors import BadInput, CannotRun, TooLarge
from farm.jobs.feeds import Feeder
from farm.jobs.files import JobFiles
from farm.jobs.run_spec import Backend, RunSpec, StoredModel
from farm.jobs.selection import select_boards
from farm.jobs.spec import BackendSpec, JobSpec
from farm.jobs.stored_model import store_model
from farm.limits import RUNS_PER_JOB, SAMPLES_PER_REPEAT
from farm.models.arrays import read_arrays
from farm.runtimes import choose_harness, find_route


@dataclass(frozen=True)
class PlannedRun:
    spec: RunSpec
    skipped: str | None = None


@dataclass(frozen=True)
class PlannedBatch:
    boards: list[Board]
    runs: list[PlannedRun]
    # The BSP that the job insists on, if it does: a board may be reflashed while the batch waits.
    bsps: list[str] | None


@dataclass
class Plan:
    batches: list[PlannedBatch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Models and backends with no partner of their format.
    unpaired: list[str] = field(default_factory=list)


def plan_job(spec: JobSpec, files: JobFiles, boards: Sequence[Board]) -> Plan:
    groups = select_boards(spec.boards, boards)
    models = [store_model(name, model, files) for name, model in spec.models.items()]
    pairs = [(m, name) for m in models for name, backend in spec.backends.items() if backend.runtime == m.info.runtime]
    plan = Plan(unpaired=list(_unpaired(spec, models)))
    if not pairs:
        raise BadInput(" ".join(plan.unpaired))
    _check_size(spec, len(groups) * sum(_sweep_size(spec.backends[name]) for _, name in pairs))
    runs = [run for model, name in pairs for run in _sweep(spec, model, name, files, plan.notes)]
    plan.notes = list(dict.fromkeys(plan.notes))
    plan.batches = [_batch(spec, runs, group) for group in groups]
    return plan


def _unpaired(spec: JobSpec, models: list[StoredModel]) -> Iterator[str]:
    for model in models:
        if all(backend.runtime != model.info.runtime for backend in spec.backends.values()):
            yield f"No backend reads the model {model.name!r}. Add one with `runtime: {model.info.runtime}`."
    for name, backend in spec.backends.items():
        if all(backend.runtime != model.info.runtime for model in models):
            yield f"The backend {name!r} has no model for {backend.runtime}. Add one, or remove the backend."


def _sweep_size(backend: BackendSpec) -> int:
    return len(backend.threads) * len(backend.instances) * len(backend.concurrency) * len(backend.batch_size or [1])


def _check_size(spec: JobSpec, runs: int) -> None:
    if runs > RUNS_PER_JOB:
        raise TooLarge(f"The job expands into {runs:,} runs; the limit is {RUNS_PER_JOB:,}. Split it or sweep less.")
    instances = max(count for backend in spec.backends.values() for count in backend.instances)
    if instances * (spec.measure.iterations + spec.measure.warmup) > SAMPLES_PER_REPEAT:
        raise TooLarge(f"A repeat may hold {SAMPLES_PER_REPEAT:,} samples over all instances. Use fewer iterations.")


def _sweep(spec: JobSpec, model: StoredModel, name: str, files: JobFiles, notes: list[str]) -> Iterator[PlannedRun]:
    swept, model_spec = spec.backends[name], spec.models[model.name]
    inputs_file = model_spec.inputs.file
    arrays = read_arrays(inputs_file, files.require(inputs_file).path) if inputs_file else {}
    fixed = swept.model_dump(exclude={"harness", "threads", "instances", "concurrency", "batch_size"})
    # One instance is the same thing under either kind of concurrency.
    callers = dict.fromkeys(
        (count, kind if count > 1 else "processes") for count in swept.instances for kind in swept.concurrency
    )
    batch_sizes: Sequence[int | None] = swept.batch_size or (None,)
    for batch_size in batch_sizes:
        try:
            feeder = Feeder(model_spec, model.info, arrays)
            feeds, skipped = feeder.feeds(batch_size), None
        except CannotRun as reason:
            feeds, skipped = [], str(reason)
        except BadInput as error:
            raise type(error)(f"Model {model.name!r}: {error}") from None
        notes += [f"Model {model.name!r}: {note}" for note in feeder.notes(batch_size)]
        for threads, (instances, concurrency) in itertools.product(swept.threads, callers):
            backend = Backend(
                **fixed,
                name=name,
                harness=swept.harness or "python",
                threads=threads,
                instances=instances,
                concurrency=concurrency,
                batch_size=batch_size or feeder.batch_size(feeds),
            )
            yield PlannedRun(RunSpec(model=model, feeds=feeds, backend=backend, measure=spec.measure), skipped)


def _batch(spec: JobSpec, runs: list[PlannedRun], group: list[Board]) -> PlannedBatch:
    """Of a group's boards, keeps those that can do the most, so that the outcome is the same whichever is free."""
    fits = [[_fit(spec, run, board) for run in runs] for board in group]
    best = min(fits, key=lambda fit: sum(run.skipped is not None for run in fit))
    boards = [board for board, fit in zip(group, fits, strict=True) if _outline(fit) == _outline(best)]
    bsps = [boards[0].bsp] if spec.boards.each == "bsp" else spec.boards.bsp
    return PlannedBatch(boards, best, bsps)


def _outline(runs: list[PlannedRun]) -> list[str | None]:
    return [None if run.skipped else run.spec.backend.harness for run in runs]


def _fit(spec: JobSpec, run: PlannedRun, board: Board) -> PlannedRun:
    if run.skipped:
        return run
    if spec.backends[run.spec.backend.name].harness is None:
        backend = run.spec.backend.model_copy(update={"harness": choose_harness(run.spec, board)})
        run = PlannedRun(run.spec.model_copy(update={"backend": backend}))
    try:
        find_route(run.spec, board)
    except CannotRun as reason:
        return replace(run, skipped=str(reason))
    return run

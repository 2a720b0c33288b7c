"""Turns stored repeats into runs' numbers and verdicts."""

from farm.analysis.summary import summarise
from farm.boards.board_type import Route
from farm.jobs.run_spec import RunSpec
from farm.runtimes.reading import RunError
from farm.store import progress
from farm.store.batches import open_runs
from farm.store.queue import Held
from farm.store.runs import readings_of
from farm.store.tables import RunRow
from farm.verdicts.judge import judge, judge_failure


def conclude_runs(held: Held) -> None:
    for run in open_runs(held.session, held.batch):
        spec, readings = RunSpec.model_validate(run.spec), readings_of(held.session, run.id)
        numbers = summarise(readings, spec.backend.batch_size)
        progress.finish_run(run, numbers, judge(spec, Route.model_validate(run.route), readings))


def conclude_failure(held: Held, run: RunRow, error: RunError) -> None:
    progress.fail_run(held, run, error, judge_failure(error))

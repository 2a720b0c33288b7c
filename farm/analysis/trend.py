"""What stands out in a history of runs, board by board. Runs come oldest first."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from farm.analysis.change_points import change_points
from farm.analysis.sides import version_name
from farm.results.answers import ChangePoint, FileChange, Step
from farm.results.changes import relative_change
from farm.results.run import RunResult


def steps_in(runs: Iterable[RunResult], metric: str) -> list[Step]:
    """Each version is looked at alone too, since the jump to another could hide a smaller step within it."""
    steps: dict[int, Step] = {}
    for own in _by_board(run for run in runs if run.may_be_ranked() and run.metric(metric)).values():
        versions = defaultdict(list)
        for run in own:
            versions[run.case].append(run)
        for series in [*versions.values(), own] if len(versions) > 1 else [own]:
            for step in _steps(series, metric):
                steps.setdefault(step.run, step)
    return sorted(steps.values(), key=lambda step: step.run)


def _steps(series: list[RunResult], metric: str) -> Iterator[Step]:
    for at, before, after in change_points([run.numbers.metrics[metric].value for run in series]):
        previous, run = series[at - 1], series[at]
        yield Step(
            board=str(run.board),
            run=run.id or 0,
            before=before,
            after=after,
            bsp_changed=run.bsp != previous.bsp,
            model_changed=run.case != previous.case,
        )


def change_points_among(steps: Iterable[Step]) -> Iterator[ChangePoint]:
    for step in steps:
        if (change := relative_change(step.before, step.after)) is not None:
            yield ChangePoint(**dict(step), change=change)


def file_changes_in(runs: Iterable[RunResult]) -> Iterator[FileChange]:
    for own in _by_board(runs).values():
        for before, after in itertools.pairwise(own):
            if before.case != after.case and version_name(before) != version_name(after):
                yield FileChange(run=after.id or 0, before=version_name(before), after=version_name(after))


def _by_board(runs: Iterable[RunResult]) -> dict[str, list[RunResult]]:
    boards = defaultdict(list)
    for run in runs:
        boards[str(run.board)].append(run)
    return boards

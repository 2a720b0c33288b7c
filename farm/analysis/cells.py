"""Matches a gate's baseline runs with its candidate runs, on everything that the two sides do not name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from farm.analysis.measured import Measured
from farm.common.formatting import settings_summary
from farm.jobs.questions import Gate, Side
from farm.results.documents import Run


@dataclass(frozen=True)
class Cell:
    baseline: Measured | None
    candidate: Measured | None

    @property
    def sides(self) -> list[Measured]:
        return [side for side in (self.baseline, self.candidate) if side]

    @property
    def name(self) -> str:
        run = self.sides[-1].run
        return ", ".join(filter(None, [run.model.name, run.backend.name, settings_summary(run.backend), run.board]))


def coordinates(run: Run) -> dict[str, str | None]:
    return {
        "model": run.model.name,
        "backend": run.backend.name,
        "board": run.board,
        "bsp": run.bsp.label if run.bsp else None,
    }


def find_cells(gate: Gate, runs: Sequence[Measured]) -> list[Cell]:
    # A run that was cut short by a reflash has been started again as another.
    runs = [each for each in runs if each.run.role != "control" and each.run.state != "cancelled"]
    baselines = [each for each in runs if gate.baseline and _selects(gate.baseline, each.run)]
    taken = {each.run.id for each in baselines}
    candidates = [each for each in runs if each.run.id not in taken and _selects(gate.candidate, each.run)]
    free = set(gate.baseline.named) if gate.baseline else set()
    if gate.baseline and gate.baseline.stored:
        # A lone model is its own successor, whatever it is called now.
        free = (
            {"model"} if all(len({e.run.model.name for e in side}) == 1 for side in (baselines, candidates)) else set()
        )
    by_key = defaultdict(list)
    for each in baselines:
        by_key[_key(each.run, free)].append(each)
    cells = [Cell(_partner(each.run, by_key[_key(each.run, free)], free), each) for each in candidates]
    matched = {_key(each.run, free) for each in candidates}
    return cells + [Cell(each, None) for each in baselines if _key(each.run, free) not in matched]


def _selects(side: Side, run: Run) -> bool:
    return run.role == ("baseline" if side.stored else "asked") and side.named.items() <= coordinates(run).items()


def _key(run: Run, free: set[str]) -> tuple[object, ...]:
    # Until it is claimed, a batch may not know its board.
    place = None if free & {"board", "bsp"} else run.batch or run.board
    settings = None if "backend" in free else _settings(run)
    return (*(coordinates(run)[name] for name in ("model", "backend") if name not in free), settings, place)


def _partner(candidate: Run, baselines: list[Measured], free: set[str]) -> Measured | None:
    """Two backends need not share their settings, unless the baseline's sweeps them."""
    if "backend" in free and len({_settings(each.run) for each in baselines}) > 1:
        baselines = [each for each in baselines if _settings(each.run) == _settings(candidate)]
    return min(baselines, key=lambda each: each.run.board != candidate.board, default=None)


def _settings(run: Run) -> tuple[object, ...]:
    return run.backend.threads, run.backend.instances, run.backend.concurrency, run.backend.batch_size

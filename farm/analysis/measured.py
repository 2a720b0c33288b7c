"""A run with the figures of each of its repeats: what gates and comparisons work on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from farm.common.words import RANKED_VERDICTS
from farm.results.documents import Run
from farm.results.metrics import SAMPLES_NEEDED, centre
from farm.results.reading import Reading

Figure = Literal["p50_ms", "p90_ms", "first_ms", "memory_mb"]
Figures = dict[Figure, float | None]


@dataclass(frozen=True)
class Measured:
    run: Run
    # In the order of the batch's rounds.
    repeats: list[Figures] = field(default_factory=list)

    def series(self, figure: Figure) -> list[float]:
        """Empty unless every repeat has the figure."""
        values = [repeat[figure] for repeat in self.repeats]
        return [value for value in values if value] if all(values) else []

    @property
    def batch(self) -> int:
        return batch_of(self.run.batch, self.run.job)

    def counts(self, admitted: Collection[str]) -> bool:
        return may_be_ranked(self.run, admitted)

    def typical(self, figure: Figure) -> float | None:
        if figure == "p50_ms" and not self.repeats:
            return self.run.typical_ms
        return float(np.exp(np.log(values).mean())) if (values := self.series(figure)) else None


class Summarised(NamedTuple):
    """A run that is done, by its stored typical time alone: enough for a comparison across batches."""

    batch: int
    verdict: str | None
    typical_ms: float | None

    def counts(self, admitted: Collection[str]) -> bool:
        return self.verdict in RANKED_VERDICTS or self.verdict in admitted

    def typical(self, figure: Figure) -> float | None:
        return self.typical_ms if figure == "p50_ms" else None


# The runs of a run's case and BSP in other batches: on its board only, or on any of its type.
History = Callable[[Run, bool], Sequence[Measured | Summarised]]


def batch_of(batch_id: int | None, job_id: int | None) -> int:
    """An import has no batch, so its job stands in."""
    return batch_id or -(job_id or 0)


def figures_of(reading: Reading) -> Figures:
    enough = len(reading.samples_ms) >= SAMPLES_NEEDED[90]
    p90 = float(np.percentile(reading.samples_ms, 90)) if enough else reading.summary and reading.summary.p90
    return {
        "p50_ms": centre(reading),
        "p90_ms": p90 or None,
        "first_ms": reading.first_ms,
        "memory_mb": reading.peak_memory_mb,
    }


def may_be_ranked(run: Run, admitted: Collection[str] = ()) -> bool:
    return run.state == "done" and run.verdict in (*RANKED_VERDICTS, *admitted) and run.typical_ms is not None


def share_a_batch(one: Run, other: Run) -> bool:
    return one.batch is not None and one.batch == other.batch and one.bsp == other.bsp


def paired_ratios(baseline: Measured, candidate: Measured, figure: Figure) -> list[float]:
    return [after / before for before, after in zip(baseline.series(figure), candidate.series(figure), strict=False)]


def batch_values(
    run: Measured, others: Sequence[Measured | Summarised], figure: Figure, admitted: Collection[str] = ()
) -> list[float]:
    runs: list[Measured | Summarised] = [*others, run]
    by_batch = {each.batch: each for each in runs if each.counts(admitted)}
    return [value for each in by_batch.values() if (value := each.typical(figure))]

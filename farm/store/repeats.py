"""Reads the timed repeats of many runs, a few at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.results.reading import Reading
from farm.store.tables import RecordRow, RepeatRow

RUNS_PER_QUERY = 500
REPEATS_IN_MEMORY = 50


def timed_repeats(session: Session, run_ids: Sequence[int], column: Any) -> Iterator[tuple[int, Any]]:
    """One column of each timed repeat, in order, with its run's id."""
    query = select(RepeatRow.run_id, column).select_from(RepeatRow).filter_by(purpose="timing").outerjoin(RecordRow)
    query = query.order_by(RepeatRow.run_id, RepeatRow.number)
    for start in range(0, len(run_ids), RUNS_PER_QUERY):
        some = query.where(RepeatRow.run_id.in_(run_ids[start : start + RUNS_PER_QUERY]))
        for rows in session.execute(some).partitions(REPEATS_IN_MEMORY):
            yield from rows


def timed_readings(session: Session, run_ids: Sequence[int]) -> Iterator[tuple[int, list[Reading]]]:
    """A run at a time, since samples can be many. Runs with no timed repeat are left out."""
    for run_id, rows in itertools.groupby(timed_repeats(session, run_ids, RepeatRow.reading), lambda row: row[0]):
        readings = (Reading.model_validate(reading) for _, reading in rows)
        yield run_id, [reading for reading in readings if (reading.measured or reading.metrics) and not reading.error]

import itertools
from collections import defaultdict
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.analysis.cells import coordinates
from farm.analysis.change_points import change_points
from farm.analysis.comparison import Detailed, compare_pair, pair_up, suite_changes
from farm.analysis.measured import may_be_ranked
from farm.analysis.outputs import load_outputs
from farm.answer_documents import CaseHistory, ChangePoint, Comparison
from farm.documents import Run
from farm.errors import BadInput, NotFound, TooLarge, suggest
from farm.limits import COMPARED_PAIRS, COMPARED_RUNS, MAX_ID
from farm.runtimes.reading import Reading
from farm.schema import AnyCase, Name, OneOrMore
from farm.store.measured import RunFilter, history_in, measured
from farm.store.runs import run_document
from farm.store.tables import RepeatRow, RunRow

Dimension = Literal["bsp", "board", "backend", "model"]
DIMENSIONS: tuple[Dimension, ...] = ("bsp", "board", "backend", "model")
FINISHED = RunRow.state.in_(("done", "failed", "skipped"))


class CompareRequest(RunFilter):
    """Two runs by id; or else a filter, and what to compare across."""

    runs: Annotated[list[Annotated[int, Field(ge=1, le=MAX_ID)]], Field(min_length=2, max_length=2)] | None = None
    across: AnyCase[Dimension] | None = None
    reference: Name | None = None
    admit: OneOrMore[AnyCase[Literal["unverified"]]] | None = None


def compare(session: Session, asked: CompareRequest) -> Comparison:
    if asked.runs:
        before, after = (run_document(_row(session, run_id)) for run_id in asked.runs)
        across = next((name for name in DIMENSIONS if coordinates(before)[name] != coordinates(after)[name]), "bsp")
        reference, matched = str(coordinates(before)[across]), [(before, after)]
    else:
        rows = session.scalars(asked.query().where(FINISHED).limit(COMPARED_RUNS))
        runs = [run for run in map(run_document, rows) if run.bsp and run.role != "baseline"]
        across, reference = _sides(asked, runs)
        matched = [pair for pair in pair_up(runs, across, reference) if any(run.state != "skipped" for run in pair)]
    if not matched:
        raise BadInput(
            f"No run on the {across} {reference!r} is comparable with one on another. Run the same job on both."
        )
    if len(matched) > COMPARED_PAIRS:
        raise TooLarge(
            f"That is {len(matched)} pairs; the limit is {COMPARED_PAIRS}. Narrow it with --model or --board."
        )
    history = history_in(session)
    pairs = [compare_pair(_detailed(session, a), _detailed(session, b), history, asked.admit or ()) for a, b in matched]
    if asked.runs and pairs[0].outcome == "refused":
        raise BadInput(f"Runs {asked.runs[0]} and {asked.runs[1]} are not comparable. {pairs[0].reason}")
    return Comparison(across=across, reference=reference, pairs=pairs, suite=suite_changes(pairs, across))


def case_history(session: Session, run_id: int) -> CaseHistory:
    case = _row(session, run_id).case
    rows = session.scalars(RunFilter(case=[case]).query().where(FINISHED).limit(COMPARED_RUNS)).all()
    runs = [run_document(row) for row in reversed(rows) if row.state != "skipped"]
    by_board = defaultdict(list)
    for run in filter(may_be_ranked, runs):
        by_board[str(run.board)].append(run)
    points = [
        ChangePoint(board=board, run=own[at].id or 0, change=change, bsp_changed=own[at].bsp != own[at - 1].bsp)
        for board, own in by_board.items()
        for at, change in change_points([run.typical_ms or 1 for run in own])
    ]
    return CaseHistory(case=case, runs=runs, change_points=points)


def _sides(asked: CompareRequest, runs: list[Run]) -> tuple[Dimension, str]:
    """By default across what was given twice, or else the first thing that varies; and against its oldest value."""
    seen = {name: list(dict.fromkeys(str(coordinates(run)[name]) for run in reversed(runs))) for name in DIMENSIONS}
    given_twice = (name for name in DIMENSIONS if len(getattr(asked, name) or ()) > 1)
    across = asked.across or next(itertools.chain(given_twice, (n for n in DIMENSIONS if len(seen[n]) > 1)), None)
    if across is None or not runs:
        raise BadInput(f"{len(runs)} runs match, with nothing to compare across. Widen the filter, or measure more.")
    reference = asked.reference or (getattr(asked, across) or seen[across])[0]
    if reference not in seen[across]:
        raise BadInput(f"No matching run has the {across} {reference!r}. {suggest(reference, seen[across])}")
    return across, reference


def _row(session: Session, run_id: int) -> RunRow:
    if row := session.get(RunRow, run_id):
        return row
    raise NotFound(f"There is no run {run_id}. A job's runs are listed by `farm job show ID`.")


def _detailed(session: Session, run: Run) -> Detailed:
    row = _row(session, run.id or 0)
    first_of_each = session.scalars(select(RepeatRow).filter_by(run_id=row.id, number=1)).all()
    readings = {repeat: Reading.model_validate(repeat.reading) for repeat in first_of_each}
    outputs = (
        load_outputs(r.outputs, readings[r].output_names) for r in readings if r.purpose == "outputs" and r.outputs
    )
    operators = next((reading.operators for reading in readings.values() if reading.operators), [])
    return Detailed(measured(session, row), row.bsp.facts if row.bsp else {}, operators, next(outputs, None))

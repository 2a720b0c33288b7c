from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy import case, select
from sqlalchemy.orm import Session

from farm.analysis.cells import coordinates
from farm.analysis.change_points import change_points
from farm.analysis.comparison import Detailed, compare_pair, pair_up, suite_changes
from farm.analysis.measured import Measured, may_be_ranked, share_a_batch
from farm.analysis.outputs import Outputs, load_outputs
from farm.common.limits import COMPARED_PAIRS, COMPARED_RUNS, MAX_ID, PAGE_SIZE
from farm.common.schema import AnyCase, Name, OneOrMore
from farm.errors import BadInput, NotFound, TooLarge, suggest
from farm.results.answer_documents import CaseHistory, ChangePoint, Comparison
from farm.results.documents import Run
from farm.results.reading import Operator, Reading
from farm.store.measured import RunFilter, measured, summarised_history
from farm.store.overviews import finished_runs, recent_bsps
from farm.store.runs import run_document
from farm.store.tables import BspRow, RepeatRow, RunRow

Dimension = Literal["bsp", "board", "backend", "model"]
DIMENSIONS: tuple[Dimension, ...] = ("bsp", "board", "backend", "model")
FINISHED = RunRow.state.in_(("done", "failed", "skipped"))
# Outputs can be large.
PAIRS_IN_MEMORY = 8


class CompareRequest(RunFilter):
    """Two runs by id; or else a filter, and what to compare across."""

    runs: Annotated[list[Annotated[int, Field(ge=1, le=MAX_ID)]], Field(min_length=2, max_length=2)] | None = None
    across: AnyCase[Dimension] | None = None
    reference: Name | None = None
    admit: OneOrMore[AnyCase[Literal["unverified"]]] | None = None


class Cursor(BaseModel):
    before: int | None = Field(None, ge=1, le=MAX_ID)


class HistoryQuery(Cursor):
    limit: int = Field(PAGE_SIZE, ge=1, le=COMPARED_RUNS)


def compare(session: Session, asked: CompareRequest) -> Comparison:
    if asked.runs:
        before, after = (run_document(_row(session, run_id)) for run_id in asked.runs)
        across = next((name for name in DIMENSIONS if coordinates(before)[name] != coordinates(after)[name]), "bsp")
        found = _compare(session, asked, across, str(coordinates(before)[across]), [(before, after)], in_full=True)
        if found.pairs[0].outcome == "refused":
            raise BadInput(f"Runs {asked.runs[0]} and {asked.runs[1]} are not comparable. {found.pairs[0].reason}")
        return found
    if asked.job:
        rows = session.scalars(asked.query().where(FINISHED).limit(COMPARED_RUNS)).all()
        runs = [run for run in map(run_document, reversed(rows)) if run.bsp and run.role != "baseline"]
        return compare_among(session, asked, runs)
    window = recent_bsps(session, asked, also=asked.reference)
    runs = finished_runs(session, window, to_pair_places=_asked_across(asked) not in ("backend", "model"))
    return compare_among(session, asked, runs, window.older_bsps)


def compare_among(
    session: Session, asked: CompareRequest, runs: Sequence[Run], older_bsps: Sequence[str] = (), in_full: bool = True
) -> Comparison:
    """`runs` are oldest first. Unless `in_full`, profiles and outputs are not read."""
    across, reference = _sides(asked, runs)
    pairs = pair_up(sorted(runs, key=lambda run: -(run.id or 0)), across, reference)
    matched = [pair for pair in pairs if any(run.state != "skipped" for run in pair)]
    if not matched:
        raise BadInput(
            f"No run on the {across} {reference!r} is comparable with one on another. Run the same job on both."
        )
    if len(matched) > COMPARED_PAIRS:
        raise TooLarge(
            f"That is {len(matched)} pairs; the limit is {COMPARED_PAIRS}. Narrow it with --model or --board."
        )
    found = _compare(session, asked, across, reference, matched, in_full)
    found.older_bsps = list(older_bsps)
    return found


def _compare(
    session: Session,
    asked: CompareRequest,
    across: str,
    reference: str,
    matched: Sequence[tuple[Run, Run]],
    in_full: bool,
) -> Comparison:
    # Rounds matter only within a batch, and history only across batches.
    paired = {run.id: run for pair in matched if share_a_batch(*pair) for run in pair}
    with_rounds = {each.run.id: each for each in measured(session, list(paired.values()))}
    history = summarised_history(session, {run.id or 0 for pair in matched if not share_a_batch(*pair) for run in pair})
    pairs = []
    for start in range(0, len(matched), PAIRS_IN_MEMORY):
        some = matched[start : start + PAIRS_IN_MEMORY]
        sides = {run.id: with_rounds.get(run.id) or Measured(run) for pair in some for run in pair}
        details = _detailed(session, sides) if in_full else {key: Detailed(side) for key, side in sides.items()}
        pairs += [compare_pair(details[a.id], details[b.id], history, asked.admit or ()) for a, b in some]
    return Comparison(across=across, reference=reference, pairs=pairs, suite=suite_changes(pairs, across))


def case_history(session: Session, run_id: int, asked: HistoryQuery | None = None) -> CaseHistory:
    case, asked = _row(session, run_id).case, asked or HistoryQuery()
    query = select(RunRow).where(RunRow.case == case, RunRow.state.in_(("done", "failed")))
    query = query.where(RunRow.id < asked.before) if asked.before else query
    rows = session.scalars(query.order_by(RunRow.id.desc()).limit(asked.limit + 1)).all()
    runs = [run_document(row) for row in reversed(rows[: asked.limit])]
    by_board = defaultdict(list)
    for run in filter(may_be_ranked, runs):
        by_board[str(run.board)].append(run)
    points = [
        ChangePoint(board=board, run=own[at].id or 0, change=change, bsp_changed=own[at].bsp != own[at - 1].bsp)
        for board, own in by_board.items()
        for at, change in change_points([run.typical_ms or 1 for run in own])
    ]
    return CaseHistory(case=case, runs=runs, change_points=points, next=runs[0].id if rows[asked.limit :] else None)


def _asked_across(asked: CompareRequest) -> Dimension | None:
    return asked.across or next((name for name in DIMENSIONS if len(getattr(asked, name) or ()) > 1), None)


def _sides(asked: CompareRequest, runs: Sequence[Run]) -> tuple[Dimension, str]:
    """By default across what was given twice, or else the first thing that varies; and against its oldest value."""
    seen = {name: list(dict.fromkeys(str(coordinates(run)[name]) for run in runs)) for name in DIMENSIONS}
    across = _asked_across(asked) or next((name for name in DIMENSIONS if len(seen[name]) > 1), None)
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


def _detailed(session: Session, sides: Mapping[int | None, Measured]) -> dict[int | None, Detailed]:
    facts = dict(session.execute(select(RunRow.id, BspRow.facts).join(RunRow.bsp).where(RunRow.id.in_(sides))).all())
    operators: dict[int | None, list[Operator]] = {}
    outputs: dict[int | None, Outputs | None] = {}
    archive = case((RepeatRow.purpose == "outputs", RepeatRow.outputs))
    first_of_each = select(RepeatRow.run_id, RepeatRow.reading, archive).filter_by(number=1)
    for run_id, stored, saved in session.execute(
        first_of_each.where(RepeatRow.run_id.in_(sides)).order_by(RepeatRow.run_id, RepeatRow.purpose)
    ):
        if stored.get("operators") and run_id not in operators:
            operators[run_id] = Reading.model_validate(stored).operators
        if saved:
            outputs[run_id] = load_outputs(saved, Reading.model_validate(stored).output_names)
    return {
        key: Detailed(side, facts.get(key or 0, {}), operators.get(key, []), outputs.get(key))
        for key, side in sides.items()
    }

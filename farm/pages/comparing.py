"""Across boards and BSPs, between two runs, and over time."""

import functools

from flask import request
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session

from farm.analysis.side_by_side import newest_in_each_place, side_by_side
from farm.api.access import controller
from farm.common.limits import COMPARED_RUNS, MAX_ID
from farm.common.schema import validate
from farm.errors import BadInput
from farm.pages import charts
from farm.pages.responses import answer_table, blueprint, chosen, given, page_of, paged, respond, runs_table
from farm.queries import comparing
from farm.results.documents import Run
from farm.store import overviews
from farm.store.baselines import list_baselines
from farm.store.jobs import labels_of
from farm.store.measured import RunFilter, timed_readings

routes = blueprint("comparing")
CASES_PER_PAGE = 8
RUNS_COMPARED_AT_ONCE = 150
FILTERS = ("model", "backend", "board", "bsp")


@routes.get("/compare")
def compare() -> ResponseReturnValue:
    if "a" in request.args:
        return _pair()
    filters, metric = chosen(*FILTERS), charts.METRICS.get(request.args.get("metric", ""), charts.METRICS["typical"])
    across, _, reference = request.args.get("reference", "").partition(":")
    before, wanted = validate(comparing.Cursor, given()).before, request.args.get("format")
    with controller().database.read() as session:
        options = overviews.choices(session)
        if not any(filters.values()):
            filters["model"] = options["model"][:1] or None
        asked = validate(comparing.CompareRequest, filters | {"across": across or None, "reference": reference or None})
        window = overviews.recent_bsps(session, asked, also=asked.reference)
        window = overviews.recent_cases(session, window, RUNS_COMPARED_AT_ONCE, before)
        finished = overviews.finished_runs(session, window)
        runs = newest_in_each_place(finished)
        page = page_of(side_by_side(runs), CASES_PER_PAGE)
        samples = {} if wanted else _samples(session, [run for group in page.items for run in group.ranked])
        comparison, refusal = None, None
        try:
            if wanted != "csv":
                comparison = comparing.compare_among(session, asked, finished, window.older_bsps, in_full=bool(wanted))
        except BadInput as error:
            # A lone board has nothing to be compared with, and its numbers are still worth showing.
            refusal = str(error)
    return respond(
        "compare.html",
        {"runs": runs, "comparison": comparison, "older_bsps": window.older_bsps, "next": window.next},
        lambda: runs_table(runs),
        options=options,
        filters=filters,
        window=window,
        case_count=len({run.case for run in runs}),
        page=page,
        metric=metric,
        samples=samples,
        comparison=comparison,
        refusal=refusal if across else None,
    )


def _pair() -> ResponseReturnValue:
    asked = validate(comparing.CompareRequest, {"runs": [request.args["a"], request.args.get("b", "")]})
    with controller().database.read() as session:
        comparison = comparing.compare(session, asked)
    return respond("pair.html", comparison, lambda: answer_table(comparison), pair=comparison.pairs[0])


def _samples(session: Session, runs: list[Run]) -> dict[int, list[float]]:
    ids = [run.id or 0 for run in runs]
    return {run_id: [] for run_id in ids} | {
        run_id: [ms for reading in readings for ms in reading.samples_ms]
        for run_id, readings in timed_readings(session, ids)
    }


@routes.get("/trends")
def trends() -> ResponseReturnValue:
    with controller().database.read() as session:
        if "run" not in request.args:
            only = validate(RunFilter, chosen(*FILTERS))
            page = paged(functools.partial(overviews.latest_of_each_case, session, only))
            options = overviews.choices(session)
            return respond(
                "cases.html", {"runs": page.items}, lambda: runs_table(page.items), page=page, options=options
            )
        run_id = min(max(request.args.get("run", 0, int), 0), MAX_ID)
        history = comparing.case_history(session, run_id, validate(comparing.HistoryQuery, given()))
        commits = {
            job: labels.get("commit") for job, labels in labels_of(session, {run.job for run in history.runs}).items()
        }
        baselines = {run: baseline.name for baseline in list_baselines(session) for run in baseline.runs}
    return respond(
        "trend.html",
        history,
        lambda: runs_table(history.runs),
        history=history,
        page=page_of(history.runs[::-1]),
        commits=commits,
        most_runs=COMPARED_RUNS,
        baselines=baselines,
        by_commit=request.args.get("by") == "commit",
    )

"""Views of the whole lab: what needs attention, the matrix, and the models."""

import functools

from flask.typing import ResponseReturnValue

from farm.answers.attention import needs_attention
from farm.api.access import controller
from farm.documents import Run
from farm.pages.responses import blueprint, chosen, page_of, paged, respond, rows_table, runs_table
from farm.schema import validate
from farm.store import jobs, overviews
from farm.store.boards import list_boards
from farm.store.measured import RunFilter

routes = blueprint("overview")
JOBS_SHOWN = 10


@routes.get("/")
def home() -> ResponseReturnValue:
    with controller().database.read() as session:
        attention, boards = needs_attention(session), list_boards(session)
        open_jobs = (
            job for state in ("running", "queued") for job in jobs.list_jobs(session, JOBS_SHOWN, state=state).jobs
        )
        queue = [jobs.job_document(session, job.id or 0) for job in open_jobs]
        recent = jobs.list_jobs(session, JOBS_SHOWN).jobs
    data = {"attention": attention, "queue": queue}
    return respond("home.html", data, lambda: rows_table(attention), **data, boards=boards, recent=recent)


@routes.get("/matrix")
def matrix() -> ResponseReturnValue:
    only = validate(RunFilter, chosen("model", "backend", "board", "bsp"))
    cells: dict[tuple[tuple[str, str], tuple[str, str]], Run] = {}
    with controller().database.read() as session:
        options = overviews.choices(session)
        for board_type, run in overviews.matrix_runs(session, only):
            row, column = (
                (run.model.name or "unknown", run.backend.name or ""),
                (board_type, run.bsp.label if run.bsp else ""),
            )
            cells.setdefault((row, column), run)
    rows, columns = page_of(sorted({row for row, _ in cells})), sorted({column for _, column in cells})
    runs = [run for (row, _), run in cells.items() if row in rows.items]
    return respond(
        "matrix.html",
        {"runs": runs},
        lambda: runs_table(runs),
        cells=cells,
        rows=rows,
        columns=columns,
        options=options,
    )


@routes.get("/models")
def models() -> ResponseReturnValue:
    with controller().database.read() as session:
        page = paged(functools.partial(overviews.latest_of_each_model, session))
    listed = [
        {**dict(run.model), "inputs": run.inputs, "last_run": run.id, "last_at": run.finished_at} for run in page.items
    ]
    return respond("models.html", {"models": listed}, lambda: rows_table(listed), page=page)

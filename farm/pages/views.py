from apiflask import APIBlueprint
from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from farm.analysis.side_by_side import side_by_side
from farm.api.access import controller
from farm.api.jobs import JobQuery
from farm.pages import charts
from farm.pages.login import require_login
from farm.store import boards, jobs, runs
from farm.store.events import job_events
from farm.store.imports import known_board

routes = APIBlueprint("pages", __name__, enable_openapi=False)
routes.before_request(require_login)
MOST_OPERATORS = 500


@routes.get("/")
def home() -> ResponseReturnValue:
    return redirect(url_for(".list_jobs"))


@routes.get("/boards")
def list_boards() -> str:
    with controller().database.read() as session:
        documents = [boards.board_document(session, row) for row in boards.list_boards(session)]
    return render_template("boards.html", boards=documents)


@routes.get("/boards/<name>")
def show_board(name: str) -> str:
    with controller().database.read() as session:
        # Old runs still link to a board that was removed, or that is known only from logs.
        row = known_board(session, name) or boards.get_board(session, name)
        return render_template("board.html", board=boards.board_document(session, row))


@routes.get("/jobs")
@routes.input(JobQuery, location="query", arg_name="query")
def list_jobs(query: JobQuery) -> str:
    with controller().database.read() as session:
        page = jobs.list_jobs(session, query.limit, query.before, query.state)
    return render_template("jobs.html", page=page, query=query)


@routes.get("/jobs/<int:job_id>")
def show_job(job_id: int) -> str:
    with controller().database.read() as session:
        return render_template("job.html", job=jobs.job_document(session, job_id), events=job_events(session, job_id))


@routes.get("/runs/<int:run_id>")
def show_run(run_id: int) -> str:
    with controller().database.read() as session:
        run = runs.run_detail(session, run_id)
    slowest = sorted(run.operators, key=lambda operator: -(operator.ms or 0))[:MOST_OPERATORS]
    return render_template("run.html", run=run, operators=slowest, samples=charts.samples_in_order(run.repeat_details))


@routes.get("/compare")
def compare() -> str:
    with controller().database.read() as session:
        models = runs.measured_models(session)
        model = request.args.get("model") or next(iter(models), None)
        groups = side_by_side(runs.latest_runs(session, model)) if model else []
    return render_template("compare.html", models=models, model=model, groups=groups, bars=charts.latency_bars)

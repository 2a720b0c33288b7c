from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.analysis.measured import may_be_ranked
from farm.analysis.tuning import Setting, Trial, best_and_ties, runtime_default
from farm.errors import BadInput
from farm.jobs.questions import Tune
from farm.results.answer_documents import Tuning, TuningResult
from farm.results.documents import Run
from farm.results.metrics import TimedRepeat
from farm.results.reading import Reading
from farm.results.summary import summarise
from farm.store.jobs import get_job, job_document
from farm.store.measured import timed_readings, timed_repeats
from farm.store.runs import run_document
from farm.store.tables import JobRow, RecordRow, RunRow

# Where the board does not say how long a repeat took, so that a search still ends.
ASSUMED_SECONDS = 1


@dataclass
class Search:
    """The sweep of one model and one backend on one board."""

    runs: dict[Setting, Run] = field(default_factory=dict)
    trials: dict[Setting, Trial] = field(default_factory=dict)


def own_tune(job: JobRow) -> Tune | None:
    return Tune.model_validate(job.spec["tune"]) if "tune" in job.spec else None


def searches_of(session: Session, job_id: int, batch_id: int | None = None) -> list[Search]:
    query = select(RunRow).filter_by(job_id=job_id, **({"batch_id": batch_id} if batch_id else {})).order_by(RunRow.id)
    searches: defaultdict[object, Search] = defaultdict(Search)
    # A setting that the board cannot run never gets a route.
    rows = [row for row in session.scalars(query) if row.route and row.role == "asked" and row.state != "cancelled"]
    runs = {row.id: run_document(row) for row in rows}
    trials = _trials(session, {run_id: run for run_id, run in runs.items() if run.repeats or run.error})
    for row in rows:
        search, backend = searches[row.batch_id, row.model_name, row.backend_name], runs[row.id].backend
        setting = Setting(backend.threads or 0, backend.instances, backend.concurrency, backend.batch_size or 1)
        search.runs[setting], search.trials[setting] = runs[row.id], trials.get(row.id) or Trial()
    return list(searches.values())


def tuning_of(session: Session, job_id: int) -> TuningResult:
    """Any job with a sweep has a best setting, whether it was searched or run whole."""
    searches = best_settings(session, job_id)
    if not searches and get_job(session, job_id).state in ("queued", "running"):
        raise BadInput(f"Job {job_id} has not measured anything yet. Wait for it with `farm job wait {job_id}`.")
    return TuningResult(job=job_document(session, job_id), searches=searches)


def best_settings(session: Session, job_id: int) -> list[Tuning]:
    limits = own_tune(get_job(session, job_id)) or Tune()
    return [_result(search, limits) for search in searches_of(session, job_id)]


def _trials(session: Session, runs: dict[int, Run]) -> dict[int, Trial]:
    seconds: defaultdict[int, float] = defaultdict(float)
    for run_id, taken in timed_repeats(session, list(runs), RecordRow.seconds):
        seconds[run_id] += taken or ASSUMED_SECONDS
    trials = {key: _trial(runs[key], readings, seconds[key]) for key, readings in timed_readings(session, list(runs))}
    return {run_id: trials.get(run_id) or _trial(run, [], 0) for run_id, run in runs.items()}


def _trial(run: Run, readings: list[Reading], seconds: float) -> Trial:
    batch_size = run.backend.batch_size or 1
    # A run that is done has the summary of these same readings.
    numbers = run if run.state == "done" else summarise([TimedRepeat(r, batch_size=batch_size) for r in readings])
    return Trial(
        throughputs=[reading.inferences_per_s * batch_size for reading in readings if reading.inferences_per_s],
        # With too few samples for a p99, the slowest stands in, which errs on the safe side.
        p99_ms=numbers.latency_ms.p99 or numbers.latency_ms.max,
        memory_mb=numbers.value_of("memory"),
        seconds=seconds,
        failed=bool(run.error)
        or numbers.value_of("throughput") is None
        or (run.state == "done" and not may_be_ranked(run)),
    )


def _result(search: Search, limits: Tune) -> Tuning:
    trials, example = search.trials, next(iter(search.runs.values()))
    finalists, default = best_and_ties(trials, limits), runtime_default(list(trials))
    measured = default and trials[default].throughputs and not trials[default].failed
    return Tuning(
        board=example.board,
        model=example.model.name,
        backend=example.backend.name,
        best=search.runs[finalists[0]] if finalists else None,
        ties=[search.runs[setting] for setting in finalists[1:]],
        default=search.runs[default] if default else None,
        gain=trials[finalists[0]].throughput / trials[default].throughput
        if finalists and default and measured
        else None,
        tried=sorted((search.runs[s] for s in trials if trials[s].tried), key=lambda run: -(run.throughput_per_s or 0)),
        settings=len(trials),
    )

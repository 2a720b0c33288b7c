import math
import statistics
from collections.abc import Sequence

from sqlalchemy.orm import Session

from farm.analysis.cells import Cell, find_cells
from farm.analysis.gate import Judge, overall
from farm.analysis.measured import may_be_ranked, paired_ratios, share_a_batch
from farm.common.words import OPEN_STATES
from farm.errors import BadInput, Conflict
from farm.jobs.questions import Gate
from farm.jobs.spec import Measure
from farm.results.answer_documents import Detectable, GateCell, GateResult, Noise
from farm.results.intervals import detectable_change, looks
from farm.store.jobs import get_job, job_document
from farm.store.measured import RunFilter, history_in, measured, measured_runs
from farm.store.runs import run_document
from farm.store.tables import JobRow, RunRow

LEAST_PAIRS_FOR_NOISE = 5


def own_gate(job: JobRow) -> Gate | None:
    return Gate.model_validate(job.spec["gate"]) if "gate" in job.spec else None


def job_judge(session: Session, job: JobRow, gate: Gate, cells: Sequence[Cell]) -> Judge:
    """Rounds that a gate added depend on what it saw, so any gate on that job keeps to the same looks."""
    own = own_gate(job)
    schedule = looks(Measure.model_validate(job.spec.get("measure", {})).repeats, own.max_repeats) if own else None
    return Judge(gate, cells, schedule, history_in(session, job.id))


def judge_job(session: Session, job_id: int, gate: Gate | None = None) -> GateResult:
    job = _finished(session, job_id)
    gate = gate or own_gate(job)
    if gate is None:
        raise BadInput(f"Job {job_id} has no `gate`. Add one to its file, or give --baseline and --candidate.")
    judged = judge_cells(session, job, gate)
    outcome = overall(cell.outcome for cell in judged)
    if outcome == "pass" and job.cancelled_at:
        # What was cancelled is missing, and has no cell to say so.
        outcome = "inconclusive"
    return GateResult(outcome=outcome, job=job_document(session, job_id), cells=judged)


def judge_cells(session: Session, job: JobRow, gate: Gate) -> list[GateCell]:
    cells = [
        _with_earlier_baseline(session, job, gate, cell) for cell in find_cells(gate, measured_runs(session, job.id))
    ]
    judge = job_judge(session, job, gate, cells)
    return [judge.cell(cell, verify="verify" in job.spec) for cell in cells]


def board_noise(session: Session, job_id: int) -> Noise:
    """From a job that ran one case twice, interleaved."""
    _finished(session, job_id)
    runs = [each for each in measured_runs(session, job_id) if each.run.role == "asked"]
    twins = len(runs) == 2 and runs[0].run.case == runs[1].run.case and share_a_batch(runs[0].run, runs[1].run)
    ratios = paired_ratios(runs[0], runs[1], "p50_ms") if twins and all(may_be_ranked(r.run) for r in runs) else []
    if len(ratios) < LEAST_PAIRS_FOR_NOISE:
        raise BadInput(f"Job {job_id} is not five or more believable rounds of one case twice. See `farm job show`.")
    schedule = looks(Measure().repeats, Gate.model_fields["max_repeats"].default)
    return Noise(
        job=job_id,
        pairs=len(ratios),
        spread=math.expm1(statistics.stdev(map(math.log, ratios))),
        detectable=[Detectable(repeats=n, change=detectable_change(ratios, n, len(schedule))) for n in schedule],
    )


def _finished(session: Session, job_id: int) -> JobRow:
    job = get_job(session, job_id)
    if job.state in OPEN_STATES:
        raise Conflict(f"Job {job_id} has not ended. Wait for it with `farm job wait {job_id}`.")
    return job


def _with_earlier_baseline(session: Session, job: JobRow, gate: Gate, cell: Cell) -> Cell:
    """A BSP that no board has any more is known only from earlier jobs."""
    if cell.baseline or not (cell.candidate and gate.baseline and gate.baseline.named.keys() == {"bsp"}):
        return cell
    run = cell.candidate.run
    query = RunFilter(case=[str(run.case)], bsp=[str(gate.baseline.bsp)]).query()
    rows = session.scalars(query.where(RunRow.state == "done", RunRow.job_id < job.id).limit(100)).all()
    row = min(rows, key=lambda row: row.board is None or row.board.name != run.board, default=None)
    return Cell(measured(session, [run_document(row)])[0] if row else None, cell.candidate)

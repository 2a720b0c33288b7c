"""Stores the outcomes of gates, so that a list of jobs need not judge each again."""

from sqlalchemy import update

from farm.queries.gating import own_outcome, unnoted_gates
from farm.store.database import Database
from farm.store.tables import JobRow

JOBS_AT_ONCE = 20


def note_gate_outcomes(database: Database) -> None:
    with database.read() as session:
        outcomes = {job.id: own_outcome(session, job) for job in unnoted_gates(session, JOBS_AT_ONCE)}
    for job_id, outcome in outcomes.items():
        with database.write() as session:
            session.execute(update(JobRow).filter_by(id=job_id, gate="pending").values(gate=outcome))

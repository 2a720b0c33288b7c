"""Gathers what is stored of a run, for the rules to judge."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from farm.analysis.outputs import Outputs, load_outputs
from farm.boards.board import Board
from farm.boards.board_type import Route
from farm.boards.conditions import Conditions
from farm.jobs.run_spec import RunSpec
from farm.results.reading import Reading, RunError
from farm.runtimes.logs.text import Log
from farm.store.tables import RepeatRow, RunRow
from farm.verdicts.evidence import Evidence
from farm.verdicts.subject import subject_of

MAX_LOG_CHARACTERS = 4_000_000


def evidence_of(session: Session, run: RunRow, board: Board) -> Evidence:
    spec = RunSpec.model_validate(run.spec)
    rows = session.scalars(select(RepeatRow).filter_by(run_id=run.id).order_by(RepeatRow.number)).all()
    timed = [row for row in rows if row.purpose == "timing"]
    passes = {row.purpose: row for row in rows}
    readings = {purpose: Reading.model_validate(row.reading) for purpose, row in passes.items() if purpose != "timing"}
    profile = readings.get("profile")
    outputs = {name: _outputs(passes[name], readings[name]) for name in ("outputs", "reference") if name in passes}
    # The last repeat first: it is the one that failed, if any did.
    logs = dict.fromkeys(text for row in reversed(timed) for text in (row.stderr, row.stdout))
    return Evidence(
        subject_of(spec, Route.model_validate(run.route), board),
        readings=[Reading.model_validate(row.reading) for row in timed],
        conditions=[Conditions.model_validate(row.conditions) for row in timed],
        log=Log.from_text("\n".join(logs)[:MAX_LOG_CHARACTERS]),
        error=RunError.model_validate(run.error) if run.error else None,
        profile=profile if profile and not profile.error else None,
        idle=Conditions.model_validate(passes["idle"].conditions) if "idle" in passes else None,
        verify=spec.verify,
        outputs=outputs.get("outputs"),
        reference=outputs.get("reference"),
        missing_outputs=next((_why_none(name, readings[name]) for name, got in outputs.items() if not got), None),
    )


def _outputs(row: RepeatRow, reading: Reading) -> Outputs | None:
    return load_outputs(row.outputs, reading.output_names) if row.outputs and not reading.error else None


def _why_none(purpose: str, reading: Reading) -> str:
    cause = reading.error.message if reading.error else "they are not numbers, or there are over ten million."
    return f"The pass for the {purpose} gave no outputs: {cause}"

"""Puts what a board printed for `farm board doctor --bundle` through today's probing, routing, parsing and verdicts."""

from dataclasses import replace

from farm.boards.board import Board, InstalledTool, Inventory
from farm.boards.bsp import identify_bsp
from farm.boards.facts import recognise
from farm.boards.learnt import Learnt
from farm.boards.probe import parse_basic_facts
from farm.cli.doctor_bundle import run_title
from farm.jobs.run_spec import RunSpec
from farm.planning.plan import fit_to_board
from farm.planning.sweep import PlannedRun
from farm.results.reading import Reading
from farm.results.record import Participant, Record, RecordedRun
from farm.runtimes.harness import RepeatOutput
from farm.runtimes.routing import NOWHERE, candidates_for, find_route, read_output, set_up
from farm.store.records import stored_series
from farm.verdicts.calibration import INFERENCES, calibrate, calibration_spec
from farm.verdicts.from_records import evidence_of
from farm.verdicts.judge import judge
from tests.lab.planning import CATALOGUE, spec_of


def replay(bundle, catalogue=CATALOGUE):
    """Returns what the bundle's `expected` holds, worked out anew, and the board's `type`."""
    board = _probed(bundle, catalogue)
    outcomes, runs = {}, {}
    # A bundle of release 1 has no runs.
    for number, run in enumerate(bundle.get("runs", [])):
        made = RunSpec.model_validate(run["spec"])
        title = run_title(made.backend.name, made.model.name)
        planned = fit_to_board(_job_of(made), PlannedRun(made), board)
        if planned.skipped:
            outcomes[title] = {"state": "skipped"}
            continue
        spec = planned.spec
        route = find_route(spec, _with_trials(board, spec, bundle))
        outcomes[title] = {"state": "not recorded", "harness": spec.backend.harness, "provider": route.provider}
        # What one harness printed means nothing to another's parser.
        if run["launches"] and spec.backend.harness == made.backend.harness:
            runs[title] = _parsed(number, spec, route, board, run["launches"])
    lines = calibrate(list(runs.values()), board)
    board = board.knowing(Learnt(lines=lines))
    evidence = [evidence_of(run, board) for run in runs.values()]
    for title, own, judgement in zip(runs, evidence, judge(evidence), strict=True):
        outcomes[title] |= _outcome(own, judgement)
    answers = {unit: {line.row: line.per_inference for line in found} for unit, found in lines.items()}
    return {"type": board.type.name, "bsp": board.bsp, "lines": answers, "runs": outcomes}


def expected_of(bundle):
    return {"type": bundle["type"], **bundle.get("expected", {})}


def differences(bundle, catalogue=CATALOGUE):
    """From what the bundle expects. A key that is taken out of `expected` is not checked."""
    expected, found = expected_of(bundle), replay(bundle, catalogue)
    pairs = {key: (wanted, found[key]) for key, wanted in expected.items() if key != "runs"}
    for title, outcome in expected.get("runs", {}).items():
        pairs |= {f"{title}: {key}": (wanted, found["runs"][title].get(key)) for key, wanted in outcome.items()}
    return {key: {"expected": wanted, "found": got} for key, (wanted, got) in pairs.items() if not _same(wanted, got)}


def _same(wanted, got):
    if isinstance(wanted, float) and isinstance(got, float):
        return abs(got - wanted) <= 1e-6 * abs(wanted)
    return wanted == got


def _probed(bundle, catalogue):
    sections = bundle["probe"]
    board_type, facts = recognise(catalogue, parse_basic_facts(sections).facts, sections)
    paths = bundle.get("tool_paths", {})
    tools = {name: InstalledTool(path=paths.get(name, name), usage=usage) for name, usage in bundle["tools"].items()}
    inventory = Inventory(python=bundle.get("python"), runtimes=bundle["runtimes"], tools=tools)
    return Board("replayed", board_type, identify_bsp(board_type, facts).label, facts, inventory)


def _job_of(spec):
    """As the doctor wrote it: it leaves the harness to the farm."""
    backend = spec.backend.model_dump(include={"runtime", "unit"})
    return spec_of(
        {"boards": "replayed", "models": {spec.model.name: spec.model.entry}, "backends": {spec.backend.name: backend}}
    )


def _with_trials(board, spec, bundle):
    """Trials go by their routes' names here, since their keys change with the board type."""
    backend = spec.backend
    tried = {
        trial.provider: trial
        for trial in Learnt.model_validate(bundle["learnt"]).trials
        if (trial.runtime, trial.unit, trial.harness) == (backend.runtime, backend.unit, backend.harness)
    }
    candidates = [each for each in candidates_for(spec, board) if each.key and each.rule.title in tried]
    trials = [tried[each.rule.title].model_copy(update={"key": each.key}) for each in candidates]
    return board.knowing(Learnt(trials=trials))


def _parsed(run_id, spec, route, board, launches):
    records = []
    for launch in launches:
        raw = {key: launch[key] for key in ("purpose", "number", "status", "stdout", "stderr")}
        participant = Participant(run_id, reading=_reading(launch, spec, route, board), **raw)
        records.append(Record([participant], stored_series(launch["series"])))
    timed = [part.reading for record in records for part in record.participants if part.purpose == "timing"]
    return RecordedRun(run_id, spec, route, next((each.error for each in timed if each.error), None), records)


def _reading(launch, spec, route, board):
    purpose = launch["purpose"]
    if purpose == "idle":
        return Reading()
    if purpose in INFERENCES:
        spec, purpose = calibration_spec(spec, purpose), "timing"
    files = {name: text.encode() for name, text in (launch["files"] or {}).items()}
    output = RepeatOutput(launch["status"], launch["stdout"], launch["stderr"], files)
    return read_output(replace(set_up(spec, route, board, NOWHERE), purpose=purpose), output)


def _outcome(evidence, judgement):
    if evidence.error:
        return {"state": "failed"}
    placement = judgement.placement.model_dump(include={"observed", "offload"})
    numbers = {"samples": evidence.numbers.samples, "latency_ms": evidence.numbers.latency}
    return {"state": "done", "verdict": judgement.verdict, **placement, **numbers}

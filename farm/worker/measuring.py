"""A batch of runs: interleaved timed rounds, then each run's untimed passes, then the verdicts."""

import random
from dataclasses import asdict, replace
from shlex import quote

from farm.boards.board import Board
from farm.common.redaction import secrets_in, without
from farm.errors import BoardLost, CannotRun
from farm.jobs.run_spec import TOOL_FILE, RunSpec
from farm.results.reading import OUTPUTS_FILE, Reading, RunError
from farm.results.record import BoardState, Participant, Record
from farm.runtimes.harness import Launch, RepeatOutput
from farm.runtimes.native import NativeHarness
from farm.runtimes.routing import harness_for, read_output
from farm.store import progress
from farm.store.batches import end_run, open_runs
from farm.store.line import reason_to_yield
from farm.store.records import add_record
from farm.store.tables import RunRow
from farm.worker.claimed_board import ClaimedBoard, Executed
from farm.worker.probing import describe_tools
from farm.worker.remote_agent import Interrupted, SettingRefused
from farm.worker.results import conclude_batch, conclude_failure
from farm.worker.sections import as_text
from farm.worker.steering import Steering
from farm.worker.steps import ActiveRun, Step, activate

LOSSES_TO_BLAME_THE_RUN = 2
IDLE = Launch(["sleep", "1"], {}, {"watch-interrupts": b"\n"})
NOTHING = Executed(RepeatOutput(1, "", ""), {})
LOST = Executed(RepeatOutput(None, "", ""), {})


def measure_batch(claimed: ClaimedBoard) -> None:
    with claimed.holding() as held:
        if not progress.bind_to_bsp(held, claimed.flashed):
            return
        specs = {row.id: RunSpec.model_validate(row.spec) for row in open_runs(held.session, held.batch)}
    runs = _start_runs(claimed, specs, _with_pushed_tools(claimed, list(specs.values())))
    steps = [step for run in runs for step in run.steps]
    claimed.stage({name: bundle for step in steps for name, bundle in step.bundles.items()})
    with claimed.working({"idle": IDLE} | {step.name: step.launch for step in steps}):
        _idle_baseline(claimed, runs)
        _rounds(claimed, runs)
        for run in [run for run in runs if run.repeats_done]:
            _passes(claimed, run)
    conclude_batch(claimed)


def _with_pushed_tools(claimed: ClaimedBoard, specs: list[RunSpec]) -> Board:
    """A pushed tool's flags can be asked for only once it is on the board."""
    pushed = {
        spec.backend.tool.sha256: (harness, spec.backend.tool)
        for spec in specs
        if spec.backend.tool and isinstance(harness := harness_for(spec.backend), NativeHarness)
    }
    if not pushed:
        return claimed.board
    claimed.stage({f"the tool [{key[:8]}]": bundle for key, (_, bundle) in pushed.items()})
    places = {key: (h, quote(f"{claimed.cache.path(bundle)}/{TOOL_FILE}")) for key, (h, bundle) in pushed.items()}
    inventory = claimed.board.inventory
    tools = inventory.tools | describe_tools(claimed.transport, places)
    return replace(claimed.board, inventory=inventory.model_copy(update={"tools": tools}))


def _start_runs(claimed: ClaimedBoard, specs: dict[int, RunSpec], board: Board) -> list[ActiveRun]:
    runs = []
    with claimed.holding() as held:
        for row in open_runs(held.session, held.batch):
            try:
                runs.append(run := activate(row.id, specs[row.id], board, claimed))
                run.repeats_done, run.repeats_wanted = row.repeats_done, row.repeats_wanted
                progress.start_run(row, run.route, asdict(run.timing.setup.places), *_shown_command(run.timing))
            except CannotRun as reason:
                end_run(row, "skipped", reason=str(reason))
    return runs


def _idle_baseline(claimed: ClaimedBoard, runs: list[ActiveRun]) -> None:
    """How often the units interrupt when nothing of ours runs."""
    watched = [run for run in runs if run.spec.backend.unit != "cpu" or run.spec.backend.harness == "command"]
    if watched and claimed.board.type.witnesses:
        idle = claimed.execute("idle", IDLE, timeout=30)
        participants = [Participant(run.id, "idle", 1, Reading(), status=idle.output.status) for run in watched]
        with claimed.holding() as held:
            progress.add_pass(held, Record(participants, idle.series, BoardState.of(claimed.board)))


def _rounds(claimed: ClaimedBoard, runs: list[ActiveRun]) -> None:
    """Round 1 of every run, then round 2, each in a new order: drift then hits all runs alike."""
    steering, yielding = Steering(claimed, runs), None
    while going := [run for run in runs if run.wants_more] or steering.more_to_do():
        behind = min(run.repeats_done for run in going)
        this_round = [run for run in going if run.repeats_done == behind]
        random.shuffle(this_round)
        # A gate's pairs go back to back, where they share the most drift.
        places = {steering.group_of(run): random.random() for run in this_round}
        this_round.sort(key=lambda run: places[steering.group_of(run)])
        for run in this_round:
            if yielding:
                raise Interrupted(yielding)
            yielding = _repeat(claimed, run, ends_round=run is this_round[-1])
    steering.skip_the_untried()


def _repeat(claimed: ClaimedBoard, run: ActiveRun, ends_round: bool) -> str | None:
    """Returns a reason to give up the board now, if there is one."""
    executed, reading = _execute(claimed, run, run.timing)
    with claimed.holding() as held:
        row = progress.add_repeat(held, _record(run, run.timing, executed, reading))
        if reading.error:
            conclude_failure(held, row, reading.error, claimed.controller.catalogue)
        run.repeats_done, run.failed = row.repeats_done, reading.error is not None
        return reason_to_yield(held.session, held.board, held.batch, ends_round)


def _passes(claimed: ClaimedBoard, run: ActiveRun) -> None:
    """A pass that fails takes away evidence, not the run."""
    for step in [] if run.failed else run.passes:
        executed, reading = _execute(claimed, run, step)
        with claimed.holding() as held:
            progress.add_pass(held, _record(run, step, executed, reading))
    if run.no_reference and not run.failed:
        reading = Reading(error=RunError(fault="job", message=run.no_reference))
        with claimed.holding() as held:
            progress.add_pass(
                held, Record([Participant(run.id, "reference", 1, reading)], {}, BoardState.of(claimed.board))
            )


def _execute(claimed: ClaimedBoard, run: ActiveRun, step: Step) -> tuple[Executed, Reading]:
    measure = run.spec.measure
    try:
        executed = claimed.execute(
            step.name, step.launch, measure.deadline, measure.cool_timeout if measure.cool_below else 0
        )
    except SettingRefused as refusal:
        message = f"The board could not be set up as the job asks. {refusal}"
        return NOTHING, Reading(error=RunError(fault="lab", phase="settings", message=message))
    except BoardLost as error:
        _count_loss(claimed, run, step, error)
        raise
    reading, output = read_output(step.setup, executed.output), executed.output
    if secrets := secrets_in(step.setup.route.env, step.setup.route.options):
        output = replace(output, stdout=without(secrets, output.stdout), stderr=without(secrets, output.stderr))
        if reading.error:
            reading.error.message = without(secrets, reading.error.message)
    return replace(executed, output=output), reading


def _record(run: ActiveRun, step: Step, executed: Executed, reading: Reading) -> Record:
    output, purpose = executed.output, step.setup.purpose
    command, _ = _shown_command(step)
    participant = Participant(
        run_id=run.id,
        purpose=purpose,
        number=run.repeats_done + 1 if purpose == "timing" else 1,
        reading=reading,
        command=command,
        status=output.status,
        stdout=output.stdout,
        stderr=output.stderr,
        outputs=output.files.get(OUTPUTS_FILE),
    )
    return Record([participant], executed.series, BoardState.of(step.setup.board))


def _shown_command(step: Step) -> tuple[str, dict[str, str]]:
    """Its script and the files beside it, without secrets."""
    secrets = secrets_in(step.setup.route.env, step.setup.route.options)
    files = {name: without(secrets, text) for name, text in as_text(step.launch.files).items() if text.strip()}
    return without(secrets, step.launch.script), files


def _count_loss(claimed: ClaimedBoard, run: ActiveRun, step: Step, error: BoardLost) -> None:
    with claimed.holding() as held:
        row = held.session.get_one(RunRow, run.id)
        row.board_losses += 1
        if row.board_losses >= LOSSES_TO_BLAME_THE_RUN:
            message = f"The board went down twice during this run, which may be what takes it down. {error}"
            failure = RunError(fault="job", phase="board", message=message)
            add_record(held.session, _record(run, step, LOST, Reading(error=failure)))
            conclude_failure(held, row, failure, claimed.controller.catalogue)
            held.batch.failed_attempts = 0

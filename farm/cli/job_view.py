"""A job and its runs, as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from farm.cli.output import Cell, print_table, say
from farm.common.formatting import UNKNOWN, figure, percent, plural, samples_checked, settings_summary
from farm.common.words import Json

STYLES = {"verified": "green", "partial": "yellow", "queued": "dim", "running": "cyan"} | dict.fromkeys(
    ("skipped", "cancelled", "unverified"), "yellow"
)


def show_job(job: Json) -> None:
    say(f"Job {job['id']}: {job['name']} ({job['state']})")
    show_runs(job["runs"])
    _show_notes(job)


def show_plan(job: Json) -> None:
    runs = job["runs"]
    skipped = sum(run["state"] == "skipped" for run in runs)
    say(f"{job['name']}: {plural(len(runs) - skipped, 'run')} to make, {skipped} that cannot be made")
    rows = [
        [
            str(number),
            *_subject(run),
            run["backend"]["harness"],
            run["backend"]["provider"] or UNKNOWN,
            _shapes(run),
            ("cannot run", "yellow") if run["state"] == "skipped" else "will run",
        ]
        for number, run in enumerate(runs, 1)
    ]
    print_table(["Run>", "Model", "Backend", "Board", "BSP", "Harness", "Provider", "Inputs", "Plan"], rows)
    _show_remarks(runs)
    _show_notes(job)


def show_runs(runs: Sequence[Json]) -> None:
    rows = [
        [
            str(run["id"] or number),
            *_subject(run),
            *(figure(run["latency_ms"][key]) for key in ("mean", "p50", "p90")),
            figure(run["first_ms"]),
            standing(run),
        ]
        for number, run in enumerate(runs, 1)
    ]
    headers = ["Run>", "Model", "Backend", "Board", "BSP", "Mean ms>", "p50 ms>", "p90 ms>", "First ms>", "Verdict"]
    if not any(run["board"] for run in runs):
        headers, rows = headers[:3] + headers[5:], [row[:3] + row[5:] for row in rows]
    if any(run["backend"]["instances"] > 1 or (run["backend"]["batch_size"] or 1) > 1 for run in runs):
        headers.insert(-1, "Items/s>")
        for row, run in zip(rows, runs, strict=True):
            row.insert(-1, figure(run["throughput_per_s"]))
    if _sweeps_sizes(runs):
        headers.insert(2, "Inputs")
        for row, run in zip(rows, runs, strict=True):
            row.insert(2, _shapes(run))
    print_table(headers, rows)
    _show_remarks(runs)


def _shapes(run: Json) -> str:
    return ", ".join("x".join(map(str, feed["shape"])) or "scalar" for feed in run["inputs"] if not feed.get("absent"))


def _sweeps_sizes(runs: Sequence[Json]) -> bool:
    shapes = defaultdict(set)
    for run in (run for run in runs if run["inputs"]):
        shapes[run["model"]["name"], run["backend"]["batch_size"]].add(_shapes(run))
    return any(len(each) > 1 for each in shapes.values())


def _subject(run: Json) -> list[Cell]:
    model, backend = run["model"], run["backend"]
    name, precision = (model["name"] or UNKNOWN) + " [stored]" * (run["role"] == "baseline"), model["precision"]
    return [
        name if precision is None or precision in name else f"{name} ({precision})",
        ", ".join(filter(None, [backend["name"] or backend["runtime"], settings_summary(backend)])),
        run["board"] or UNKNOWN,
        run["bsp"]["label"] if run["bsp"] else UNKNOWN,
    ]


def standing(run: Json) -> Cell:
    word, observed = run["verdict"] or run["state"], run["placement"]["observed"]
    return f"{word} on {observed}" if run["verdict"] and observed else word, STYLES.get(word, "red")


def _show_remarks(runs: Sequence[Json]) -> None:
    """Each remark once, with the runs that it is about."""
    about = defaultdict(list)
    for number, run in enumerate(runs, 1):
        for remark in _remarks(run):
            about[remark].append(str(run["id"] or number))
    for remark, ids in about.items():
        say(f"\nRun{'s' * (len(ids) > 1)} {', '.join(ids)}: {remark}")


def _remarks(run: Json) -> Iterator[str]:
    error = run["error"]
    if run["reason"]:
        yield run["reason"]
    if run["missed_deadlines"] is not None:
        yield f"{plural(run['missed_deadlines'], 'deadline')} missed."
    if (seconds := run["conditions"]["time_to_throttle_s"]) is not None:
        yield f"throttled after {seconds:.0f} s; latency drifted by {percent(run['drift'])}."
    if error:
        phase = f", phase {error['phase']}" if error["phase"] else ""
        yield f"failed ({error['fault']}'s fault{phase}). {error['message']}"
    if run["check"] == "passed" and run["outputs"]["total"]:
        report = run["outputs"]
        left_out = "".join(f" {each['output']!r} was not checked: {each['reason']}." for each in report["unchecked"])
        yield f"the output check against {report['against']!r} passed, on {samples_checked(report['total'])}.{left_out}"
    for finding in run["findings"]:
        if finding["remedy"] in (run["reason"] or ""):
            continue
        repeated = error and finding["message"] == error["message"]
        yield f"[{finding['code']}]{'' if repeated else ' ' + finding['message']}\n  Fix: {finding['remedy']}"


def _show_notes(job: Json) -> None:
    lines = [*(f"Note: {note}" for note in job["notes"]), *(f"Waiting: {reason}" for reason in job["waiting"])]
    if job["ran_nowhere"]:
        lines.append(f"Runs nowhere: {', '.join(job['ran_nowhere'])}.")
    if lines:
        say("\n" + "\n".join(lines))

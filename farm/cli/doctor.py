"""`farm board doctor`: probes a board, proves each runtime and unit by real inferences, and calibrates witnesses."""

import json
import tempfile
from pathlib import Path
from typing import Annotated, get_args

import typer

from farm.cli.boards import BoardName, show_board
from farm.cli.exit_codes import INCONCLUSIVE, LAB_FAILED
from farm.cli.job_view import standing
from farm.cli.output import AsJson, print_table, report, say, tell
from farm.cli.progress import wait_with_progress
from farm.client import Client
from farm.common.formatting import figure
from farm.common.words import RANKED_VERDICTS, Json, Unit

# Only these make sense for a tiny made-up model.
RELEVANT_FINDINGS = (
    "cpu-fallback",
    "wrong-unit",
    "accelerator-active",
    "provider-missing",
    "no-driver",
    "emulated",
    "sdk-mismatch",
    "crash",
)
# These are the board's problems even where its runs are verified.
ROUTE_FINDINGS = ("route-changed", "route-failed")
WITNESS_FINDINGS = ("witness-contradicted", "witness-shared")


def doctor(
    name: BoardName,
    model: Annotated[
        Path | None, typer.Option(help="Also try this model: for NPUs that run only compiled ones.")
    ] = None,
    bundle: Annotated[bool, typer.Option("--bundle", help="Write all that the board printed to a file.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default NAME-probe.json.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find what is wrong with a board. It reads its sensors, space and clock, tries each runtime and unit,
    and learns which interrupts show that a unit is at work.

    Example: farm board doctor evk-1 --bundle
    """
    from farm.cli.doctor_bundle import doctor_bundle
    from farm.runtimes.samples import write_tiny_models

    with Client() as client, tempfile.TemporaryDirectory() as scratch:
        probed = client.probe_board(name)
        models = write_tiny_models(Path(scratch)) | ({model.stem: model} if model else {})
        runs = wait_with_progress(client, client.submit(_job(probed, models))["id"])["runs"]
        # The job has added what it learnt.
        probed["inventory"] = client.board(name)["inventory"]
        details = [client.run(run["id"]) for run in runs] if bundle or output else None
    probe = probed.pop("probe")
    # A unit that the board is not known to have is no news.
    probed["runs"] = [run for run in runs if run["state"] != "skipped" or _lacks_artifacts(run)]
    probed["problems"] += [problem for run in probed["runs"] for problem in _problems(run)]
    probed["problems"] += _learnt_problems(probed["runs"])
    if details is not None:
        target = output or Path(f"{name}-probe.json")
        target.write_text(json.dumps(doctor_bundle(probed, probe, details), indent=1) + "\n", encoding="utf-8")
        tell(f"Wrote {target}.")
    report(probed, as_json, _show)
    broken = any(run["state"] == "failed" for run in runs) or all(run["state"] == "skipped" for run in runs)
    raise typer.Exit(LAB_FAILED if broken else INCONCLUSIVE if probed["problems"] else 0)


def _lacks_artifacts(run: Json) -> bool:
    return any(finding["code"] in ("no-artifacts", "sdk-mismatch") for finding in run["findings"])


def _job(probed: Json, models: dict[str, Path]) -> Json:
    from farm.runtimes.registry import runtimes

    backends = {
        f"{name} {unit}": {"runtime": name, "unit": unit}
        for name, runtime in runtimes().items()
        for unit in get_args(Unit)
        if runtime.is_worth_trying(unit, probed["facts"])
    }
    # Enough inferences for their interrupts to stand out.
    measure = {"repeats": 1, "iterations": 200, "control": False, "calibrate": True, "timeout": "3m"}
    return {"name": "doctor", "boards": [probed["name"]], "models": models, "backends": backends, "measure": measure}


def _problems(run: Json) -> list[Json]:
    if run["verdict"] in RANKED_VERDICTS:
        return []
    found = [finding for finding in run["findings"] if finding["code"] in RELEVANT_FINDINGS]
    cause = run["error"]["message"] if run["error"] else " ".join(run["placement"]["evidence"])
    problem = {"code": "not-proven", "message": cause, "remedy": f"See `farm explain --run {run['id']}`."}
    if run["state"] == "skipped":
        remedy = "Run the doctor with --model and a folder from TI's model zoo."
        problem = {"code": "not-proven", "message": "This unit runs only compiled artifacts.", "remedy": remedy}
    first = found[0] if found else problem
    return [_of_its_backend(run, first)]


def _learnt_problems(runs: list[Json]) -> list[Json]:
    """Each once: a route serves every model of its backend, and a witness every backend of its unit."""
    problems = [
        _of_its_backend(run, finding) if finding["code"] in ROUTE_FINDINGS else finding
        for run in runs
        for finding in run["findings"]
        if finding["code"] in ROUTE_FINDINGS + WITNESS_FINDINGS
    ]
    return list({problem["message"]: problem for problem in problems}.values())


def _of_its_backend(run: Json, finding: Json) -> Json:
    return finding | {"message": f"{run['backend']['name']}: {finding['message']}"}


def _show(probed: Json) -> None:
    sample: Json = next(iter(probed["sensors"]["samples"]), {})
    units = {"temperature_c": "°C", "clock_mhz": "MHz", "power_w": "W"}
    read = [f"{figure(sample[key])} {unit}" for key, unit in units.items() if sample.get(key) is not None]
    skew = probed["clock_skew_s"]
    sensors = ", ".join(filter(None, [*read, probed["sensors"]["governor"]])) or "none that can be read"
    show_board(probed, {"Sensors": sensors, "Clock": "unknown" if skew is None else f"{skew:+,} s from the worker's"})
    say()
    rows = [
        [
            run["backend"]["name"],
            run["model"]["name"],
            run["backend"]["harness"],
            run["backend"]["provider"] or "",
            standing(run),
        ]
        for run in probed["runs"]
    ]
    print_table(["Backend", "Model", "Harness", "Provider", "Result"], rows)
    for problem in probed["problems"]:
        say(f"\n[{problem['code']}] {problem['message']}\n  Fix: {problem['remedy']}")
    if not probed["problems"]:
        say("\nNo problems were found.")

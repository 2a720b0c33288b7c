"""What changed: `farm compare` and `farm export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from farm.cli.jobs import Admit
from farm.cli.output import AsJson, print_table, report, say
from farm.client import Client
from farm.common.formatting import UNKNOWN, figure, interval, moment, percent, plural, settings_summary
from farm.common.words import Json
from farm.errors import BadInput

commands = typer.Typer()
Only = Annotated[list[str] | None, typer.Option(help="Only these; may be repeated.")]
OnlyJob = Annotated[int | None, typer.Option(metavar="ID", min=1, help="Only this job's runs.")]
STYLES = {"faster": "green", "began": "green", "slower": "red", "ceased": "red"}
OPERATORS_SHOWN = 5


@commands.command()
def compare(
    runs: Annotated[list[int] | None, typer.Argument(metavar="[BASELINE_RUN CANDIDATE_RUN]")] = None,
    across: Annotated[str | None, typer.Option(help="bsp, board, backend or model; by default what varies.")] = None,
    reference: Annotated[str | None, typer.Option(help="The side to compare with; default the first.")] = None,
    model: Only = None,
    backend: Only = None,
    board: Only = None,
    bsp: Only = None,
    job: OnlyJob = None,
    admit: Admit = None,
    history: Annotated[int | None, typer.Option(metavar="RUN", help="Instead: this run's case over time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say what changed between BSPs, boards, backends or models. Or give two runs.

    Example: farm compare --bsp 5.15.32-2.0.0 --bsp 6.6.3-1.0.0
    """
    given = {"model": model, "backend": backend, "board": board, "bsp": bsp, "job": job, "admit": admit}
    with Client() as client:
        if history:
            return report(client.history(history), as_json, _show_history)
        found = client.compare(
            runs=runs or None, across=across, reference=reference, **{k: v or None for k, v in given.items()}
        )
    return report(found, as_json, _show_comparison)


@commands.command()
def export(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    file_format: Annotated[str | None, typer.Option("--format", help="csv, json or parquet; default by name.")] = None,
    samples: Annotated[bool, typer.Option("--samples", help="A row per raw sample, not per run.")] = False,
    model: Only = None,
    backend: Only = None,
    board: Only = None,
    bsp: Only = None,
    job: OnlyJob = None,
    as_json: AsJson = False,
) -> None:
    """Write runs, or their raw samples, as CSV, JSON or Parquet.

    Example: farm export --job 12 --samples -o samples.csv
    """
    kind = (file_format or (output and output.suffix[1:]) or ("json" if as_json else "csv")).lower()
    if output is None and kind != "json" and (as_json or (kind == "parquet" and sys.stdout.isatty())):
        raise BadInput(f"Give --output FILE for {kind}.")
    given = {"model": model, "backend": backend, "board": board, "bsp": bsp, "job": job}
    with Client() as client:
        content = client.export(kind, samples=samples, **{key: value or None for key, value in given.items()})
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        output.write_bytes(content)
        report({"file": str(output)}, as_json, lambda _: say(f"Wrote {output}."))


def _title(run: Json) -> str:
    return ", ".join(filter(None, [run["model"]["name"], run["backend"]["name"], settings_summary(run["backend"])]))


def _show_comparison(found: Json) -> None:
    say(f"Across {found['across']}, against {found['reference']}:\n")
    rows = [
        [
            f"{pair['baseline']['id']} > {pair['candidate']['id']}",
            _title(pair["candidate"]),
            pair["candidate"]["board"],
            pair["candidate"]["bsp"]["label"] if pair["candidate"]["bsp"] else UNKNOWN,
            *(_time(pair[side]) for side in ("baseline", "candidate")),
            percent(pair["change"]),
            interval(pair["interval"]),
            (pair["outcome"], STYLES.get(pair["outcome"], "yellow")),
        ]
        for pair in found["pairs"]
    ]
    print_table(
        ["Runs", "Case", "Board", "BSP", "Before ms>", "After ms>", "Change>", "95% interval>", "Outcome"], rows
    )
    for side in found["suite"]:
        pairs = plural(side["pairs"], "pair")
        left_out = f", with {side['left_out']} left out" if side["left_out"] else ""
        say(f"\n{side['candidate']}: {percent(side['change'])}, the geometric mean of {pairs}{left_out}.")
    if found["older_bsps"]:
        say(f"\nOlder BSPs were left out: {', '.join(found['older_bsps'])}. Name them with --bsp to compare them.")
    for pair in found["pairs"]:
        _show_pair(pair)


def _time(run: Json) -> str:
    """A time that may not be ranked is not shown beside one that may."""
    return figure(run["typical_ms"]) if run["verdict"] in ("verified", "partial") else run["verdict"] or run["state"]


def _show_pair(pair: Json) -> None:
    say(f"\n{pair['baseline']['id']} > {pair['candidate']['id']}, {_title(pair['candidate'])}. {pair['reason']}")
    for name, (before, after) in pair["differences"].items():
        say(f"  {name}: {before or UNKNOWN} > {after or UNKNOWN}")
    for move in pair["moved"]:
        say(f"  {abs(move['to_cpu'])} x {move['type']} moved {'to' if move['to_cpu'] > 0 else 'off'} the CPU")
    for each in pair["operators"][:OPERATORS_SHOWN]:
        say(
            f"  {each['after_ms'] - each['before_ms']:+.3f} ms  {each['name']}"
            + (f" ({each['type']})" if each["type"] and each["type"] not in each["name"] else "")
        )
    if pair["outputs_changed"]:
        say("  The outputs changed" + (f": cosine {pair['outputs']['cosine']:.4f}." if pair["outputs"] else "."))


def _show_history(found: Json) -> None:
    steps = {point["run"]: point for point in found["change_points"]}
    rows = [
        [
            str(run["id"]),
            moment(run["finished_at"]),
            run["board"] or UNKNOWN,
            run["bsp"]["label"] if run["bsp"] else UNKNOWN,
            _time(run),
            f"{percent(step['change'])}{', with the BSP' * step['bsp_changed']}"
            if (step := steps.get(run["id"]))
            else "",
        ]
        for run in found["runs"]
    ]
    print_table(["Run>", "When", "Board", "BSP", "Typical ms>", "Change point"], rows)

"""What is stored of runs and jobs takes the form that metrics and runtime plug-ins need."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Json = dict[str, Any]
ROWS_AT_ONCE = 500
FORMAT_OF_RUNTIME = {"onnxruntime": "onnx", "tflite": "tflite", "ncnn": "ncnn"}
# By a figure's former key: its metric's name, unit and direction.
METRIC_OF_KEY = {
    "typical_ms": ("latency", "ms", "lower"),
    "p90": ("p90", "ms", "lower"),
    "p99": ("p99", "ms", "lower"),
    "init_ms": ("init", "ms", "lower"),
    "first_ms": ("first", "ms", "lower"),
    "throughput_per_s": ("throughput", "items/s", "higher"),
    "peak_memory_mb": ("memory", "MiB", "lower"),
    "model_mb": ("model_size", "MiB", "lower"),
    "missed_deadlines": ("missed_deadlines", "frames", "lower"),
    "mean_power_w": ("power", "W", "lower"),
}

RUNS = sa.table("runs", sa.column("id"), sa.column("spec", sa.JSON), sa.column("numbers", sa.JSON))
BATCHES = sa.table("batches", sa.column("id"), sa.column("compilation", sa.JSON(none_as_null=True)))


def upgrade() -> None:
    for rows in _pages(RUNS):
        _update(RUNS, [_run_changes(row) for row in rows])
    for rows in _pages(BATCHES):
        compiling = [row for row in rows if row.compilation]
        _update(BATCHES, [{"row": row.id, "compilation": _with_formats(row.compilation)} for row in compiling])


def _pages(table: sa.TableClause) -> Iterator[list[Any]]:
    last = 0
    query = sa.select(table).order_by(table.c.id).limit(ROWS_AT_ONCE)
    while rows := list(op.get_bind().execute(query.where(table.c.id > last))):
        yield rows
        last = rows[-1].id


def _update(table: sa.TableClause, changes: list[Json]) -> None:
    if changes:
        op.get_bind().execute(sa.update(table).where(table.c.id == sa.bindparam("row")), changes)


def _run_changes(run: Any) -> Json:
    return {
        "row": run.id,
        "spec": run.spec and _with_formats(run.spec),
        "numbers": run.numbers and _with_metrics(run.numbers, run.spec),
    }


def _with_metrics(numbers: Json, spec: Json | None) -> Json:
    """From the stored figures alone, of which only the latency had an interval."""
    figures = numbers | numbers["latency_ms"] | numbers["conditions"]
    intervals = {"typical_ms": numbers["interval_ms"]}
    if spec and numbers["repeats"]:
        figures["model_mb"] = sum(blob["size"] for blob in spec["model"]["graph"]["files"].values()) / 2**20
        intervals["model_mb"] = [figures["model_mb"]] * 2
    metrics = {
        name: {"value": figures[key], "unit": unit, "better": better, "interval": intervals.get(key)}
        for key, (name, unit, better) in METRIC_OF_KEY.items()
        if figures.get(key) is not None
    }
    kept = {key: value for key, value in numbers.items() if key not in (*METRIC_OF_KEY, "interval_ms")}
    return kept | {"metrics": metrics}


def _with_formats(spec: Json) -> Json:
    """A model's file was said to have a runtime, where it has a format."""
    info = spec["model"]["info"]
    info["format"] = FORMAT_OF_RUNTIME[info.pop("runtime")]
    if spec.get("reference"):
        _with_formats(spec["reference"])
    return spec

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

RUNS = sa.table("runs", sa.column("id"), sa.column("spec", sa.JSON))
BATCHES = sa.table("batches", sa.column("id"), sa.column("compilation", sa.JSON(none_as_null=True)))


def upgrade() -> None:
    for rows in _pages(RUNS):
        _update(RUNS, [{"row": row.id, "spec": _with_formats(row.spec)} for row in rows if row.spec])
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


def _with_formats(spec: Json) -> Json:
    """A model's file was said to have a runtime, where it has a format."""
    info = spec["model"]["info"]
    info["format"] = FORMAT_OF_RUNTIME[info.pop("runtime")]
    if spec.get("reference"):
        _with_formats(spec["reference"])
    return spec

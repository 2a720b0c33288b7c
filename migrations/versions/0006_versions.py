"""Models get versions, runs their lineage and settings, and jobs the defaults that they ran with."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from farm.common.digests import value_digest
from farm.common.redaction import secrets_in, without

revision = "0006"
down_revision = "0005"

Json = dict[str, Any]
INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
ROWS_AT_ONCE = 500

# The defaults of release 1.
JOB: Json = {"version": 1, "name": None, "verify": None, "gate": None, "tune": None, "priority": 50}
JOB |= {"queue_timeout": 86400, "labels": {}, "supersede": False}
BOARDS: Json = {"names": None, "type": None, "bsp": None, "labels": {}, "each": None}
MODEL: Json = {"dims": {}, "shapes": {}, "artifacts": {}, "compile": None}
INPUTS: Json = {"file": None, "fills": {}}
COMPILE: Json = {"options": {}, "tools": None, "sdk": None, "soc": "am68pa", "timeout": 7200}
SETTINGS: Json = {"provider": None, "delegate": None, "command": None, "graph_cache": False, "options": {}, "env": {}}
SWEEP = {"threads": [1], "instances": [1], "concurrency": ["processes"], "batch_size": None}
BACKEND = SETTINGS | SWEEP | {"unit": "cpu", "harness": None, "tool": None}
RUN_BACKEND = SETTINGS | {"threads": 1, "instances": 1, "concurrency": "processes", "batch_size": 1}
MEASURE: Json = {"repeats": 5, "iterations": 50, "warmup": 3, "timeout": 600, "profile": True, "control": True}
MEASURE |= dict.fromkeys(("duration", "soak", "rate", "governor", "cool_below")) | {"cool_timeout": 600}
VERIFY = {"metric": "cosine", "min": None, "max": None, "output": None, "mask": None, "samples": 32}
GATE: Json = {"baseline": None, "candidate": {}, "max_slowdown": "5%", "budgets": {}, "max_repeats": 80}
GATE |= dict.fromkeys(("max_p90_slowdown", "max_first_slowdown", "max_memory_growth", "admit"))
TUNE = {"metric": "throughput", "budget": 600, "max_p99_ms": None, "max_memory_mb": None}

KEY = ("model_name", "backend_name", "lineage", "case", "board_id", "bsp_id")
CELL = ("model_name", "backend_name", "lineage", "board_id", "bsp_id")
PLACE = ("board_id", "bsp_id")
MEASURED = {"measured": KEY, "cell": CELL, "named case": ("model_name", "backend_name", "case"), "case": ("case",)}
MEASURED |= {"names": ("model_name", "backend_name"), "place": PLACE}
SKIPPED = {"skipped": KEY, "skipped cell": CELL, "place": PLACE}

JOBS = sa.table("jobs", sa.column("id"), sa.column("spec", sa.JSON), sa.column("gate"))
RUNS = sa.table(
    "runs",
    *(sa.column(name) for name in ("id", "state", "role", "verdict", "repeats_wanted", *KEY)),
    *(sa.column(name, sa.JSON) for name in ("spec", "heading", "error")),
    sa.column("finished_at", sa.DateTime),
)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("gate", sa.Text()))
    for rows in _pages(JOBS):
        _update(JOBS, [_job_changes(row) for row in rows if row.spec])
    op.create_index("ix_jobs_gate_id", "jobs", ["gate", "id"])
    op.add_column("runs", sa.Column("lineage", sa.Text(), nullable=False, server_default=""))
    versions: dict[str, dict[str, int]] = {}
    newest: dict[tuple[Any, ...], Json] = {}
    for rows in _pages(RUNS):
        changes = [_run_changes(row, versions) for row in rows]
        _update(RUNS, changes)
        for row, changed in zip(rows, changes, strict=True):
            _remember(newest, row._asdict() | changed)
    op.create_index("ix_runs_lineage_id", "runs", ["lineage", "id"])
    numbered = [(name, *pair) for name, known in versions.items() for pair in known.items()]
    op.bulk_insert(_create_versions(), [dict(zip(("name", "sha256", "version"), row, strict=True)) for row in numbered])
    op.drop_table("newest")
    op.bulk_insert(_create_newest(), list(newest.values()))


def _pages(table: sa.TableClause) -> Iterator[list[Any]]:
    last = 0
    query = sa.select(table).order_by(table.c.id).limit(ROWS_AT_ONCE)
    while rows := list(op.get_bind().execute(query.where(table.c.id > last))):
        yield rows
        last = rows[-1].id


def _update(table: sa.TableClause, changes: list[Json]) -> None:
    if changes:
        op.get_bind().execute(sa.update(table).where(table.c.id == sa.bindparam("row")), changes)


def _job_changes(job: Any) -> Json:
    spec = JOB | job.spec
    spec["boards"] = BOARDS | spec["boards"]
    spec["measure"] = MEASURE | spec.get("measure", {})
    spec["backends"] = {name: BACKEND | backend for name, backend in spec["backends"].items()}
    spec["models"] = {name: _model_with_defaults(MODEL | model) for name, model in spec["models"].items()}
    for key, defaults in (("verify", VERIFY), ("gate", GATE), ("tune", TUNE)):
        if spec[key] is not None:
            spec[key] = defaults | spec[key]
    return {"row": job.id, "spec": spec, "gate": "pending" if spec["gate"] else None}


def _model_with_defaults(model: Json) -> Json:
    compile_ = model["compile"] and COMPILE | model["compile"]
    return model | {"inputs": INPUTS | model.get("inputs", {}), "compile": compile_}


def _run_changes(run: Any, versions: dict[str, dict[str, int]]) -> Json:
    heading, model = run.heading, run.heading["model"]
    if model.get("name") and model.get("sha256"):
        known = versions.setdefault(model["name"], {})
        model["version"] = known.setdefault(model["sha256"], len(known) + 1)
    if run.spec:
        heading["backend"]["settings"] = _settings(run.spec)
    return {"row": run.id, "heading": heading, "lineage": _lineage(run.spec) if run.spec else run.case}


def _bundle_digest(bundle: Json | None) -> str | None:
    return value_digest({path: blob["sha256"] for path, blob in bundle["files"].items()}) if bundle else None


def _pacing(spec: Json) -> Json:
    return {key: value for key in ("soak", "rate", "governor") if (value := spec["measure"][key]) is not None}


def _lineage(spec: Json) -> str:
    sizes = [
        size
        for feed, declared in zip(spec["feeds"], spec["model"]["info"]["inputs"], strict=False)
        for size, axis in zip(feed["shape"], declared["shape"] or ["any"] * len(feed["shape"]), strict=False)
        if isinstance(axis, str)
    ]
    backend = {key: spec["backend"][key] for key in ("runtime", "unit")}
    backend |= {key: spec["backend"][key] for key, default in RUN_BACKEND.items() if spec["backend"][key] != default}
    named = {"model": spec["model"]["name"], "inputs": _bundle_digest(spec["model"]["inputs"])}
    return value_digest(named | {"signature": None, "sizes": sizes, "backend": backend} | _pacing(spec))[:16]


def _settings(spec: Json) -> dict[str, str]:
    """Without the artifacts, which were not part of a case."""
    backend = spec["backend"]
    settings = {key: backend[key] for key in ("provider", "delegate", "command")} | _pacing(spec)
    for key, bundle in (("tool", backend["tool"]), ("inputs", spec["model"]["inputs"])):
        settings[key] = (_bundle_digest(bundle) or "")[:8] or None
    settings["graph_cache"] = "on" if backend["graph_cache"] else None
    settings |= {f"{key}.{name}": value for key in ("options", "env") for name, value in backend[key].items()}
    secrets = secrets_in(backend["env"], backend["options"])
    return {name: without(secrets, str(value)) for name, value in settings.items() if value is not None}


def _remember(newest: dict[tuple[Any, ...], Json], run: Json) -> None:
    """Runs come oldest first."""
    ranked = run["state"] == "done" and run["verdict"] in ("verified", "partial")
    doubted = not ranked and run["role"] == "asked" and not run["heading"].get("imported_from")
    for level, told_apart in _levels(run).items():
        key = (
            {"level": level}
            | dict.fromkeys(KEY, "")
            | dict.fromkeys(PLACE, 0)
            | {name: run[name] for name in told_apart}
        )
        row = newest.setdefault(tuple(key.values()), key | {"first_run_id": run["id"]})
        row["run_id"] = run["id"]
        row["doubted_at"] = run["finished_at"] if doubted and level in ("measured", "lost") else None


def _levels(run: Json) -> dict[str, Any]:
    if not (run["board_id"] and run["bsp_id"]) or run["role"] == "baseline":
        return {}
    if run["state"] == "skipped":
        return SKIPPED if run["repeats_wanted"] else {}
    if run["error"] and run["error"]["fault"] != "job":
        return {"lost": KEY}
    return MEASURED if run["state"] in ("done", "failed") else {}


def _create_versions() -> sa.Table:
    return op.create_table(
        "model_versions",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("version", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("name", "sha256", name="pk_model_versions"),
        sa.UniqueConstraint("name", "version", name="uq_model_versions_name_version"),
    )


def _create_newest() -> sa.Table:
    table = op.create_table(
        "newest",
        *(sa.Column(name, INTEGER if name in PLACE else sa.Text(), nullable=False) for name in ("level", *KEY)),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("first_run_id", INTEGER, nullable=False),
        sa.Column("doubted_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_newest_run_id"),
        sa.PrimaryKeyConstraint("level", *KEY, name="pk_newest"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_newest_by_board", "newest", ["level", "board_id", "case"])
    op.create_index("ix_newest_by_bsp", "newest", ["level", "bsp_id", "board_id"])
    op.create_index("ix_newest_level_doubted_at", "newest", ["level", "doubted_at"])
    op.create_index("ix_newest_level_run_id", "newest", ["level", "run_id"])
    return table

"""What keeps pages quick with years of runs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Autogeneration knows nothing of these. A migration that rebuilds `jobs` on SQLite must make the trigger again.
JOB_SEARCH = {
    "sqlite": [
        "CREATE VIRTUAL TABLE job_search USING fts5(name, labels, content='', tokenize='trigram')",
        "CREATE TRIGGER job_search_insert AFTER INSERT ON jobs BEGIN "
        "INSERT INTO job_search (rowid, name, labels) VALUES (new.id, new.name, new.labels); END",
    ],
    "postgresql": [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        "CREATE INDEX job_search ON jobs USING gin (name gin_trgm_ops, (labels::text) gin_trgm_ops)",
    ],
}


def upgrade() -> None:
    op.create_table(
        "newest",
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("model_name", sa.Text(), nullable=False),
        sa.Column("backend_name", sa.Text(), nullable=False),
        sa.Column("case", sa.Text(), nullable=False),
        sa.Column("board_id", INTEGER, nullable=False),
        sa.Column("bsp_id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("first_run_id", INTEGER, nullable=False),
        sa.Column("doubted_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_newest_run_id"),
        sa.PrimaryKeyConstraint("level", "model_name", "backend_name", "case", "board_id", "bsp_id", name="pk_newest"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_newest_level_run_id", "newest", ["level", "run_id"])
    op.create_index("ix_newest_level_doubted_at", "newest", ["level", "doubted_at"])
    op.create_index("ix_newest_by_board", "newest", ["level", "board_id", "case"])
    op.create_index("ix_newest_by_bsp", "newest", ["level", "bsp_id", "board_id"])
    op.create_index("ix_runs_case_bsp_id_board_id_id", "runs", ["case", "bsp_id", "board_id", "id"])
    op.create_index("ix_events_kind_id", "events", ["kind", "id"])
    for statement in JOB_SEARCH[op.get_bind().dialect.name]:
        op.execute(statement)

"""Records of launches, and the judgements that were replaced."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "board_states",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("state", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_board_states"),
    )
    op.create_table(
        "records",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("format", INTEGER, nullable=False),
        sa.Column("board_state", sa.Text(), nullable=False),
        sa.Column("seconds", sa.Double()),
        sa.Column("series", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["board_state"], ["board_states.digest"], name="fk_records_board_state"),
        sa.PrimaryKeyConstraint("id", name="pk_records"),
    )
    # Alembic would copy the whole table to add a foreign key on SQLite.
    integer = INTEGER.compile(op.get_bind().dialect)
    op.execute(f"ALTER TABLE repeats ADD record_id {integer} CONSTRAINT fk_repeats_record_id REFERENCES records (id)")
    op.add_column("repeats", sa.Column("command", sa.Text()))
    op.create_table(
        "earlier_judgements",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("judgement", sa.JSON(), nullable=False),
        sa.Column("replaced_at", sa.DateTime(), nullable=False),
        sa.Column("replaced_by_rule", sa.Text()),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_earlier_judgements_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_earlier_judgements"),
    )
    op.create_index("ix_earlier_judgements_run_id", "earlier_judgements", ["run_id"])

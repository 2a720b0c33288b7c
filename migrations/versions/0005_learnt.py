"""What was learnt of each board under each BSP, and the files that a calibrating job's processes left."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "learnt",
        sa.Column("board_id", INTEGER, nullable=False),
        sa.Column("bsp_id", INTEGER, nullable=False),
        sa.Column("learnt", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["board_id"], ["boards.id"], name="fk_learnt_board_id"),
        sa.ForeignKeyConstraint(["bsp_id"], ["bsps.id"], name="fk_learnt_bsp_id"),
        sa.PrimaryKeyConstraint("board_id", "bsp_id", name="pk_learnt"),
    )
    op.add_column("repeats", sa.Column("files", sa.JSON()))

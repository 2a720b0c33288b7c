"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "bsps",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("fingerprint", sa.Text()),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("facts", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_bsps"),
        sa.UniqueConstraint("fingerprint", name="uq_bsps_fingerprint"),
    )
    op.create_index("ix_bsps_label", "bsps", ["label"])
    op.create_table(
        "compiled",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("bundle", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_compiled"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("webhook", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("subject", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
    )
    op.create_index("ix_deliveries_webhook_due_at", "deliveries", ["webhook", "due_at"])
    op.create_table(
        "errands",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("answer", sa.JSON()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_errands"),
    )
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_secrets"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime()),
        sa.Column("revoked_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
    )
    op.create_table(
        "webhooks",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("topics", sa.JSON(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_webhooks"),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sites", sa.JSON(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_workers"),
    )
    op.create_table(
        "audit",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("token_id", INTEGER),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], name="fk_audit_token_id"),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_table(
        "boards",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("key_file", sa.Text()),
        sa.Column("python", sa.Text()),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("host_keys", sa.JSON(), nullable=False),
        sa.Column("host_key_policy", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("bsp_id", INTEGER, nullable=False),
        sa.Column("facts", sa.JSON(), nullable=False),
        sa.Column("inventory", sa.JSON(), nullable=False),
        sa.Column("folder", sa.Text()),
        sa.Column("free_bytes", sa.BigInteger()),
        sa.Column("temperature_c", sa.Double()),
        sa.Column("units", sa.JSON(), nullable=False),
        sa.Column("probed_at", sa.DateTime(), nullable=False),
        sa.Column("flashable", sa.JSON(), nullable=False),
        sa.Column("flash_put_off_at", sa.DateTime()),
        sa.Column("removed_at", sa.DateTime()),
        sa.Column("health", sa.Text(), nullable=False),
        sa.Column("health_reason", sa.Text()),
        sa.Column("failures", INTEGER, nullable=False),
        sa.Column("check_at", sa.DateTime()),
        sa.Column("awaited_until", sa.DateTime()),
        sa.Column("recovery_tried_at", sa.DateTime()),
        sa.Column("running_batch_id", INTEGER),
        sa.Column("checker", sa.Text()),
        sa.Column("checker_until", sa.DateTime()),
        sa.Column("reserved_by_id", INTEGER),
        sa.Column("reserved_until", sa.DateTime()),
        sa.Column("reserved_for", sa.Text()),
        sa.Column("maintenance", sa.Text()),
        sa.ForeignKeyConstraint(["bsp_id"], ["bsps.id"], name="fk_boards_bsp_id"),
        sa.ForeignKeyConstraint(["reserved_by_id"], ["tokens.id"], name="fk_boards_reserved_by_id"),
        sa.PrimaryKeyConstraint("id", name="pk_boards"),
        sa.UniqueConstraint("name", name="uq_boards_name"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("priority", INTEGER, nullable=False),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("source", sa.Text()),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("token_id", INTEGER),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("cancelled_at", sa.DateTime()),
        sa.Column("finished_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], name="fk_jobs_token_id"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("token_id", "idempotency_key", name="uq_jobs_token_id_idempotency_key"),
    )
    op.create_index("ix_jobs_state_id", "jobs", ["state", "id"])
    op.create_table(
        "login_links",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("token_id", INTEGER, nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], name="fk_login_links_token_id"),
        sa.PrimaryKeyConstraint("digest", name="pk_login_links"),
    )
    op.create_table(
        "baselines",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("run_ids", sa.JSON(), nullable=False),
        sa.Column("promoted_by", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("promoted_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_baselines_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_baselines"),
    )
    op.create_index("ix_baselines_name_id", "baselines", ["name", "id"])
    op.create_table(
        "batches",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("priority", INTEGER, nullable=False),
        sa.Column("candidates", sa.JSON(), nullable=False),
        sa.Column("compilation", sa.JSON(none_as_null=True)),
        sa.Column("wanted_bsps", sa.JSON()),
        sa.Column("board_id", INTEGER),
        sa.Column("worker", sa.Text()),
        sa.Column("fence", INTEGER, nullable=False),
        sa.Column("expires_at", sa.DateTime()),
        sa.Column("queue_seconds", sa.Double(), nullable=False),
        sa.Column("failed_attempts", INTEGER, nullable=False),
        sa.Column("cancelling", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["board_id"], ["boards.id"], name="fk_batches_board_id"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_batches_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_batches"),
    )
    op.create_index("ix_batches_job_id", "batches", ["job_id"])
    op.create_index("ix_batches_state_expires_at", "batches", ["state", "expires_at"])
    op.create_index(
        "uq_batches_one_per_board",
        "batches",
        ["board_id"],
        unique=True,
        sqlite_where=sa.text("state = 'running'"),
        postgresql_where=sa.text("state = 'running'"),
    )
    op.create_table(
        "events",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("job_id", INTEGER),
        sa.Column("board_id", INTEGER),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("bsp_before_id", INTEGER),
        sa.Column("bsp_after_id", INTEGER),
        sa.ForeignKeyConstraint(["board_id"], ["boards.id"], name="fk_events_board_id"),
        sa.ForeignKeyConstraint(["bsp_after_id"], ["bsps.id"], name="fk_events_bsp_after_id"),
        sa.ForeignKeyConstraint(["bsp_before_id"], ["bsps.id"], name="fk_events_bsp_before_id"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_events_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
    )
    op.create_index("ix_events_board_id_kind_id", "events", ["board_id", "kind", "id"])
    op.create_index("ix_events_job_id_id", "events", ["job_id", "id"])
    op.create_index("ix_events_kind_id", "events", ["kind", "id"])
    op.create_table(
        "schedules",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("token_id", INTEGER, nullable=False),
        sa.Column("cron", sa.Text()),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("on_bsp_change", sa.Boolean(), nullable=False),
        sa.Column("next_at", sa.DateTime()),
        sa.Column("last_job_id", INTEGER),
        sa.Column("last_problem", sa.Text()),
        sa.ForeignKeyConstraint(["last_job_id"], ["jobs.id"], name="fk_schedules_last_job_id"),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], name="fk_schedules_token_id"),
        sa.PrimaryKeyConstraint("id", name="pk_schedules"),
        sa.UniqueConstraint("name", name="uq_schedules_name"),
    )
    op.create_table(
        "runs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("batch_id", INTEGER),
        sa.Column("board_id", INTEGER),
        sa.Column("bsp_id", INTEGER),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("case", sa.Text(), nullable=False),
        sa.Column("model_name", sa.Text(), nullable=False),
        sa.Column("backend_name", sa.Text(), nullable=False),
        sa.Column("heading", sa.JSON(), nullable=False),
        sa.Column("spec", sa.JSON()),
        sa.Column("route", sa.JSON()),
        sa.Column("places", sa.JSON()),
        sa.Column("command", sa.Text()),
        sa.Column("command_files", sa.JSON()),
        sa.Column("repeats_wanted", INTEGER, nullable=False),
        sa.Column("repeats_done", INTEGER, nullable=False),
        sa.Column("board_losses", INTEGER, nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("error", sa.JSON()),
        sa.Column("version", sa.Text()),
        sa.Column("numbers", sa.JSON()),
        sa.Column("judgement", sa.JSON()),
        sa.Column("verdict", sa.Text()),
        sa.Column("finished_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name="fk_runs_batch_id"),
        sa.ForeignKeyConstraint(["board_id"], ["boards.id"], name="fk_runs_board_id"),
        sa.ForeignKeyConstraint(["bsp_id"], ["bsps.id"], name="fk_runs_bsp_id"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_runs_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
    )
    op.create_index("ix_runs_batch_id", "runs", ["batch_id"])
    op.create_index("ix_runs_board_id_id", "runs", ["board_id", "id"])
    op.create_index("ix_runs_case_bsp_id_board_id_id", "runs", ["case", "bsp_id", "board_id", "id"])
    op.create_index("ix_runs_case_id", "runs", ["case", "id"])
    op.create_index("ix_runs_job_id", "runs", ["job_id"])
    op.create_index("ix_runs_model_name_id", "runs", ["model_name", "id"])
    op.create_table(
        "triggers",
        sa.Column("schedule_id", INTEGER, nullable=False),
        sa.Column("event_id", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name="fk_triggers_event_id"),
        sa.ForeignKeyConstraint(["schedule_id"], ["schedules.id"], name="fk_triggers_schedule_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("schedule_id", "event_id", name="pk_triggers"),
    )
    op.create_table(
        "waiting",
        sa.Column("batch_id", INTEGER, nullable=False),
        sa.Column("board_id", INTEGER, nullable=False),
        sa.Column("rank", INTEGER, nullable=False),
        sa.Column("turn", INTEGER, nullable=False),
        sa.Column("submitter_id", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name="fk_waiting_batch_id"),
        sa.ForeignKeyConstraint(["board_id"], ["boards.id"], name="fk_waiting_board_id"),
        sa.PrimaryKeyConstraint("batch_id", "board_id", name="pk_waiting"),
    )
    op.create_index("ix_waiting_board_id_rank_turn_batch_id", "waiting", ["board_id", "rank", "turn", "batch_id"])
    op.create_index(
        "ix_waiting_board_id_submitter_id_rank_turn", "waiting", ["board_id", "submitter_id", "rank", "turn"]
    )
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
    op.create_index("ix_newest_by_board", "newest", ["level", "board_id", "case"])
    op.create_index("ix_newest_by_bsp", "newest", ["level", "bsp_id", "board_id"])
    op.create_index("ix_newest_level_doubted_at", "newest", ["level", "doubted_at"])
    op.create_index("ix_newest_level_run_id", "newest", ["level", "run_id"])
    op.create_table(
        "repeats",
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("status", INTEGER),
        sa.Column("reading", sa.JSON(), nullable=False),
        sa.Column("conditions", sa.JSON(), nullable=False),
        sa.Column("outputs", sa.LargeBinary()),
        sa.Column("stdout", sa.Text(), nullable=False),
        sa.Column("stderr", sa.Text(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_repeats_run_id"),
        sa.PrimaryKeyConstraint("run_id", "purpose", "number", name="pk_repeats"),
    )

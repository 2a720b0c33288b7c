"""An index for searching jobs by any part of their names and labels."""

from alembic import op

revision = "0002"
down_revision = "0001"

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
    for statement in JOB_SEARCH[op.get_bind().dialect.name]:
        op.execute(statement)

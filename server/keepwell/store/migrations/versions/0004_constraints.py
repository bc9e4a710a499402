"""CHECK constraints, the foreign keys of successors and histories, NOTIFY for workers, and an index of rules."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

KINDS = ("fact", "decision", "preference", "constraint", "failure", "event", "take", "todo", "handoff")
STATUSES = ("active", "contested", "superseded", "retracted")

# An import takes a link's kind, a verdict and an event as the file has them, so those stay unchecked.
CHOICES = [
    ("memories", "type", ("world", "experience")),
    ("memories", "kind", KINDS),
    ("memories", "origin", ("retained", "captured", "imported", "inferred")),
    ("observations", "kind", KINDS),
    ("observations", "status", STATUSES),
    ("history", "status", STATUSES),
    ("mental_model_versions", "mode", ("extractive", "llm")),
    ("jobs", "kind", ("embed", "index", "judge", "rejudge", "extract", "review", "refresh")),
    ("digests", "source", ("git", "transcripts", "captured")),
    ("digests", "status", ("held", "applied", "rejected", "undone")),
    ("digest_items", "kind", KINDS),
    ("findings", "state", ("ok", "unknown", "warning", "failure")),
    ("access_keys", "access", ("read", "write", "admin")),
]

REFERENCES = [
    ("observations", "superseded_by", "observations"),
    ("history", "other", "observations"),
    ("history", "memory", "memories"),
    ("history", "worded_by", "memories"),
]

NOTIFY = """
    CREATE FUNCTION notify_workers() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        NOTIFY keepwell_jobs;
        RETURN NULL;
    END $$
"""
# A job that ends may be what another waits for. Only a claim, which counts an attempt, makes no work.
TRIGGERS = [
    "CREATE TRIGGER jobs_come_and_go AFTER INSERT OR DELETE ON jobs FOR EACH ROW EXECUTE FUNCTION notify_workers()",
    """CREATE TRIGGER jobs_change AFTER UPDATE ON jobs FOR EACH ROW
       WHEN (new.attempts <= old.attempts) EXECUTE FUNCTION notify_workers()""",
]


def upgrade() -> None:
    for table, column, choices in CHOICES:
        op.create_check_constraint(f"{table}_{column}_check", table, sa.column(column).in_(choices))
    # Erasures and imports used to leave references to records that are gone.
    for table, column, target in REFERENCES:
        op.execute(
            f"""UPDATE {table} t SET {column} = NULL WHERE {column} IS NOT NULL
                AND NOT EXISTS (SELECT FROM {target} named WHERE named.bank = t.bank AND named.id = t.{column})"""
        )
    for table, column, target in REFERENCES:
        is_set = sa.text(f"{column} IS NOT NULL")
        op.create_index(f"{table}_{column}", table, ["bank", column], postgresql_where=is_set)
        op.create_foreign_key(
            None, table, target, ["bank", column], ["bank", "id"], deferrable=True, initially="DEFERRED"
        )
    is_rule = sa.text("kind IN ('constraint', 'preference') AND status IN ('active', 'contested')")
    op.create_index("observations_rules", "observations", ["bank", "last_said_at"], postgresql_where=is_rule)
    for statement in (NOTIFY, *TRIGGERS):
        op.execute(statement)

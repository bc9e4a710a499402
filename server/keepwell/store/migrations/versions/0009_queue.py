"""The jobs that a large retain leaves, and a queue through which workers step from bank to bank."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

KINDS = ("embed", "link", "pack", "index", "judge", "rejudge", "extract", "review", "refresh")


def upgrade() -> None:
    op.drop_constraint("jobs_kind_check", "jobs")
    op.create_check_constraint("jobs_kind_check", "jobs", sa.column("kind").in_(KINDS))
    op.drop_column("jobs", "turn")  # and with it both indexes
    op.create_index("jobs_of_kind", "jobs", ["bank", "kind"])
    op.create_index("jobs_queue", "jobs", ["kind", "bank", "id"], postgresql_where=sa.text("NOT failed"))
    op.create_index("jobs_due", "jobs", ["due_at"], postgresql_where=sa.text("NOT failed"))

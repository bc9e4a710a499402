"""One memory can give a belief several pieces of evidence."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_constraint("evidence_pkey", "evidence")
    op.create_primary_key("evidence_pkey", "evidence", ["bank", "observation", "memory", "start"])

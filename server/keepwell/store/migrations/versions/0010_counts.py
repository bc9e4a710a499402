"""Indexes from which a bank's memories are counted by type, and its beliefs by status."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    is_experience = sa.text("type = 'experience' AND retired_at IS NULL")
    op.create_index("memories_experiences", "memories", ["bank"], postgresql_where=is_experience)
    is_inactive = sa.text("status <> 'active'")
    op.create_index("observations_inactive", "observations", ["bank", "status"], postgresql_where=is_inactive)

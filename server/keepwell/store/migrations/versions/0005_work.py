"""Indexes for the open to-dos and the current handoffs, which every brief reads."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    is_open = sa.text("kind = 'todo' AND status IN ('active', 'contested')")
    op.create_index("observations_todos", "observations", ["bank", "last_said_at"], postgresql_where=is_open)
    is_current = sa.text("kind = 'handoff' AND retired_at IS NULL")
    op.create_index("memories_handoffs", "memories", ["bank", "said_at"], postgresql_where=is_current)

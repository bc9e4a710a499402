"""An operation can be cancelled, and retried later."""

from alembic import op
from sqlalchemy import Column
from sqlalchemy.dialects.postgresql import JSONB

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("requests", Column("cancelled_jobs", JSONB))

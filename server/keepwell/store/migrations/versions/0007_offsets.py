"""The speaker's offset is kept, so that a day can be shown as it was for them. Earlier records stay in UTC."""

from alembic import op
from sqlalchemy import Column, SmallInteger, text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for table in ("memories", "observations"):
        op.add_column(table, Column("utc_offset", SmallInteger, nullable=False, server_default=text("0")))

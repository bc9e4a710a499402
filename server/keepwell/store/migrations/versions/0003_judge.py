"""Doubts, end dates and withdrawn evidence. Every memory is queued to be judged again."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_table("observation_keys")
    op.add_column("observations", sa.Column("passing", sa.Boolean, nullable=False, server_default="false"))
    op.add_column("observations", sa.Column("ends_at", sa.DateTime(timezone=True)))
    op.add_column("evidence", sa.Column("withdrawn_at", sa.DateTime(timezone=True)))
    op.create_index("observations_text", "observations", ["bank", sa.text("hashtext(text)")])
    op.create_index(
        "observations_ending",
        "observations",
        ["ends_at"],
        postgresql_where=sa.text("ends_at > last_said_at AND status IN ('active', 'contested')"),
    )
    op.create_table(
        "doubts",
        sa.Column("bank", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("memory", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("belief_bank", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("belief", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("successor", sa.BigInteger),
        sa.Column("start", sa.Integer, nullable=False),
        sa.Column("stop", sa.Integer, nullable=False),
        sa.Column("chance", sa.Float, nullable=False),
        sa.Column("dismissed", sa.Boolean, nullable=False),
        _part_of("memories", "bank", "memory"),
        _part_of("observations", "belief_bank", "belief"),
        _part_of("observations", "bank", "successor"),
    )
    op.create_index("doubts_belief", "doubts", ["belief_bank", "belief"])
    op.create_index("doubts_successor", "doubts", ["bank", "successor"])
    op.execute(
        """INSERT INTO jobs (bank, kind, records, turn)
           SELECT bank, 'rejudge', array_agg(id ORDER BY serial), serial / 32
           FROM memories WHERE retired_at IS NULL GROUP BY bank, serial / 32 ORDER BY bank, serial / 32"""
    )


def _part_of(table: str, bank: str, column: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([bank, column], [f"{table}.bank", f"{table}.id"], ondelete="CASCADE")

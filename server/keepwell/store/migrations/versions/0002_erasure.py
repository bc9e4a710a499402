"""One memory can give a belief several pieces of evidence, and no template chooses to store secrets."""

from alembic import op

revision = "0002"
down_revision = "0001"


# The project-manager template wrote down the default of its day, which was no choice of the user's.
UNCHOSEN_DEFENSE = """
    UPDATE banks b SET policy = policy - 'defense'
    WHERE policy ->> 'defense' = 'warn' AND (
        mission = 'A project''s running record. Keep decisions, owners, deadlines, dependencies, risks and what changed.'
        OR EXISTS (
            SELECT FROM directives d WHERE d.bank = b.id
            AND d.content = 'Name the owner and the date of every commitment, or say that it has none.'))
"""


def upgrade() -> None:
    op.execute(UNCHOSEN_DEFENSE)
    op.drop_constraint("evidence_pkey", "evidence")
    op.create_primary_key("evidence_pkey", "evidence", ["bank", "observation", "memory", "start"])

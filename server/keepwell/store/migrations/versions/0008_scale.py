"""What keeps a large bank quick: postings joined into segments, and what the bank's own indexes need."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

# The hashes of the ASCII words in some texts, in any case and read through backslash escapes.
# Where another character may be read as an ASCII letter, as "ß" is, the word "keepwellfolded" takes its place.
# Its high cost tells the planner to prefer an index to calling it.
WORDS = r"""
    CREATE FUNCTION keepwell_words(texts text[]) RETURNS integer[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE COST 10000 AS $$
        SELECT ARRAY(
            SELECT hashtext(word)
            FROM regexp_replace(
                     array_to_string(texts, ' ') COLLATE "C",
                     '[\u00df\u017f\u1e9e\u212a\ufb00-\ufb06]|\\u(00[3-7dD]|017|1[eE]9|212|[fF][bB]0)',
                     ' keepwellfolded ', 'g'
                 ) marked,
                 regexp_replace(marked, '\\([nrt]|u[0-9a-fA-F]{4})', ' ', 'g') plain,
                 unnest(regexp_split_to_array(lower(plain), '[^a-z0-9]+')) word
            WHERE word <> ''
        )
    $$
"""


def upgrade() -> None:
    op.execute("ALTER TABLE postings ALTER entries SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)")
    op.execute(
        """WITH taken AS (
               DELETE FROM postings USING banks WHERE bank = id AND block / 32 < next_serial / 8192
               RETURNING bank, term, block, entries
           )
           INSERT INTO postings
           SELECT bank, term, block / 32 * 32, string_agg(entries, '' ORDER BY block) FROM taken GROUP BY 1, 2, 3"""
    )
    op.create_index("postings_block", "postings", ["bank", "block"], postgresql_where=sa.text("block >= 0"))
    op.create_index(
        "memories_replaced",
        "memories",
        ["bank", "retired_at", "said_at"],
        postgresql_where=sa.text("retired_at IS NOT NULL"),
    )
    op.execute(WORDS)
    # A bank that has its vector index keeps it, and is given the others by a job.
    op.execute(
        """WITH large AS (UPDATE banks SET indexed = false WHERE indexed RETURNING id)
           INSERT INTO jobs (bank, kind, records, turn) SELECT id, 'index', '{}', 0 FROM large"""
    )

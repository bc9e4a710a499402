"""Queries for the LLM's work: what it has spent, what it has read, and what its judge decided."""

from collections.abc import Sequence
from dataclasses import dataclass

from keepwell.store.database import Session


@dataclass(frozen=True, slots=True)
class Usage:
    calls: int = 0
    failures: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dropped_facts: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


async def record_call(db: Session, bank: int, spent: Usage, error: str | None) -> None:
    await db.run(
        """INSERT INTO llm_usage AS u SELECT id, current_date, :calls, :failures, :input, :output, 0, :error
           FROM banks WHERE id = :bank
           ON CONFLICT (bank, day) DO UPDATE SET calls = u.calls + :calls, failures = u.failures + :failures,
               input_tokens = u.input_tokens + :input, output_tokens = u.output_tokens + :output,
               last_error = :error""",
        bank=bank,
        calls=spent.calls,
        failures=spent.failures,
        input=spent.input_tokens,
        output=spent.output_tokens,
        error=error,
    )


async def record_dropped(db: Session, bank: int, facts: int) -> None:
    await db.run(
        """INSERT INTO llm_usage AS u (bank, day, dropped_facts) VALUES (:bank, current_date, :facts)
           ON CONFLICT (bank, day) DO UPDATE SET dropped_facts = u.dropped_facts + :facts""",
        bank=bank,
        facts=facts,
    )


async def tokens_today(db: Session) -> int:
    """By all banks together."""
    spent = await db.value(
        """SELECT sum(u.tokens) FROM banks b, LATERAL (
               SELECT input_tokens + output_tokens tokens FROM llm_usage
               WHERE bank = b.id AND day = current_date OFFSET 0) u"""
    )
    return int(spent or 0)


async def usage(db: Session, bank: int) -> tuple[Usage, Usage, str | None]:
    """Today's, all days', and the error of the latest call."""
    rows = await db.rows(
        """SELECT day = current_date, last_error, calls, failures, input_tokens, output_tokens, dropped_facts
           FROM llm_usage WHERE bank = :bank ORDER BY day DESC""",
        bank=bank,
    )
    if not rows:
        return Usage(), Usage(), None
    total = Usage(*map(sum, zip(*(row[2:] for row in rows), strict=True)))
    return Usage(*rows[0][2:]) if rows[0][0] else Usage(), total, rows[0][1]


_UNREAD = """
    m.retired_at IS NULL AND m.origin <> 'inferred'
    AND NOT EXISTS (SELECT FROM extractions WHERE bank = :bank AND memory = m.id OFFSET 0)"""


async def unread_among(db: Session, bank: int, ids: Sequence[int]) -> list[int]:
    sql = f"SELECT id FROM memories m WHERE bank = :bank AND id = ANY(:ids) AND {_UNREAD} ORDER BY id"
    return await db.column(sql, bank=bank, ids=ids)


async def unread(db: Session, bank: int) -> list[int]:
    """The memories that the LLM has not read, and for which no job waits."""
    return await db.column(
        f"""SELECT id FROM memories m WHERE bank = :bank AND {_UNREAD}
            EXCEPT SELECT unnest(records) FROM jobs WHERE bank = :bank AND kind = 'extract' AND NOT failed
            ORDER BY 1""",
        bank=bank,
    )


async def mark_read(db: Session, bank: int, ids: Sequence[int]) -> None:
    sql = "INSERT INTO extractions SELECT :bank, unnest(CAST(:ids AS bigint[])) ON CONFLICT DO NOTHING"
    await db.run(sql, bank=bank, ids=ids)


async def drop_failed_jobs(db: Session, bank: int) -> None:
    sql = "DELETE FROM jobs WHERE bank = :bank AND kind IN ('extract', 'review') AND failed"
    await db.run(sql, bank=bank)


async def disputes(db: Session, bank: int) -> list[list[int]]:
    """Each contested belief, followed by its earlier rivals."""
    return await db.column(
        """SELECT id || earlier FROM observations, LATERAL (
               SELECT array_agg(rival) earlier FROM unnest(contested_by) rival WHERE rival < id) rivals
           WHERE bank = :bank AND status = 'contested' AND earlier IS NOT NULL ORDER BY id""",
        bank=bank,
    )


async def sources_of(db: Session, bank: int, memory: int) -> list[int]:
    """What a memory was inferred from."""
    sql = "SELECT target FROM links WHERE bank = :bank AND source = :id AND kind = 'derived'"
    return await db.column(sql, bank=bank, id=memory)

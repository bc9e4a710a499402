"""Queries for the LLM's work: what it has spent, what it has read, and what its judge decided."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import (
    except_,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from keepwell.store import tables
from keepwell.store.database import Session
from keepwell.store.expressions import (
    BANK,
    among,
    columns,
    has_row,
    lookup,
)
from keepwell.store.tables import banks, extractions, jobs, links, llm_usage, memories, observations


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
    counts = {name: getattr(spent, name) for name in ("calls", "failures", "input_tokens", "output_tokens")}
    await _add_to_today(db, bank, counts, last_error=error)


async def record_dropped(db: Session, bank: int, facts: int) -> None:
    await _add_to_today(db, bank, {"dropped_facts": facts})


async def _add_to_today(db: Session, bank: int, counts: dict[str, int], **replaced: str | None) -> None:
    """Does nothing if the bank has been deleted."""
    given = {**counts, **replaced}
    values = [literal(value, llm_usage.c[name].type) for name, value in given.items()]
    row = select(banks.c.id, func.current_date(), *values).where(banks.c.id == bank)
    row = row.with_for_update(read=True, key_share=True)
    new = insert(llm_usage).from_select(["bank", "day", *given], row)
    sums = {name: llm_usage.c[name] + new.excluded[name] for name in counts}
    await db.run(new.on_conflict_do_update(index_elements=["bank", "day"], set_={**sums, **replaced}))


async def tokens_today(db: Session) -> int:
    """By all banks together."""
    today = lookup(llm_usage, llm_usage.c.bank == banks.c.id, llm_usage.c.day == func.current_date())
    spent = await db.value(
        select(func.sum(today.c.input_tokens + today.c.output_tokens)).select_from(banks, today)
    )
    return int(spent or 0)


async def usage(db: Session, bank: int) -> tuple[Usage, Usage, str | None]:
    """Today's, all days', and the error of the latest call."""
    query = select(
        (llm_usage.c.day == func.current_date()).label("is_today"),
        llm_usage.c.last_error,
        *columns(Usage, llm_usage),
    )
    rows = await db.rows(query.where(llm_usage.c.bank == bank).order_by(llm_usage.c.day.desc()))
    if not rows:
        return Usage(), Usage(), None
    latest = rows[0]
    today = Usage(*latest[2:]) if latest.is_today else Usage()
    total = Usage(*map(sum, zip(*(row[2:] for row in rows), strict=True)))
    return today, total, latest.last_error


_UNREAD = select(memories.c.id).where(
    memories.c.bank == BANK,
    tables.IS_CURRENT,
    memories.c.origin != "inferred",
    ~has_row(extractions, extractions.c.bank == BANK, extractions.c.memory == memories.c.id),
)


async def unread_among(db: Session, bank: int, ids: Sequence[int]) -> list[int]:
    return await db.column(_UNREAD.where(among(memories.c.id, ids)).order_by(memories.c.id), bank=bank)


async def unread(db: Session, bank: int) -> list[int]:
    """The memories that the LLM has not read, and for which no job waits."""
    queued = select(func.unnest(jobs.c.records)).where(
        jobs.c.bank == BANK, jobs.c.kind == "extract", ~jobs.c.failed
    )
    return sorted(await db.column(except_(_UNREAD, queued), bank=bank))


async def mark_read(db: Session, bank: int, ids: Sequence[int]) -> None:
    await db.run_each(
        insert(extractions).on_conflict_do_nothing(), [{"bank": bank, "memory": memory} for memory in ids]
    )


async def drop_failed_jobs(db: Session, bank: int) -> None:
    await db.run(
        jobs.delete().where(jobs.c.bank == bank, among(jobs.c.kind, ["extract", "review"]), jobs.c.failed)
    )


async def disputes(db: Session, bank: int) -> list[list[int]]:
    """Each contested belief, followed by its earlier rivals."""
    query = select(observations.c.id, observations.c.contested_by).where(
        observations.c.bank == bank, tables.IS_CONTESTED
    )
    found = []
    for belief, rivals in await db.rows(query.order_by(observations.c.id)):
        earlier = [rival for rival in rivals if rival < belief]
        if earlier:
            found.append([belief, *earlier])
    return found


async def sources_of(db: Session, bank: int, memory: int) -> list[int]:
    """What a memory was inferred from."""
    return await db.column(
        select(links.c.target).where(
            links.c.bank == bank, links.c.source == memory, links.c.kind == "derived"
        )
    )

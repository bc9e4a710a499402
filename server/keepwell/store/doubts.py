"""Queries on doubts. A doubt links a belief to a later memory that may outdate it, and retires nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from sqlalchemy import (
    Executable,
    Integer,
    any_,
    bindparam,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from keepwell.store import tables
from keepwell.store.database import Precompiled, Session, row_of
from keepwell.store.expressions import (
    BANK,
    IDS,
    Conditions,
    among,
    array_parameter,
    columns,
    each,
    lookup,
)
from keepwell.store.filters import Filter
from keepwell.store.records import Doubt
from keepwell.store.tables import doubts, evidence, observations


@dataclass(frozen=True, slots=True)
class LaterWords(Doubt):
    """A doubt, with its bank and what its memory says."""

    bank: int
    text: str
    heading: str | None
    said_at: datetime
    utc_offset: int


def _save() -> Executable:
    given = {column.name: bindparam(column.name, type_=column.type) for column in doubts.c}
    belief_exists = (observations.c.bank == given["belief_bank"], observations.c.id == given["belief"])
    row = select(*given.values()).where(*belief_exists).with_for_update(read=True, key_share=True)
    new = insert(doubts).from_select(list(given), row)
    changes = {
        "chance": func.greatest(doubts.c.chance, new.excluded.chance),
        "dismissed": doubts.c.dismissed | new.excluded.dismissed,
    }
    return new.on_conflict_do_update(index_elements=list(doubts.primary_key), set_=changes)


_SAVE = _save()


async def save(db: Session, bank: int, doubts: Sequence[Doubt]) -> None:
    """One that was dismissed stays so. A linked bank's belief may have been erased meanwhile."""
    await db.run_each(_SAVE, [row_of(doubt, bank=bank) for doubt in doubts])


@cache
def _about(conditions: Conditions) -> Precompiled:
    memories, wanted = tables.memories, each(id=IDS)
    doubt = lookup(
        doubts,
        doubts.c.belief_bank == BANK,
        doubts.c.belief == wanted.c.id,
        doubts.c.bank == any_(array_parameter("banks", Integer)),
        ~doubts.c.dismissed,
    )
    memory = lookup(memories, memories.c.bank == doubt.c.bank, memories.c.id == doubt.c.memory, *conditions)
    query = select(
        *columns(Doubt, doubt),
        doubt.c.bank,
        memory.c.text,
        memory.c.heading,
        memory.c.said_at,
        memory.c.utc_offset,
    ).select_from(wanted, doubt, memory)
    return Precompiled(query)  # saves 0.1 ms, and a recall may run it four times


async def about(
    db: Session, banks: Sequence[int], belief_bank: int, beliefs: Collection[int], only: Filter
) -> list[LaterWords]:
    """The open doubts that these banks hold about the beliefs, from memories that the filter's tags and time admit."""
    query = _about((only.time_condition, *only.tag_conditions))
    return await db.all(LaterWords, query, banks=banks, bank=belief_bank, ids=list(beliefs), **only.values)


_RAISED_BY = select(*columns(Doubt, doubts)).where(
    doubts.c.bank == BANK, doubts.c.memory == any_(IDS), ~doubts.c.dismissed
)


async def raised_by(db: Session, bank: int, memories: Collection[int]) -> list[Doubt]:
    return await db.all(Doubt, _RAISED_BY, bank=bank, ids=list(memories))


_SUPPORT = lookup(evidence, evidence.c.bank == BANK, evidence.c.memory == doubts.c.memory)
_SEPARATIONS = (
    select(doubts.c.belief, _SUPPORT.c.observation)
    .select_from(doubts, _SUPPORT)
    .where(
        doubts.c.belief_bank == bindparam("belief_bank"),
        doubts.c.belief == any_(IDS),
        doubts.c.bank == BANK,
        doubts.c.dismissed,
    )
)


async def separations(
    db: Session, bank: int, belief_bank: int, beliefs: Collection[int]
) -> set[tuple[int, int]]:
    """Each of these beliefs with each belief of the bank that a caller said holds beside it."""
    rows = await db.rows(_SEPARATIONS, bank=bank, belief_bank=belief_bank, ids=list(beliefs))
    return {(belief, other) for belief, other in rows}


async def drop(db: Session, bank: int, belief: int, memories: Collection[int]) -> None:
    await db.run(
        doubts.delete().where(
            doubts.c.bank == bank,
            among(doubts.c.memory, memories),
            doubts.c.belief_bank == bank,
            doubts.c.belief == belief,
        )
    )

"""Memories in the order said, for lists and for looking up a commit or a ticket."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import and_, func, or_, select, tuple_

from keepwell.store.database import Session
from keepwell.store.expressions import Condition, among, columns, contains, has_row, value_of
from keepwell.store.filters import Filter
from keepwell.store.memories import narrowed as narrowed_filter
from keepwell.store.records import Bank, Memory
from keepwell.store.tables import aliases, evidence, memories, mentions, observations
from keepwell.text.dates import Period
from keepwell.vocabulary import COMMIT

LONGEST_EVENT = timedelta(days=21)

_HASH = memories.c.metadata[COMMIT].astext
# The user speaks of themselves in the first person, and an agent calls them "the user".
_NAMES_THE_USER = memories.c.text.regexp_match(r"\m(I|[Mm]y|[Mm]e)\M(?!/)|\m[Tt]he user\M|^User[ ']")
_IS_ABOUT_USER = and_(
    or_(memories.c.kind == "preference", _NAMES_THE_USER),
    or_(memories.c.speaker.is_(None), memories.c.role == "user"),
    memories.c.kind.not_in(("todo", "handoff")),
    _HASH.is_(None),
)


@dataclass(frozen=True)
class Listed:
    """What a list holds. A memory is of a kind if any of its claims is."""

    only: Filter
    about_user: bool = False
    said_in: Period | None = None
    about: Period | None = None  # with `said_in`, either will do
    names: tuple[str, ...] = ()  # keys of entities, or the last steps of their paths


async def narrowed(db: Session, bank: Bank, listed: Listed) -> Listed:
    """The same list. If few of a large bank's memories have its tags, it now says which."""
    if not (bank.indexed and listed.only.tags):
        return listed
    # A list takes a memory's kinds from its claims too, so they have no part in this.
    tagged = await narrowed_filter(db, bank, replace(listed.only, kinds=()))
    return replace(listed, only=replace(listed.only, among=tagged.among))


async def page(
    db: Session, bank: int, listed: Listed, start: tuple[datetime, int] | None, limit: int
) -> list[Memory]:
    """The last said first, from the time and id `start` downwards."""
    query = select(*columns(Memory, memories)).where(*_conditions(bank, listed))
    if start:
        query = query.where(tuple_(memories.c.said_at, memories.c.id) <= start)
    query = query.order_by(memories.c.said_at.desc(), memories.c.id.desc()).limit(limit)
    return await db.all(Memory, query, **listed.only.values)


async def total(db: Session, bank: Bank, listed: Listed) -> int:
    listed = await narrowed(db, bank, listed)
    query = select(func.count()).select_from(memories).where(*_conditions(bank.id, listed))
    count: int = await db.value(query, **listed.only.values)
    return count


async def citing(db: Session, bank: int, only: Filter, words: Sequence[str], limit: int) -> list[Memory]:
    """Those with one of these in their text or context. Commits come first, and then the last said."""
    cites = or_(*(contains(part, word) for word in words for part in (memories.c.text, memories.c.context)))
    query = select(*columns(Memory, memories)).where(memories.c.bank == bank, *only.conditions, cites)
    query = query.order_by(_HASH.is_(None), memories.c.said_at.desc(), memories.c.id).limit(limit)
    return await db.all(Memory, query, **only.values)


async def of_commits(db: Session, bank: int, hashes: Collection[str]) -> list[Memory]:
    query = select(*columns(Memory, memories)).where(memories.c.bank == bank, among(_HASH, hashes))
    return await db.all(Memory, query)


def _conditions(bank: int, listed: Listed) -> list[Condition]:
    conditions = [memories.c.bank == bank, *replace(listed.only, kinds=()).conditions]
    if listed.only.kinds:
        kind = value_of(
            observations.c.kind,
            observations,
            observations.c.bank == bank,
            observations.c.id == evidence.c.observation,
        )
        claims_it = has_row(
            evidence,
            evidence.c.bank == bank,
            evidence.c.memory == memories.c.id,
            among(kind, listed.only.kinds),
        )
        conditions.append(or_(among(memories.c.kind, listed.only.kinds), claims_it))
    if listed.about_user:
        conditions.append(_IS_ABOUT_USER)
    times = []
    if listed.said_in:
        times.append(
            and_(memories.c.said_at >= listed.said_in.start, memories.c.said_at < listed.said_in.end)
        )
    if listed.about:
        times.append(_is_about(listed.about))
    if times:
        conditions.append(or_(*times))
    if listed.names:
        conditions.append(_mentions_any(bank, listed.names))
    return conditions


def _is_about(period: Period) -> Condition:
    """A memory about a whole year is not about each of its days."""
    overlaps = and_(memories.c.about_end > period.start, memories.c.about_start < period.end)
    length = memories.c.about_end - memories.c.about_start
    return and_(overlaps, length <= max(period.end - period.start, LONGEST_EVENT))


def _mentions_any(bank: int, names: Sequence[str]) -> Condition:
    steps = "/" + aliases.c.key + "/"
    matches = or_(*(func.strpos(steps, f"/{name}/") > 0 for name in names))
    named = select(aliases.c.entity).where(aliases.c.bank == bank, matches)
    return memories.c.id.in_(
        select(mentions.c.memory).where(mentions.c.bank == bank, mentions.c.entity.in_(named))
    )

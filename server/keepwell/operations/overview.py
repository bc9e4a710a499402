"""Banks at a glance, and the conflicts and doubts that wait for a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from keepwell.lookup import linked_banks, require
from keepwell.operations.browsing import Quote, counts, quotes
from keepwell.operations.records import MemoryRecord, ObservationRecord, memory_records, observation_record
from keepwell.services import Services
from keepwell.store import browsing, memories, observations, overview
from keepwell.store.overview import Attention, Counts, StoredFinding
from keepwell.store.records import Bank

RECENT_BELIEFS = 7


@dataclass(frozen=True)
class Glance:
    bank: Bank
    attention: Attention


@dataclass(frozen=True)
class Summary:
    totals: Counts
    recent: list[ObservationRecord]  # the beliefs that changed last
    findings: list[StoredFinding]
    linked: list[Bank]


@dataclass(frozen=True)
class Side:
    belief: ObservationRecord
    latest: Quote | None


@dataclass(frozen=True)
class OpenConflict:
    sides: list[Side]
    reason: str


@dataclass(frozen=True)
class OpenDoubt:
    home: str  # the belief's bank, which may be a linked one
    belief: ObservationRecord
    later: MemoryRecord
    start: int  # the words that were judged are later.text[start:stop]
    stop: int


async def glance(services: Services, name: str) -> Glance:
    async with services.database.read() as db:
        bank = await require(services, db, name)
        return Glance(bank, (await overview.attention(db, [bank.id]))[bank.id])


async def glances(services: Services, banks: Sequence[Bank]) -> list[Glance]:
    async with services.database.read() as db:
        attention = await overview.attention(db, [bank.id for bank in banks])
    return [Glance(bank, attention[bank.id]) for bank in banks]


async def summary(services: Services, bank: Bank) -> Summary:
    async with services.database.read() as db:
        recent = await observations.get(db, bank.id, await overview.last_changed(db, bank.id, RECENT_BELIEFS))
        return Summary(
            totals=await overview.counts(db, bank.id),
            recent=[observation_record(bank, belief) for belief in recent.values()],
            findings=await overview.findings(db, bank.id),
            linked=await linked_banks(services, db, bank),
        )


async def first_said(services: Services, bank: Bank) -> datetime | None:
    async with services.database.read() as db:
        return await overview.first_said(db, bank.id)


async def activity(services: Services, bank: Bank, start: datetime, step: timedelta, steps: int) -> list[int]:
    """How many memories were said in each step of time."""
    async with services.database.read() as db:
        return await overview.activity(db, bank.id, start, step, steps)


async def open_conflicts(services: Services, bank: Bank, limit: int, offset: int) -> list[OpenConflict]:
    """The latest first."""
    async with services.database.read() as db:
        pairs = await overview.conflicts(db, bank.id, limit, offset)
        beliefs = await observations.get(db, bank.id, {number for pair in pairs for number in pair})
        evidence = await observations.evidence_for(db, bank.id, beliefs)
        said = [list(filter(counts, own)) for own in evidence.values()]
        latest = {q.evidence.observation: q for q in await quotes(db, bank, [own[-1] for own in said if own])}
        reasons = await overview.reasons_contested(db, bank.id, list(beliefs))
    return [
        OpenConflict(
            [Side(observation_record(bank, beliefs[number]), latest.get(number)) for number in pair],
            reasons.get(pair[1], ""),
        )
        for pair in pairs
        if beliefs.keys() >= set(pair)
    ]


async def open_doubts(services: Services, bank: Bank, limit: int, offset: int) -> tuple[list[OpenDoubt], int]:
    """The likeliest first, and how many there are in all."""
    async with services.database.read() as db:
        homes = {home.id: home for home in (bank, *await linked_banks(services, db, bank))}
        found, total = await browsing.open_doubts(db, bank.id, list(homes), limit, offset)
        later = await memories.get(db, bank.id, list({doubt.memory for doubt in found}))
        records = dict(zip((each.id for each in later), await memory_records(db, bank, later), strict=True))
        beliefs = {
            number: await observations.get(db, number, {d.belief for d in found if d.belief_bank == number})
            for number in {doubt.belief_bank for doubt in found}
        }
    listed = []
    for doubt in found:
        home, belief = homes[doubt.belief_bank], beliefs[doubt.belief_bank].get(doubt.belief)
        if belief and doubt.memory in records:
            record = observation_record(home, belief)
            listed.append(OpenDoubt(home.name, record, records[doubt.memory], doubt.start, doubt.stop))
    return listed, total

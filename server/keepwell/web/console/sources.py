"""Memories as the pages show them: quoted as evidence, or listed with the beliefs that rest on them."""

from collections.abc import Sequence
from dataclasses import dataclass

from keepwell.operations.records import MemoryRecord, memory_records
from keepwell.store import memories, observations
from keepwell.store.database import Session
from keepwell.store.records import Bank, Evidence, Memory
from keepwell.vocabulary import Status
from keepwell.web.console.marking import Run, excerpt


@dataclass(frozen=True)
class Quote:
    evidence: Evidence
    source: MemoryRecord
    runs: list[Run]


@dataclass(frozen=True)
class Listed:
    memory: MemoryRecord
    statuses: list[Status]  # of its beliefs, where they are not simply active


async def quotes(db: Session, bank: Bank, evidence: Sequence[Evidence]) -> list[Quote]:
    found = await memories.get(db, bank.id, [item.memory for item in evidence])
    sources = dict(zip((memory.id for memory in found), await memory_records(db, bank, found), strict=True))
    return [
        Quote(item, source, excerpt(source.text, item.start, item.stop))
        for item in evidence
        if (source := sources.get(item.memory))
    ]


async def listed(db: Session, bank: Bank, found: Sequence[Memory]) -> list[Listed]:
    resting = await observations.resting_on(db, bank.id, [memory.id for memory in found])
    return [
        Listed(record, sorted({b.status for b, _ in resting.get(memory.id, []) if b.status != "active"}))
        for memory, record in zip(found, await memory_records(db, bank, found), strict=True)
    ]

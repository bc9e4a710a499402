"""What lies behind recall's hits: their memories, the entities in those, and a belief's evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from keepwell.operations.records import MemoryRecord, memory_records
from keepwell.search.hits import Hit
from keepwell.secrets.masking import masked_answer
from keepwell.services import Services
from keepwell.store import entities, memories, observations
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, position_of


@dataclass(frozen=True)
class Source:
    memory: MemoryRecord
    position: int  # in its document
    entities: dict[str, str]  # ids by name
    evidence: list[MemoryRecord]  # if the hit is shown as a belief


async def sources_of(
    services: Services, hits: Sequence[Hit], *, with_entities: bool, evidence_within: Filter | None
) -> list[Source]:
    """One for each hit, in order. Entities and evidence are read only if asked for."""
    sources: dict[int, Source] = {}
    async with services.database.read() as db:
        for bank in {hit.bank.id: hit.bank for hit in hits}.values():
            own = {place: hit for place, hit in enumerate(hits) if hit.bank.id == bank.id}
            found = [hit.memory for hit in own.values()]
            named = await entities.mentioned_in(db, bank.id, [m.id for m in found]) if with_entities else {}
            evidence = await _evidence(db, bank, own, evidence_within) if evidence_within else {}
            for place, memory, record in zip(own, found, await memory_records(db, bank, found), strict=True):
                ids = {
                    masked_answer(bank, entity.name): public_id(bank, "ent", entity.id)
                    for entity in named.get(memory.id, [])
                }
                sources[place] = Source(
                    masked_answer(bank, record),
                    position_of(memory.id),
                    ids,
                    masked_answer(bank, evidence.get(place, [])),
                )
    return [sources[place] for place in range(len(hits))]


async def _evidence(
    db: Session, bank: Bank, hits: dict[int, Hit], only: Filter
) -> dict[int, list[MemoryRecord]]:
    """For each place that shows a belief, the memories that support it and pass the filter."""
    beliefs = {place: hit.belief.id for place, hit in hits.items() if hit.belief and hit.as_belief}
    evidence = await observations.evidence_for(db, bank.id, set(beliefs.values()), only)
    wanted = {item.memory for items in evidence.values() for item in items if not item.echo}
    found = [
        memory
        for memory in await memories.get(db, bank.id, list(wanted))
        if (memory.said_at <= only.as_of if only.as_of else not memory.retired_at)
    ]
    records = dict(zip((memory.id for memory in found), await memory_records(db, bank, found), strict=True))
    return {
        place: [records[m] for m in dict.fromkeys(item.memory for item in evidence[belief]) if m in records]
        for place, belief in beliefs.items()
    }

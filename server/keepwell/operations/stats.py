"""What a bank holds, and what is still to be done for it."""

from dataclasses import dataclass

from keepwell.lookup import empty_hint
from keepwell.services import Services
from keepwell.store import banks, inference
from keepwell.store.banks import Counts
from keepwell.store.inference import Usage
from keepwell.store.records import Bank


@dataclass(frozen=True)
class Stats:
    bank: Bank | None
    counts: Counts
    llm_today: Usage
    llm_total: Usage
    llm_error: str | None  # of its latest call
    note: str | None = None


async def stats(services: Services, name: str) -> Stats:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        counts = await banks.count(db, bank.id if bank else 0)
        usage = await inference.usage(db, bank.id if bank else 0)
        return Stats(bank, counts, *usage, None if bank else await empty_hint(services, db, name, None))

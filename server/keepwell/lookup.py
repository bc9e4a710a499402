"""Finding the bank that a call names, and those that it is linked to."""

import difflib
import re

from keepwell.answers import sentences
from keepwell.exceptions import NotFound
from keepwell.services import Services
from keepwell.store import banks
from keepwell.store.database import Session
from keepwell.store.records import Bank
from keepwell.text.plurals import count

SIMILAR = 0.75
NEIGHBOURS = 50  # on each side in the order of names; comparing a name with thousands would take a second


def similar_banks(name: str, among: list[Bank]) -> list[Bank]:
    """Those whose name may be what the caller meant, most alike first."""

    def likeness(bank: Bank) -> float:
        one, other = sorted((re.sub(r"[\W_]", "", text.lower()) for text in (name, bank.name)), key=len)
        return max(
            difflib.SequenceMatcher(None, one, other).ratio(), SIMILAR * (len(one) >= 4 and one in other)
        )

    others = (bank for bank in among if bank.name.lower() != name.lower())
    return sorted((bank for bank in others if likeness(bank) >= SIMILAR), key=likeness, reverse=True)[:3]


async def similar_hint(services: Services, db: Session, name: str) -> str | None:
    similar = similar_banks(name, await banks.around(db, services.caller.banks, name, NEIGHBOURS))
    listed = ", ".join(f"'{bank.name}' ({count(bank.memory_count, 'memory')})" for bank in similar)
    return f"Banks with a similar name: {listed}." if similar else None


async def empty_hint(services: Services, db: Session, name: str, bank: Bank | None) -> str:
    state = "is empty" if bank else "does not exist yet; the first retain creates it"
    return sentences(f"Bank '{name}' {state}.", await similar_hint(services, db, name)) or ""


async def require(services: Services, db: Session, name: str) -> Bank:
    bank = await banks.find(db, name)
    if bank is None:
        raise NotFound(await empty_hint(services, db, name, None))
    return bank


async def linked_banks(services: Services, db: Session, bank: Bank) -> list[Bank]:
    found = [await banks.get(db, number) for number in bank.links]
    return [other for other in found if other and services.caller.sees(other.name)]

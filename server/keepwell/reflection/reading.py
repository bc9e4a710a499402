"""Listing and getting what a bank's owner has defined, which is the same for directives and mental models."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from keepwell.lookup import require
from keepwell.services import Services
from keepwell.store import banks
from keepwell.store.database import Session
from keepwell.store.directives import Directive
from keepwell.store.filters import passes
from keepwell.store.mental_models import MentalModel
from keepwell.store.records import Bank
from keepwell.vocabulary import TagsMatch

Record = TypeVar("Record", Directive, MentalModel)


@dataclass(frozen=True)
class Reader(Generic[Record]):
    every: Callable[[Session, int], Awaitable[Sequence[Record]]]
    find: Callable[[Session, Bank, str], Awaitable[Record]]  # It raises `NotFound`.

    async def listed(
        self, services: Services, name: str, tags: Sequence[str] = (), match: TagsMatch = "any"
    ) -> list[tuple[Bank, Record]]:
        async with services.database.read() as db:
            bank = await banks.find(db, name)
            if bank is None:
                return []
            found = await self.every(db, bank.id)
        return [(bank, record) for record in found if passes(record.tags, tags, match)]

    async def get(self, services: Services, name: str, id_: str) -> tuple[Bank, Record]:
        async with services.database.read() as db:
            bank = await require(services, db, name)
            return bank, await self.find(db, bank, id_)

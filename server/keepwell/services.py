"""What every operation works with."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from keepwell.caller import LOCAL, Caller
from keepwell.models.embedder import Embedder
from keepwell.models.entailment import Entailment
from keepwell.models.language_model import Llm
from keepwell.models.reranker import Reranker
from keepwell.settings import Settings
from keepwell.store import banks
from keepwell.store.banks import Writer
from keepwell.store.database import Database


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    embedder: Embedder
    reranker: Reranker
    entailment: Entailment
    llm: Llm | None
    caller: Caller = LOCAL

    @asynccontextmanager
    async def writing(self, bank: str, action: str, *, create: bool = False) -> AsyncIterator[Writer]:
        """A caller's write to a bank: checked against their key, and audited as `action`."""
        self.caller.require("write", bank)
        async with (
            banks.between_long_writes(self.database, bank) as db,
            banks.locking(db, bank, create=create, audit=(self.caller.name, action)) as writer,
        ):
            yield writer

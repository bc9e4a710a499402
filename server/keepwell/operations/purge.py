"""Purge: forget in bulk, by tag, source or period. Clear: empty a bank, to fill it afresh."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from keepwell.answers import Cited
from keepwell.arguments import Arguments, Label, Tags, Timestamp
from keepwell.operations.erasure import DryRun, Forgotten, erasing
from keepwell.operations.erasure_plan import Target
from keepwell.services import Services
from keepwell.store import marks, memories
from keepwell.store.filters import Filter
from keepwell.store.ids import public_id
from keepwell.store.memories import Selection
from keepwell.vocabulary import MemoryType, Origin

EXAMPLES = 10
EXAMPLE_LENGTH = 120


class BulkRequest(Arguments):
    @model_validator(mode="before")
    @classmethod
    def _none_blank(cls, raw: object) -> object:
        """Elsewhere a blank option is unset. Here an unset variable in a script would widen what is erased."""
        for name, value in raw.items() if isinstance(raw, dict) else ():
            if any(
                isinstance(v, str) and not v.strip() for v in (value if isinstance(value, list) else [value])
            ):
                raise ValueError(f"`{name[:40]}` is blank. Give it a value, or leave it out")
        return raw


class PurgeRequest(BulkRequest):
    tags: Tags = Field([], description="Memories with these tags. Untagged ones never match.")
    tags_match: Literal["any", "all"] = Field("all", description="Whether one of the tags is enough.")
    source: Label | None = Field(None, description="A document's name; * stands for anything.")
    origin: Origin | None = Field(None, description="How the memories came in.")
    since: Timestamp | None = Field(None, description="Said at this time or later.")
    before: Timestamp | None = Field(None, description="Said before this time.")
    dry_run: bool = Field(False, description="Only say what would be erased.")

    @model_validator(mode="after")
    def _narrows(self) -> Self:
        if not (self.tags or self.source or self.origin or self.since or self.before):
            raise ValueError(
                "Say what to erase: tags, source, origin, since or before. To erase all, delete the bank"
            )
        if self.since and self.before and self.since >= self.before:
            raise ValueError("`since` must be earlier than `before`")
        return self

    def selection(self) -> Selection:
        tagged = Filter(
            tags=tuple(self.tags), tags_match="any_strict" if self.tags_match == "any" else "all_strict"
        )
        return Selection(tagged, self.source, self.origin, self.since, self.before)


@dataclass(frozen=True)
class Purged:
    dry_run: bool
    memories: int  # with those inferred from them
    beliefs: int  # that rest on nothing else
    examples: list[Cited]  # of a dry run only
    restored: list[Cited]
    remains_in: list[str]
    note: str | None


async def purge(services: Services, name: str, request: PurgeRequest) -> Purged:
    services.caller.require("admin", name)
    async with erasing(services, name, "purge", dry_run=request.dry_run) as eraser:
        db, bank = eraser.db, eraser.bank
        chosen = await memories.get(db, bank.id, await memories.chosen(db, bank.id, request.selection()))
        erased = await eraser.erase(Target(chosen))
    spread = chosen[:: max(1, len(chosen) // EXAMPLES)][:EXAMPLES] if request.dry_run else []
    return Purged(
        dry_run=request.dry_run,
        memories=erased.memories,
        beliefs=erased.beliefs,
        examples=[Cited(id=public_id(bank, "mem", m.id), text=m.text[:EXAMPLE_LENGTH]) for m in spread],
        restored=erased.restored,
        remains_in=erased.remains_in,
        note=erased.note,
    )


class ClearRequest(BulkRequest, DryRun):
    type: MemoryType | None = Field(
        None, description="Only memories of this type. Beliefs go with their evidence."
    )


async def clear(services: Services, name: str, request: ClearRequest) -> Forgotten:
    """The bank keeps its settings. Unlike what is forgotten or purged, what is cleared can be imported again."""
    services.caller.require("admin", name)
    async with erasing(services, name, "clear", dry_run=request.dry_run) as eraser:
        db, bank = eraser.db, eraser.bank.id
        everything = await memories.chosen(db, bank, Selection(Filter(), None, None, None, None))
        chosen = [
            each for each in await memories.get(db, bank, everything) if request.type in (None, each.type)
        ]
        if eraser.writer:
            await marks.drop_starting_with(db, bank, f"{marks.IMPORTED}:")
        return await eraser.erase(Target(chosen, keeps_out=False))

"""The one way in which anything is erased: a plan is worked out, and then shown or carried out."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from keepwell.answers import Answer, Cited
from keepwell.arguments import Arguments
from keepwell.beliefs.changes import Cause, reindex, update_statuses
from keepwell.lookup import require
from keepwell.operations import indexing
from keepwell.operations.entities import unlink_entities
from keepwell.operations.erasure_plan import Plan, Target, plan_erasure
from keepwell.operations.forgotten import erasure_digest
from keepwell.operations.rewriting import rewrite_memories
from keepwell.services import Services
from keepwell.store import documents, erasures, memories, observations, rows
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Observation
from keepwell.text.plurals import count

LISTED = 20


class DryRun(Arguments):
    dry_run: bool = Field(False, description="Only say what would be erased.")


class Forgotten(Answer):
    status: Literal["forgotten", "dry_run"] = "forgotten"
    id: str | None = None
    memories: int  # erased, whole or in part
    beliefs: int
    copies: list[str] = []  # memories that were not named, and lost the same words
    restored: list[Cited] = []  # beliefs that the erased words had superseded or contested
    remains_in: list[str] = []  # records that were not named, and keep some of the words
    note: str | None = None


@dataclass(frozen=True)
class Eraser:
    """A bank that is open for an erasure. Without a `writer` it is a dry run."""

    services: Services
    db: Session
    bank: Bank
    writer: Writer | None

    async def erase(self, target: Target, subject: str | None = None) -> Forgotten:
        """`subject` is the id of the record that was named, if it was one."""
        plan = await plan_erasure(self.db, self.bank, target)
        erased = len(plan.gone) + len(plan.shortened)
        restored = plan.restored
        if self.writer:
            restored = await _carry_out(self.services, self.writer, plan)
            self.writer.subject = subject or count(erased, "memory")
            self.writer.changes_evidence = bool(erased)
        return Forgotten(
            status="forgotten" if self.writer else "dry_run",
            id=subject,
            memories=erased,
            beliefs=len(plan.gone_beliefs),
            copies=[public_id(self.bank, "mem", number) for number in plan.copies[:LISTED]],
            restored=[Cited(id=public_id(self.bank, "obs", b.id), text=b.text) for b in restored[:LISTED]],
            remains_in=plan.remains_in[:LISTED],
            note=_remains_note(plan.remains_in),
        )


@asynccontextmanager
async def erasing(services: Services, name: str, action: str, *, dry_run: bool) -> AsyncIterator[Eraser]:
    """A dry run reads a snapshot, and holds up no writer."""
    if dry_run:
        services.caller.require("write", name)
        async with services.database.snapshot() as db:
            yield Eraser(services, db, await require(services, db, name), None)
    else:
        async with services.writing(name, action) as writer:
            yield Eraser(services, writer.db, writer.bank, writer)


def _remains_note(records: Sequence[str]) -> str | None:
    if not records:
        return None
    shown = f", of which the first {LISTED} are listed" if len(records) > LISTED else ""
    return f"Some of the same words remain in {count(len(records), 'other record')}{shown}."


async def _carry_out(services: Services, writer: Writer, plan: Plan) -> list[Observation]:
    """Returns the beliefs that hold again."""
    db, bank = writer.db, writer.bank.id
    gone = list(plan.gone.values())
    shortened = [memory.id for memory in plan.shortened]
    await erasures.add(db, bank, [erasure_digest(writer.bank, trace) for trace in plan.traces])
    for table, row, values in plan.changed_rows:
        await rows.change(db, table, bank, row, values)
    for item in plan.gone_items:
        await rows.drop(db, "digest_items", bank, item)
    await erasures.drop_model_versions(db, bank, [*plan.gone, *plan.cuts])
    await erasures.release_requests(db, writer.bank, plan.gone, shortened)

    await unlink_entities(writer, gone)
    await memories.erase(writer, gone)
    await documents.drop_empty(db, bank, list({memory.document for memory in gone if memory.document}))
    await rewrite_memories(writer, [(each.edit.memory, each.after) for each in plan.cuts.values()])
    await indexing.queue(writer, "judge", plan.shortened)
    if services.llm:
        await rows.remove(db, "extractions", bank, "memory", shortened)
        await indexing.queue(
            writer, "extract", [memory for memory in plan.shortened if not memory.retired_at]
        )

    await _requote(writer, plan)
    await observations.erase(db, bank, plan.gone_beliefs)
    staying = plan.changed_beliefs - plan.gone_beliefs
    moved = await update_statuses(
        services, writer, (staying | plan.rivals) - plan.gone_beliefs, Cause(writer.now)
    )
    for belief in (await observations.get(db, bank, staying)).values():
        await reindex(services, writer, belief)
    return sorted((belief for belief in moved if belief.status == "active"), key=lambda belief: belief.id)


async def _requote(writer: Writer, plan: Plan) -> None:
    for memory in {memory for _, memory, _ in plan.quotes} - plan.gone.keys():
        for support in await observations.take_evidence(writer.db, writer.bank.id, memory):
            after = plan.quotes.get((support.observation, memory, support.start), support)
            if after:
                moved = replace(support, start=after.start, stop=after.stop, wording=after.wording)
                await observations.add_evidence(writer.db, writer.bank.id, moved)

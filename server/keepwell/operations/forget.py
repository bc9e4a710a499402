"""Forget: erase a record, its words wherever the bank repeats them, and all that was derived from it."""

from pydantic import Field

from keepwell.arguments import Arguments, Label
from keepwell.exceptions import InvalidInput
from keepwell.operations.erasure import Eraser, Forgotten, erasing
from keepwell.operations.erasure_plan import Target
from keepwell.operations.inferred import CONCLUSION
from keepwell.operations.links import home_of
from keepwell.operations.read import locate
from keepwell.services import Services
from keepwell.store import documents, inference, memories, mental_models, observations, rows
from keepwell.store.database import Session
from keepwell.store.ids import not_found, public_id
from keepwell.store.records import Memory
from keepwell.text.sentences import Span


class ForgetRequest(Arguments):
    id: Label = Field(description="A memory, belief, document or mental model.")


async def forget(
    services: Services, name: str, request: ForgetRequest, *, dry_run: bool = False
) -> Forgotten:
    home = await home_of(services, name, request.id)
    async with erasing(services, home, "forget", dry_run=dry_run) as eraser:
        db, bank = eraser.db, eraser.bank
        record_type, number = await locate(db, bank, request.id)
        subject = public_id(bank, record_type, number)
        if record_type == "mm" and await rows.grouped(db, "mental_models", bank.id, "id", [number]):
            return await _forget_model(eraser, number, subject)
        target = Target([])
        if record_type == "mem":
            target = await _with_its_source(db, bank.id, number)
        elif record_type == "doc":
            target = Target(await documents.parts(db, bank.id, number))
        elif record_type == "obs":
            target = Target([], await _quotes_of(db, bank.id, number), repeats=True)
        elif record_type == "ent":
            raise InvalidInput(
                "An entity goes with the last memory that names it. Read it, and forget those by id."
            )
        if not target.whole and not target.quotes:
            raise not_found(bank, request.id)
        return await eraser.erase(target, subject)


async def _forget_model(eraser: Eraser, number: int, subject: str) -> Forgotten:
    if eraser.writer is None:
        return Forgotten(status="dry_run", id=subject, memories=0, beliefs=0)
    await mental_models.delete(eraser.db, eraser.bank.id, number)
    eraser.writer.subject = subject
    return Forgotten(id=subject, memories=0, beliefs=0)


async def _with_its_source(db: Session, bank: int, number: int) -> Target:
    """A fact that the LLM extracted only rewords its source, so the words that state it go too."""
    found = await memories.get(db, bank, [number])
    if found and found[0].origin == "inferred" and CONCLUSION not in found[0].metadata:
        sources = await inference.sources_of(db, bank, number)
        for belief, _ in (await observations.resting_on(db, bank, [number])).get(number, []):
            quotes = await _quotes_of(db, bank, belief.id)
            return Target(found, [quote for quote in quotes if quote[0].id in sources], repeats=True)
    return Target(found, repeats=True)


async def _quotes_of(db: Session, bank: int, observation: int) -> list[tuple[Memory, list[Span]]]:
    """A belief is erased by erasing what says it. The rest of a longer memory stays."""
    spans: dict[int, list[Span]] = {}
    for item in (await observations.evidence_for(db, bank, [observation]))[observation]:
        spans.setdefault(item.memory, []).append((item.start, item.stop))
    return [(memory, spans[memory.id]) for memory in await memories.get(db, bank, list(spans))]

"""Forget: erase a record, its text wherever that was copied, and all that was derived from it."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from keepwell.bank.answers import Answer, Cited
from keepwell.bank.arguments import Arguments, Label
from keepwell.bank.erasure import Edit, erase
from keepwell.bank.forgotten import erasure_digest
from keepwell.bank.ids import not_found, public_id
from keepwell.bank.links import home_of
from keepwell.bank.llm.inferred import CONCLUSION
from keepwell.bank.read import locate
from keepwell.bank.services import Services
from keepwell.exceptions import InvalidInput
from keepwell.store import documents, inference, memories, mental_models, observations
from keepwell.store.banks import Writer
from keepwell.store.records import Memory
from keepwell.text.conversation import speaker_prefix
from keepwell.text.sentences import sentence_spans

GAP = "[forgotten]"
DISTINCT_LENGTH = 16  # a shorter passage ("It is.") counts as a copy only where it is a whole sentence


class ForgetRequest(Arguments):
    id: Label = Field(description="A memory, belief, document or mental model.")


class Forgotten(Answer):
    status: Literal["forgotten"] = "forgotten"
    id: str | None = None
    memories: int
    beliefs: int
    restored: list[Cited] = []  # beliefs that the erased one had superseded or contested


async def forget(services: Services, name: str, request: ForgetRequest) -> Forgotten:
    async with services.writing(await home_of(services, name, request.id), "forget") as writer:
        db, bank = writer.db, writer.bank
        record_type, number = await locate(db, bank, request.id)
        writer.subject = public_id(bank, record_type, number)
        if record_type == "mm" and await mental_models.delete(db, bank.id, number):
            return Forgotten(id=writer.subject, memories=0, beliefs=0)
        whole: list[Memory] = []
        edits: list[Edit] = []
        if record_type == "mem":
            whole, edits = await _with_its_source(writer, number)
        elif record_type == "doc":
            whole = await documents.parts(db, bank.id, number)
        elif record_type == "obs":
            whole, edits = await _quotes_of(writer, number)
        elif record_type == "ent":
            raise InvalidInput(
                "An entity goes with the last memory that names it. Read it, and forget those by id."
            )
        if not whole and not edits:
            raise not_found(bank, request.id)
        forgotten = await forget_memories(services, writer, whole, edits)
        return forgotten.model_copy(update={"id": writer.subject})


async def forget_memories(
    services: Services, writer: Writer, whole: Sequence[Memory], edits: Sequence[Edit] = ()
) -> Forgotten:
    """Erase memories and passages of others, with their copies in other versions of their documents."""
    texts = [memory.text for memory in whole] + [text for edit in edits for text in edit.passages]
    await memories.remember_erased(
        writer.db, writer.bank.id, [erasure_digest(writer.bank, text) for text in texts]
    )
    copies, partial_copies = await _copies(writer, whole, edits)
    erased = await erase(services, writer, [*whole, *copies], [*edits, *partial_copies])
    return Forgotten(
        memories=erased.memories,
        beliefs=erased.beliefs,
        restored=[
            Cited(id=public_id(writer.bank, "obs", b.id), text=b.text)
            for b in erased.moved
            if b.status == "active"
        ][:20],
    )


async def _with_its_source(writer: Writer, number: int) -> tuple[list[Memory], list[Edit]]:
    """A fact that the LLM extracted only rewords its source, so the words that state it go too."""
    db, bank = writer.db, writer.bank.id
    found = await memories.get(db, bank, [number])
    if not found or found[0].origin != "inferred" or CONCLUSION in found[0].metadata:
        return found, []
    sources = await inference.sources_of(db, bank, number)
    for belief, _ in (await observations.resting_on(db, bank, [number])).get(number, []):
        whole, edits = await _quotes_of(writer, belief.id)
        return found + [m for m in whole if m.id in sources], [e for e in edits if e.memory.id in sources]
    return found, []


async def _quotes_of(writer: Writer, observation: int) -> tuple[list[Memory], list[Edit]]:
    """A belief is erased by erasing what says it. The rest of a longer memory stays."""
    evidence = (await observations.evidence_for(writer.db, writer.bank.id, [observation]))[observation]
    found = await memories.get(writer.db, writer.bank.id, list({item.memory for item in evidence}))
    quotes = [(m, "|".join(re.escape(item.quote) for item in evidence if item.memory == m.id)) for m in found]
    return _sorted_out([Edit(memory, _gaps(quote, memory.text)) for memory, quote in quotes])


def _gaps(pattern: str, text: str) -> list[tuple[int, int, str]]:
    return [(*match.span(), GAP) for match in re.finditer(pattern, text)]


def _sorted_out(edits: list[Edit]) -> tuple[list[Memory], list[Edit]]:
    """The memories of which nothing worth keeping would be left, and the other edits."""

    def leaves_nothing(edit: Edit) -> bool:
        words = edit.text[speaker_prefix(edit.memory.text)[1] :]
        return not re.search(r"\w", words.replace(GAP, ""))

    return [e.memory for e in edits if leaves_nothing(e)], [e for e in edits if not leaves_nothing(e)]


async def _copies(
    writer: Writer, whole: Sequence[Memory], edits: Sequence[Edit]
) -> tuple[list[Memory], list[Edit]]:
    gone = [(memory, memory.text) for memory in whole]
    gone += [(edit.memory, text) for edit in edits for text in edit.passages]
    handled = {memory.id for memory, _ in gone}
    found = []
    for document in {memory.document for memory, _ in gone if memory.document}:
        others = [
            part
            for part in await documents.parts(writer.db, writer.bank.id, document)
            if part.id not in handled
        ]
        own = [(memory.version, text) for memory, text in gone if memory.document == document]
        for version in {part.version for part in others}:
            texts = {text for of_version, text in own if of_version != version}
            sentences = {text[start:stop] for text in texts for start, stop in sentence_spans(text)}
            wanted = texts | sentences
            found += [edit for part in others if part.version == version and (edit := _without(part, wanted))]
    return _sorted_out(found)


def _without(memory: Memory, passages: set[str]) -> Edit | None:
    if memory.text in passages:
        return Edit(memory, [(0, len(memory.text), GAP)])
    sentences = {memory.text[start:stop] for start, stop in sentence_spans(memory.text)}
    present = [p for p in passages if p in sentences or (len(p) >= DISTINCT_LENGTH and p in memory.text)]
    if not present:
        return None
    return Edit(memory, _gaps("|".join(map(re.escape, sorted(present, key=len, reverse=True))), memory.text))

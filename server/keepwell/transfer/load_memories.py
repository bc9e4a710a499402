"""Storing an export's documents, memories and links."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from keepwell.exceptions import InvalidInput
from keepwell.operations import indexing
from keepwell.operations.edits import Cut, cut, texts_of
from keepwell.operations.forgotten import Arriving, forgotten_in, places_of
from keepwell.operations.intake import next_version
from keepwell.store import documents, memories, rows
from keepwell.store.digests import ADDED_BY
from keepwell.store.ids import parse_id, public_id
from keepwell.store.records import Document, Memory, Trait, document_of, memory_id, position_of
from keepwell.transfer import format as fmt
from keepwell.transfer.state import ImportState

MAX_TERMS = 2**15 - 1  # what the index can count for one memory


class MemoryLoader:
    def __init__(self, state: ImportState) -> None:
        self._state = state
        self._writer = state.writer
        self._first_serial = state.writer.next_serial
        self._matched: set[int] = set()  # the bank's own memories that were found in the file
        self._listed: dict[int, Document] = {}  # as the file has them
        self._created: set[int] = set()
        self._continued: dict[int, int] = {}  # the file's documents that the bank has too

    async def documents(self, records: Sequence[fmt.DocumentRecord]) -> None:
        """A document is stored with the first of its memories that is."""
        for record in records:
            name = record.name and self._state.mask.masker.name(record.name, "name")
            self._listed[record.id] = replace(Document(**dict(record), last_request=""), name=name)

    async def memories(self, records: Sequence[fmt.MemoryRecord]) -> None:
        given = [_memory(record) for record in records]
        masked = await asyncio.to_thread(self._state.mask.memories, given)
        new = await self._new_among(given, masked)
        stored = [(record, await self._place(new[record.id])) for record in records if record.id in new]
        db, bank = self._writer.db, self._writer.bank.id
        await indexing.store(self._writer, await asyncio.to_thread(lambda: [_analysed(m) for _, m in stored]))
        await rows.remove(db, "links", bank, "source", [m.id for _, m in stored])  # the file has its own
        await rows.add(db, "extractions", bank, [{"memory": m.id} for r, m in stored if r.extracted])
        await indexing.queue(self._writer, "embed", [memory for _, memory in stored])
        unjudged = [memory for record, memory in stored if record.unjudged or record.id in self._state.cuts]
        await indexing.queue(self._writer, "judge", unjudged)
        is_old = self._state.file.version < fmt.FIRST_WITH_QUOTED_BELIEFS
        again = [
            memory for record, memory in stored if (is_old or record.to_judge_again) and not memory.retired_at
        ]
        await indexing.queue(self._writer, "rejudge", again)
        self._state.memories |= {record.id: memory.id for record, memory in stored}
        self._state.report.memories += len(stored)

    async def links(self, records: Sequence[fmt.LinkRecord]) -> None:
        here, pairs = self._state.memories, defaultdict(list)
        for link in records:
            if link.source in here and link.target in here:
                pairs[link.kind].append((here[link.source], here[link.target]))
        for kind, linked in pairs.items():
            await memories.link(self._writer.db, self._writer.bank.id, kind, linked)

    async def _new_among(self, given: list[Memory], masked: list[Memory]) -> dict[int, Memory]:
        """Those that the bank does not have, less what it has forgotten."""
        state, db, bank = self._state, self._writer.db, self._writer.bank
        if state.exact:
            return {memory.id: memory for memory in masked}
        cuts = await self._without_forgotten(masked)
        # Copies keep both times, to the microsecond.
        candidates = defaultdict(list)
        wanted = [*given, *masked, *(each.after for each in cuts.values())]
        for own in await rows.lookalikes(db, bank.id, wanted, self._first_serial):
            for key in (own.text, own.id):
                candidates[own.said_at, own.stored_at, key].append(own)
        new = {}
        for raw, memory in zip(given, masked, strict=True):
            made = cuts.get(memory.id)
            after = made.after if made else memory
            keys = [
                (memory.said_at, memory.stored_at, key)
                for key in (memory.text, raw.text, after.text, memory.id)
            ]
            existing = next(
                (own for key in keys for own in candidates[key] if own.id not in self._matched), None
            )
            sources = state.file.derived_from.get(memory.id, ())
            if existing:
                self._recognize(memory, existing, edited=existing.text not in (raw.text, memory.text))
            elif (made and made.leaves_nothing) or state.left_out.intersection(sources):
                state.left_out.add(memory.id)
                state.report.forgotten += 1
            else:
                new[memory.id] = after
                if made and made.edit.spans:
                    state.cuts[memory.id] = made
                    state.left_out.add(memory.id)
                    state.report.forgotten += 1
        return new

    async def _without_forgotten(self, batch: list[Memory]) -> dict[int, Cut]:
        """For those that hold a forgotten sentence."""
        arriving = []
        for memory in batch:
            name = self._listed[memory.document].name if memory.document else None
            arriving.append(Arriving(texts_of(memory), places_of(memory.said_at, name, memory.speaker)))
        forgotten = await forgotten_in(self._writer.db, self._writer.bank, arriving)
        return {
            memory.id: cut(memory, found, found)
            for memory, found in zip(batch, forgotten, strict=True)
            if found
        }

    def _recognize(self, memory: Memory, existing: Memory, edited: bool) -> None:
        state = self._state
        self._matched.add(existing.id)
        state.report.unchanged += 1
        if memory.document and existing.document and memory.document not in self._created:
            self._continued[memory.document] = existing.document
        if edited:
            state.left_out.add(memory.id)
        else:
            state.known.add(memory.id)
            state.memories[memory.id] = existing.id

    async def _place(self, memory: Memory) -> Memory:
        """Give it its id here."""
        memory, number = replace(memory, serial=self._writer.serial()), document_of(memory.id)
        digest = self._digest_of(memory)
        if digest:
            memory = replace(memory, metadata=memory.metadata | {ADDED_BY: digest})
        if memory.document and number not in self._created and number not in self._continued:
            await self._open(self._listed[number])
        if number in self._continued:
            return await self._continue(memory, self._continued[number])
        return replace(memory, id=memory_id(self._state.number(number), position_of(memory.id)))

    def _digest_of(self, memory: Memory) -> str | None:
        """The id here of the digest that added it."""
        digest = parse_id(str(memory.metadata.get(ADDED_BY)))
        if digest is None or (digest.type, digest.tag) != ("dig", self._state.file.bank.tag):
            return None
        return public_id(self._writer.bank, "dig", self._state.number(digest.number))

    async def _open(self, document: Document) -> None:
        """Another document that has its name keeps it."""
        db, bank, source = self._writer.db, self._writer.bank.id, self._state.file.bank.name
        name = document.name
        for attempt in count(1):
            taken = await documents.named(db, bank, [name] if name else [])
            if not taken:
                break
            if taken[0].created_at == document.created_at and not self._state.exact:
                self._continued[document.id] = taken[0].id
                return
            name = f"{(document.name or '')[:100]} ({source if attempt == 1 else f'{source} {attempt}'})"
        if name != document.name:
            self._state.report.notes.append(f"Document '{document.name}' is here as '{name}'.")
        await documents.save(db, bank, [replace(document, id=self._state.number(document.id), name=name)])
        self._created.add(document.id)
        self._state.report.documents += 1

    async def _continue(self, memory: Memory, number: int) -> Memory:
        """Add to the bank's own copy of the document. The higher version is the current one."""
        writer, version = self._writer, memory.version or 1
        [document] = await documents.get(writer.db, writer.bank.id, [number])
        if version > document.version:
            document, retired = await next_version(writer, document, memory.said_at)
            document = replace(document, version=version)
            await indexing.queue(writer, "judge", retired)
            self._state.report.note_replaced(document)
        elif version < document.version:
            memory = replace(memory, retired_at=memory.retired_at or document.updated_at)
        grown = replace(document, next_position=document.next_position + 1, updated_at=writer.now)
        await documents.save(writer.db, writer.bank.id, [replace(grown, last_request="")])
        return replace(memory, id=memory_id(number, document.next_position))


def _memory(record: fmt.MemoryRecord) -> Memory:
    fields = record.model_dump(exclude={"document", "kind_given", "extracted", "unjudged", "to_judge_again"})
    return Memory(**fields, serial=0, length=0, traits=Trait.KIND_GIVEN * record.kind_given)


def _analysed(memory: Memory) -> indexing.Indexed:
    """The period is kept as it was, since it was read in the speaker's own offset."""
    analysed, terms = indexing.analyse(memory, memory.said_at)
    if analysed.length > MAX_TERMS:
        raise InvalidInput(f"A memory has over {MAX_TERMS} words. Split it, or import it as a text file.")
    return replace(analysed, about_start=memory.about_start, about_end=memory.about_end), terms

"""Turning what a caller retains into memories, each in its place in its document."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from keepwell.arguments import MAX_TAGS, YEARS, Arguments, Label, Metadata, QueryText, Tags, Timestamp
from keepwell.beliefs.claims import Source, heading_of
from keepwell.exceptions import TooLarge
from keepwell.operations import indexing
from keepwell.operations.entities import add_mentions, unlink_entities
from keepwell.operations.forgotten import Arriving, forgotten_in, places_of
from keepwell.operations.indexing import Indexed
from keepwell.secrets.masking import Masker
from keepwell.store import documents, memories
from keepwell.store.banks import Writer
from keepwell.store.database import Session
from keepwell.store.records import Bank, Document, Memory, Trait, draft_id, memory_id, neighbour
from keepwell.text.erasing import Finder, Words, heading_without, json_without, says_nothing, source_without
from keepwell.text.markdown import HEADING_SEPARATOR
from keepwell.text.split import Piece, infer_type, split
from keepwell.vocabulary import Kind, Origin

T = TypeVar("T")

FUTURE_LIMIT = timedelta(days=1)
IN_THREAD_FROM = 20_000  # characters
# Characters. A loop that turns more often than Python switches threads keeps the GIL from the models' threads.
PAUSE_AFTER = 2000
VERSION_GAP = 4  # positions left free, so that no memory is a neighbour of another version's
MAX_POSITION = 9_999_000
LONGEST_HANDOFF = 8000  # characters


class Item(Arguments):
    content: str = Field(
        description="A note, a Markdown document, or a conversation (`Name: text` lines or JSON messages)."
    )
    context: QueryText | None = Field(
        None, description="Where this came from or what it is about, in a few words."
    )
    timestamp: Timestamp | None = Field(None, description="When it was said, ISO 8601. Default: now.")
    tags: Tags = Field([], description="Labels to filter by later.")
    metadata: Metadata = Field({}, description="Your own keys and values, stored as given.")
    document_id: Label | None = Field(
        None, description="Name of the document or conversation that this belongs to."
    )
    update_mode: Literal["replace", "append"] = Field(
        "replace", description="What to do if the document exists."
    )
    kind: Kind | None = Field(
        None,
        description="Inferred if left out. `take`: an opinion. `handoff`: where work stands, and what is next.",
    )
    # It is stored in `metadata`, so a request's hash need not have it.
    branch: Label | None = Field(None, exclude=True, description="For a handoff: the git branch.")
    replaces: list[Label] = Field(
        [], max_length=50, description="Ids of memories or beliefs that this makes outdated."
    )

    @field_validator("timestamp")
    @classmethod
    def _not_in_future(cls, timestamp: datetime) -> datetime:
        if timestamp > datetime.now(UTC) + FUTURE_LIMIT:
            raise ValueError(
                "it is more than a day ahead. Give the time it was said; a future date belongs in the text"
            )
        return timestamp

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.branch and self.kind != "handoff":
            raise ValueError("`branch` goes only with kind=handoff. Leave it out, or put it in `tags`")
        if self.kind == "handoff" and len(self.content) > LONGEST_HANDOFF:
            raise ValueError(
                f"A handoff may have {LONGEST_HANDOFF} characters, and this has {len(self.content)}. "
                "Say only where the work stands, and retain the details as notes of their own"
            )
        return self


class NamedEntity(Arguments):
    harmless: ClassVar = {"type": None}

    text: Label


class ItemWithEntities(Item):
    entities: list[NamedEntity] = Field([], max_length=MAX_TAGS, description="Who and what this is about.")


Split = tuple[Item, list[Piece]]


@dataclass(frozen=True)
class Draft:
    """An item's memories before they have a place in the bank. Their ids tell only which belong together."""

    item: Item
    indexed: list[Indexed]


@dataclass(frozen=True)
class Placement:
    """A request's memories with their ids, and its documents as they will be. Nothing is written yet."""

    indexed: list[Indexed]
    by_item: list[tuple[Item, list[Memory]]]
    documents: list[Document]
    replaced: dict[Document, datetime]  # the versions that end, and when


@dataclass(frozen=True)
class Intake:
    by_item: list[tuple[Item, list[Memory]]]
    retired: list[Memory]
    replaced: list[Document]

    @property
    def memories(self) -> list[Memory]:
        return [memory for _, found in self.by_item for memory in found]


def masked_item(masker: Masker, item: Item) -> Item:
    fields = {
        "content": masker.text(item.content),
        "context": masker.optional(item.context, "context"),
        "tags": masker.tags(item.tags),
        "metadata": masker.metadata(item.metadata | ({"branch": item.branch} if item.branch else {})),
        "document_id": item.document_id and masker.name(item.document_id, "document_id"),
    }
    if isinstance(item, ItemWithEntities):
        fields["entities"] = [NamedEntity(text=masker.text(each.text, "entities")) for each in item.entities]
    return item.model_copy(update=fields)


async def mask_items(masker: Masker, items: Sequence[Item]) -> list[Item]:
    return await off_loop(lambda: [masked_item(masker, item) for item in items], size_of(items))


async def split_items(items: Sequence[Item]) -> list[Split]:
    return await off_loop(lambda: [(item, _pieces(item)) for item in items], size_of(items))


def _pieces(item: Item) -> list[Piece]:
    """A handoff stays whole, though lines such as "Done: …" and "Next: …" look like a conversation."""
    return [Piece(item.content.strip(), item.content)] if item.kind == "handoff" else split(item.content)


def size_of(items: Iterable[Item]) -> int:
    return sum(len(item.content) for item in items)


async def off_loop(work: Callable[[], T], characters: int) -> T:
    """Work on a long text goes to a thread, so that other calls go on."""
    return await asyncio.to_thread(work) if characters > IN_THREAD_FROM else work()


async def without_forgotten(db: Session, bank: Bank, items: Sequence[Split]) -> tuple[list[Split], int]:
    """What may be stored, and how many pieces lost words."""
    arriving = [_arriving(item, piece) for item, pieces in items for piece in pieces]
    found = iter(await forgotten_in(db, bank, arriving))
    kept, shortened = [], 0
    for item, pieces in items:
        in_pieces = [next(found) for _ in pieces]
        forgotten: set[Words] = set().union(*in_pieces)
        if forgotten:
            cut = [
                _piece_without(piece, own, forgotten) for piece, own in zip(pieces, in_pieces, strict=True)
            ]
            shortened += sum(
                new is None or new.text != old.text for old, new in zip(pieces, cut, strict=True)
            )
            pieces = [piece for piece in cut if piece]
            context, metadata = json_without([item.context, item.metadata], forgotten)
            item = item.model_copy(update={"context": context, "metadata": metadata})
        if pieces:
            kept.append((item, pieces))
    return kept, shortened


def _arriving(item: Item, piece: Piece) -> Arriving:
    metadata = json.dumps(item.metadata, ensure_ascii=False) if item.metadata else None
    texts = {
        piece.text,
        piece.source,
        item.context,
        metadata,
        *(piece.heading or "").split(HEADING_SEPARATOR),
    }
    places = places_of(piece.said_at or item.timestamp, item.document_id, piece.speaker)
    return Arriving([text for text in texts if text], places)


def _piece_without(piece: Piece, own: set[Words], in_item: set[Words]) -> Piece | None:
    """`own` are the forgotten sentences that were found in this piece, and `in_item` those in any."""
    text = Finder(own).cut(piece.text)
    if text != piece.text and says_nothing(text):
        return None
    source = source_without(piece.source, text, in_item)
    return replace(piece, text=text, source=source, heading=heading_without(piece.heading, own))


async def draft_items(items: Sequence[Split], origin: Origin, now: datetime) -> list[Draft]:
    """Other calls go on between pieces. A thread would hold them up more, each time that they wanted the GIL."""
    drafts, unpaused = [], 0
    next_ids: dict[str | int, int] = {}
    for index, (item, pieces) in enumerate(items):
        first_id = next_ids.get(item.document_id or index, draft_id(index))
        next_ids[item.document_id or index] = first_id + len(pieces)
        indexed = []
        for offset, piece in enumerate(pieces):
            # Items without a time were said in the order given.
            said_at = _said_at(piece, item.timestamp or now + timedelta(microseconds=index))
            memory = replace(
                Memory.draft(piece, said_at),
                id=neighbour(first_id, offset),
                version=1 if item.document_id or len(pieces) > 1 else None,
                type=infer_type(piece),
                kind=item.kind or "fact",  # until the judge has read it
                origin=origin,
                stored_at=now,
                traits=Trait.KIND_GIVEN if item.kind else 0,
                tags=item.tags,
                context=item.context,
                metadata=item.metadata,
            )
            memory = replace(memory, heading=heading_of(Source(memory, item.document_id)))
            indexed.append(indexing.analyse(memory, said_at))
            unpaused += len(piece.text)
            if unpaused > PAUSE_AFTER:
                unpaused = 0
                await asyncio.sleep(0)
        drafts.append(Draft(item, indexed))
    return drafts


def place_drafts(
    writer: Writer, drafts: Sequence[Draft], known: Sequence[Document], request: str
) -> Placement:
    """Those of one request that name the same document make one version of it."""
    named = {document.name: document for document in known}
    written: dict[int, Document] = {}
    indexed, by_item, replaced = [], [], {}
    for index, draft in enumerate(drafts):
        item, document = draft.item, named.get(draft.item.document_id or "")
        new = [(_dated(writer, item, memory, index), terms) for memory, terms in draft.indexed]
        if document and item.update_mode == "replace" and document.id not in written:
            replaced[document] = item.timestamp or new[0][0].said_at
            document = _following(document)
        elif document and document.next_position:
            first, terms = new[0]
            new[0] = replace(first, source="\n" + (first.source or first.text)), terms
        elif document is None and new[0][0].version:
            document = Document(writer.number(), item.document_id, 1, 0, "", writer.now, writer.now)
        new = _placed(writer, new, document)
        if document:
            position = document.next_position + len(new)
            document = replace(document, next_position=position, last_request=request, updated_at=writer.now)
            written[document.id] = named[document.name] = document
        indexed += new
        by_item.append((item, [memory for memory, _ in new]))
    writer.now += timedelta(microseconds=len(drafts))
    return Placement(indexed, by_item, list(written.values()), replaced)


async def store_drafts(
    writer: Writer, drafts: Sequence[Draft], known: Sequence[Document], request: str
) -> Intake:
    placement = place_drafts(writer, drafts, known, request)
    retired = []
    for document, at in placement.replaced.items():
        retired += await _retire_version(writer, document, at)
    await documents.save(writer.db, writer.bank.id, placement.documents)
    await indexing.store(writer, placement.indexed)
    await link_named_entities(writer, placement)
    return Intake(placement.by_item, retired, list(placement.replaced))


async def link_named_entities(writer: Writer, placement: Placement) -> None:
    """Those that the caller says each item is about."""
    named: defaultdict[str, list[int]] = defaultdict(list)
    for item, own in placement.by_item:
        for name in (
            dict.fromkeys(each.text for each in item.entities) if isinstance(item, ItemWithEntities) else ()
        ):
            named[name] += [memory.id for memory in own]
    for name, ids in named.items():
        await add_mentions(writer, name, ids)


def _dated(writer: Writer, item: Item, memory: Memory, index: int) -> Memory:
    """A memory that came without a time was said when its turn to be written came."""
    offset = timedelta(microseconds=index)
    is_untimed = item.timestamp is None and memory.said_at == memory.stored_at + offset
    return replace(
        memory, said_at=writer.now + offset if is_untimed else memory.said_at, stored_at=writer.now
    )


def _placed(writer: Writer, new: Sequence[Indexed], document: Document | None) -> list[Indexed]:
    if document and document.next_position + len(new) > MAX_POSITION:
        raise TooLarge(
            f"Document '{document.name}' is full, at {MAX_POSITION} passages. Use a new document_id."
        )
    first = memory_id(document.id, document.next_position) if document else memory_id(writer.number())
    version = document.version if document else None
    return [
        (replace(memory, id=neighbour(first, offset), serial=writer.serial(), version=version), terms)
        for offset, (memory, terms) in enumerate(new)
    ]


async def next_version(writer: Writer, document: Document, at: datetime) -> tuple[Document, list[Memory]]:
    """Retire the document's memories, and what was inferred from them."""
    return _following(document), await _retire_version(writer, document, at)


def _following(document: Document) -> Document:
    return replace(document, version=document.version + 1, next_position=document.next_position + VERSION_GAP)


async def _retire_version(writer: Writer, document: Document, at: datetime) -> list[Memory]:
    parts = await documents.parts(writer.db, writer.bank.id, document.id, document.version)
    old = await with_inferences(writer, parts)
    await memories.retire(writer, old, at)
    await unlink_entities(writer, old)
    return old


async def with_inferences(writer: Writer, parts: list[Memory]) -> list[Memory]:
    derived = await memories.derived_from(writer.db, writer.bank.id, [memory.id for memory in parts])
    return parts + [memory for memory in derived if memory.retired_at is None]


def _said_at(piece: Piece, otherwise: datetime) -> datetime:
    said_at = piece.said_at
    plausible = said_at is not None and said_at.year in YEARS and said_at < datetime.now(UTC) + FUTURE_LIMIT
    return said_at if said_at and plausible else otherwise

"""Turning what a caller retains into memories, each in its place in its document."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import Field, field_validator

from keepwell.bank import indexing
from keepwell.bank.arguments import YEARS, Arguments, Label, Metadata, QueryText, Tags, Timestamp
from keepwell.bank.entities import unlink_entities
from keepwell.bank.forgotten import Arriving, allow_again, forgotten_in, places_of
from keepwell.beliefs.kinds import infer_kind, infer_type
from keepwell.exceptions import TooLarge
from keepwell.store import documents, memories
from keepwell.store.banks import Writer
from keepwell.store.records import Document, Memory, Trait, memory_id
from keepwell.text.erasing import Finder, Words, heading_without, json_without, says_nothing, source_without
from keepwell.text.markdown import HEADING_SEPARATOR
from keepwell.text.split import Piece, split
from keepwell.vocabulary import Kind, Origin

FUTURE_LIMIT = timedelta(days=1)
SPLIT_IN_THREAD_FROM = 20_000  # characters
VERSION_GAP = 4  # positions left free, so that no memory is a neighbour of another version's
MAX_POSITION = 9_999_000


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
    kind: Kind | None = Field(None, description="Inferred if left out. A `take` is somebody's opinion.")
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


Split = tuple[Item, list[Piece]]


@dataclass
class Intake:
    by_item: list[tuple[Item, list[Memory]]] = field(default_factory=list)
    retired: list[Memory] = field(default_factory=list)
    replaced: list[Document] = field(default_factory=list)

    @property
    def memories(self) -> list[Memory]:
        return [memory for _, found in self.by_item for memory in found]


async def split_items(items: Sequence[Item]) -> list[Split]:
    """Gives way between items, and hands a long one to a thread, so that other calls go on."""
    result = []
    for item in items:
        long = len(item.content) > SPLIT_IN_THREAD_FROM
        result.append((item, await asyncio.to_thread(split, item.content) if long else split(item.content)))
        await asyncio.sleep(0)
    return result


async def take_in(
    writer: Writer, items: Sequence[Split], known: Sequence[Document], request: str, origin: Origin
) -> Intake:
    """Store the items. Those of one request that name the same document make one version of it."""
    intake = Intake()
    named = {document.name: document for document in known}
    written: dict[int, Document] = {}
    indexed = []
    for index, (item, pieces) in enumerate(items):
        # Items without a time were said in the order given.
        said_at = item.timestamp or writer.now + timedelta(microseconds=index)
        document = await _document_for(
            writer, item, pieces, named.get(item.document_id), written, said_at, intake
        )
        number, position = (document.id, document.next_position) if document else (writer.number(), 0)
        continues = (
            document is not None and (document.id in written or item.update_mode == "append") and position > 0
        )
        new = []
        for offset, piece in enumerate(pieces):
            source = "\n" * (continues and offset == 0) + piece.source
            memory = _memory(writer, item, replace(piece, source=source), said_at, origin)
            memory = replace(
                memory,
                id=memory_id(number, position + offset),
                version=document.version if document else None,
            )
            new.append(indexing.analyse(memory, _said_at(piece, said_at)))
            await asyncio.sleep(0)
        if document:
            document = replace(
                document, next_position=position + len(pieces), last_request=request, updated_at=writer.now
            )
            written[document.id] = named[document.name] = document
            named.pop(None, None)
        indexed += new
        intake.by_item.append((item, [memory for memory, _ in new]))
    writer.now += timedelta(microseconds=len(items))
    await documents.save(writer.db, writer.bank.id, list(written.values()))
    await indexing.store(writer, indexed)
    return intake


async def without_forgotten(
    writer: Writer, items: Sequence[Split], origin: Origin
) -> tuple[list[Split], int]:
    """What may be stored, and how many pieces lost words. Only a deliberate retain brings a sentence back."""
    if origin == "retained":
        await allow_again(writer.db, writer.bank, [piece.text for _, pieces in items for piece in pieces])
        return list(items), 0
    arriving = [_arriving(item, piece) for item, pieces in items for piece in pieces]
    found = iter(await forgotten_in(writer.db, writer.bank, arriving))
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
    source = source_without(piece.source, piece.text, text, in_item)
    return replace(piece, text=text, source=source, heading=heading_without(piece.heading, own))


async def _document_for(
    writer: Writer,
    item: Item,
    pieces: list[Piece],
    document: Document | None,
    written: dict[int, Document],
    said_at: datetime,
    intake: Intake,
) -> Document | None:
    if document is None:
        needed = item.document_id or len(pieces) > 1
        return (
            Document(writer.number(), item.document_id, 1, 0, "", writer.now, writer.now) if needed else None
        )
    if document.next_position + len(pieces) > MAX_POSITION:
        raise TooLarge(
            f"Document '{document.name}' is full, at {MAX_POSITION} passages. Use a new document_id."
        )
    if item.update_mode == "append" or document.id in written:
        return document
    intake.replaced.append(document)
    document, retired = await next_version(writer, document, said_at)
    intake.retired += retired
    return document


async def next_version(writer: Writer, document: Document, at: datetime) -> tuple[Document, list[Memory]]:
    """Retire the document's memories, and what was inferred from them."""
    old = await documents.parts(writer.db, writer.bank.id, document.id, document.version)
    derived = await memories.derived_from(writer.db, writer.bank.id, [memory.id for memory in old])
    old += [memory for memory in derived if memory.retired_at is None]
    await memories.retire(writer, old, at)
    await unlink_entities(writer, old)
    return replace(
        document, version=document.version + 1, next_position=document.next_position + VERSION_GAP
    ), old


def _said_at(piece: Piece, otherwise: datetime) -> datetime:
    said_at = piece.said_at
    plausible = said_at is not None and said_at.year in YEARS and said_at < datetime.now(UTC) + FUTURE_LIMIT
    return said_at if said_at and plausible else otherwise


def _memory(writer: Writer, item: Item, piece: Piece, said_at: datetime, origin: Origin) -> Memory:
    return Memory(
        id=0,
        serial=writer.serial(),
        version=None,
        type=infer_type(piece.text, piece.role),
        kind=item.kind or infer_kind(piece.text),
        origin=origin,
        said_at=_said_at(piece, said_at),
        stored_at=writer.now,
        about_start=None,
        about_end=None,
        retired_at=None,
        length=0,
        traits=Trait.KIND_GIVEN if item.kind else 0,
        speaker=piece.speaker,
        role=piece.role,
        tags=item.tags,
        text=piece.text,
        source=None if piece.source == piece.text else piece.source,
        heading=piece.heading,
        context=item.context,
        metadata=item.metadata,
    )

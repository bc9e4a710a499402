"""Storing the rest of an export. Where the bank has a record of the same name, its own stays."""

from collections.abc import Sequence

from keepwell.digests.review import DAILY_MARK
from keepwell.operations.forgotten import INHERITED_KEYS
from keepwell.store import erasures, marks, rows
from keepwell.store.rows import Row
from keepwell.text.erasing import says_nothing
from keepwell.transfer import format as fmt
from keepwell.transfer.arrival import Arrival


async def mental_models(arrival: Arrival, records: Sequence[fmt.ModelRecord]) -> None:
    db, bank, screen = arrival.writer.db, arrival.writer.bank.id, arrival.mask.screen
    own = await rows.every(db, "mental_models", bank)
    for record in records:
        name, question = screen.name(record.name, "name"), screen.text(record.question, "question")
        if same := [row for row in own if row["name"].lower() == name.lower() or _same_birth(row, record)]:
            if same[0]["question"] != question and not _same_birth(same[0], record):
                arrival.report.notes.append(f"Mental model '{name}' keeps the question that it has here.")
            continue
        handle = record.handle and screen.name(record.handle, "handle")
        model: Row = record.model_dump(exclude={"versions"}) | {
            "id": arrival.number(record.id),
            "name": name,
            "handle": None if any(row["handle"] == handle for row in own) else handle,
            "question": question,
            "tags": screen.tags(record.tags),
        }
        own.append(model)
        forgotten = await arrival.forgotten_in(version.text for version in record.versions)
        kept = [
            version
            for version in record.versions
            if arrival.left_out.isdisjoint(version.memories) and not forgotten.found_in(version.text)
        ]
        await rows.add(db, "mental_models", bank, [model])
        await rows.add(db, "mental_model_versions", bank, [_version(arrival, model["id"], v) for v in kept])
        arrival.report.mental_models += 1
        arrival.writer.changes_evidence |= not kept or kept[-1].version != record.version


def _same_birth(row: Row, record: fmt.ModelRecord | fmt.DirectiveRecord) -> bool:
    """The same record, edited since. Records made together share a time, but not a number."""
    return bool(row["created_at"] == record.created_at and row["id"] == record.id)


def _version(arrival: Arrival, model: int, version: fmt.ModelVersion) -> Row:
    return dict(version) | {
        "model": model,
        "text": arrival.cited(arrival.mask.text(version.text, "text", version.memories)),
        "memories": list(filter(None, map(arrival.memory, version.memories))),
    }


async def directives(arrival: Arrival, records: Sequence[fmt.DirectiveRecord]) -> None:
    db, bank, screen = arrival.writer.db, arrival.writer.bank.id, arrival.mask.screen
    own = [] if arrival.exact else await rows.every(db, "directives", bank)
    for record in records:
        name, content = screen.text(record.name, "name"), screen.text(record.content, "content")
        if not any(
            _same_birth(row, record)
            or (row["name"] == name and (row["content"] == content or row["created_at"] == record.created_at))
            for row in own
        ):
            screened = {"name": name, "content": content, "tags": screen.tags(record.tags)}
            await rows.add(
                db, "directives", bank, [dict(record) | screened | {"id": arrival.number(record.id)}]
            )
            arrival.report.directives += 1


async def digests(arrival: Arrival, records: Sequence[fmt.DigestRecord]) -> None:
    db, bank = arrival.writer.db, arrival.writer.bank
    times = [] if arrival.exact else [record.created_at for record in records]
    own = await rows.grouped(db, "digests", bank.id, "created_at", times)
    for record in records:
        if any(row["day"] == record.day for row in own[record.created_at]):
            continue
        number = arrival.number(record.id)
        forgotten = await arrival.forgotten_in(item.text for item in record.items)
        # An item stays with its memory, even where that came in without a sentence.
        missing = arrival.left_out - arrival.cuts.keys()
        cut = [item.model_copy(update={"text": forgotten.cut(item.text)}) for item in record.items]
        items = [
            _item(arrival, number, item)
            for item in cut
            if not says_nothing(item.text) and missing.isdisjoint((item.memory, item.taken_from))
        ]
        digest = record.model_dump(exclude={"items"}) | {"id": number}
        await rows.add(db, "digests", bank.id, [digest])
        await rows.add(db, "digest_items", bank.id, items)
        arrival.report.digests += 1


def _item(arrival: Arrival, digest: int, item: fmt.DigestItem) -> Row:
    return dict(item) | {
        "digest": digest,
        "text": arrival.mask.text(item.text, "text", (item.memory, item.taken_from)),
        "details": arrival.mask.screen.metadata(item.details),
        "memory": arrival.memory(item.memory),
        "taken_from": arrival.memory(item.taken_from),
    }


async def bookmarks(arrival: Arrival, records: Sequence[fmt.BookmarkRecord]) -> None:
    db, bank = arrival.writer.db, arrival.writer.bank.id
    given = {record.name: record.value for record in records}
    own = {INHERITED_KEYS, *await rows.grouped(db, "marks", bank, "name", given)}
    if not (arrival.exact and isinstance(given.get(DAILY_MARK), int)):
        own.add(DAILY_MARK)  # it counts the file's memories
    await marks.save(db, bank, {name: value for name, value in given.items() if name not in own})


async def erased_hashes(arrival: Arrival, records: Sequence[fmt.ErasureRecord]) -> None:
    hashes = [bytes.fromhex(record.hash) for record in records]
    await erasures.add(arrival.writer.db, arrival.writer.bank.id, hashes)

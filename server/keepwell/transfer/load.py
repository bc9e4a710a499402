"""Importing an export, and merging banks, which is an export and an import.

Where the bank has a mental model, a directive or a bookmark of the same name, its own stays.
"""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, Any

from keepwell.digests.review import DAILY_MARK
from keepwell.exceptions import InvalidInput
from keepwell.operations import links
from keepwell.operations.forgotten import INHERITED_KEYS, inherit_keys
from keepwell.operations.masked_records import Mask
from keepwell.policy import policy_of
from keepwell.secrets.masking import Masker, scanner_for
from keepwell.services import Services
from keepwell.store import banks, erasures, marks, rows
from keepwell.store.banks import Writer
from keepwell.store.rows import Row
from keepwell.text.bank_names import check_bank_name
from keepwell.text.erasing import says_nothing
from keepwell.transfer import format as fmt
from keepwell.transfer.export import export
from keepwell.transfer.load_beliefs import BeliefLoader
from keepwell.transfer.load_memories import MemoryLoader
from keepwell.transfer.reader import ExportSummary, check_export, read, refusal
from keepwell.transfer.state import ImportState, Progress, Report, all_or_nothing, no_progress

BATCH = 250
LONGEST_BATCH = 5000  # keeps the longest document that one request can hold together, for the defense

Batch = list[tuple[int, fmt.Record]]


async def import_export(
    services: Services,
    name: str | None,
    file: IO[bytes],
    what: str,
    *,
    dry_run: bool = False,
    progress: Progress = no_progress,
    action: str = "import",
) -> Report:
    """Without a `name`, into the bank that the file names. `what` names the file in an error."""
    found = await asyncio.to_thread(check_export, file, what)
    report = Report(name or found.bank.name, dry_run)
    async with all_or_nothing(services, report, action) as writer:
        state = await _begin(services, writer, found, report)
        await _load(state, file, what, progress)
        report.note_secrets(state.mask.masker)
        writer.changes_evidence |= bool(report.redacted if state.exact else report.memories)
    if not dry_run and (state.exact or report.memories):
        await _link(services, report, found.bank)
    return report


async def merge(services: Services, source: str, target: str, *, dry_run: bool = False) -> Report:
    """Copy all that `source` holds into `target`."""
    for name in (source, target):
        services.caller.require("admin", check_bank_name(name))
    if source.lower() == target.lower():
        raise InvalidInput("A bank cannot be merged into itself. Name two banks.")
    with tempfile.TemporaryFile() as file:
        await export(services.database, services.caller, source, "jsonl", file)
        what = f"The export of '{source}'"
        return await import_export(services, target, file, what, dry_run=dry_run, action="merge")


async def _begin(services: Services, writer: Writer, file: ExportSummary, report: Report) -> ImportState:
    """What the bank has been given already, such as its defense, goes before the file's."""
    bank, given = writer.bank, file.bank
    keys = [bytes.fromhex(key) for key in given.erasure_keys]
    exact = writer.next_number == 1
    if exact:
        bank = replace(bank, tag=given.tag, created_at=given.created_at, policy=given.policy | bank.policy)
        bank = await rows.adopt(writer.db, replace(bank, secret=next(iter(keys), bank.secret)))
        writer.next_number = file.highest_number + 1
        if bank.tag != given.tag:
            report.notes.append(f"Ids have '{bank.tag}' in place of '{given.tag}', which another bank uses.")
    masker = Masker(bank, "imported")
    title, mission = bank.title or masker.text(given.title, "title"), masker.text(given.mission, "mission")
    writer.bank = replace(bank, title=title if exact else bank.title, mission=bank.mission or mission)
    writer.changes_evidence = False
    await banks.update(writer.db, writer.bank)
    await inherit_keys(writer.db, writer.bank, keys)
    return ImportState(services, writer, file, exact, Mask(writer.bank, masker, file.derived_from), report)


async def _load(state: ImportState, file: IO[bytes], what: str, progress: Progress) -> None:
    memories, beliefs = MemoryLoader(state), BeliefLoader(state)
    loaders: dict[type[fmt.Record], Callable[[Any], Awaitable[None]]] = {
        fmt.DocumentRecord: memories.documents,
        fmt.MemoryRecord: memories.memories,
        fmt.LinkRecord: memories.links,
        fmt.BeliefRecord: beliefs.beliefs,
        fmt.RivalryRecord: beliefs.rivalries,
        fmt.DoubtRecord: beliefs.doubts,
        fmt.ModelRecord: partial(_load_mental_models, state),
        fmt.DirectiveRecord: partial(_load_directives, state),
        fmt.DigestRecord: partial(_load_digests, state),
        fmt.BookmarkRecord: partial(_load_bookmarks, state),
        fmt.ErasureRecord: partial(_load_erased_hashes, state),
    }
    done = 0
    for batch in _batches(read(file, what, fmt.Ids())):
        load = loaders.get(type(batch[0][1]))
        if load:
            try:
                await load([record for _, record in batch])
            except InvalidInput as error:
                raise refusal(
                    what, _line_at_fault(state, batch), str(error), "Nothing was imported."
                ) from None
        done += len(batch)
        progress(done, state.file.records)
    if done != state.file.records:
        raise InvalidInput(f"{what} changed while it was read. Nothing was imported. Try again.")
    await beliefs.finish()


def _batches(records: Iterable[tuple[int, fmt.Record]]) -> Iterator[Batch]:
    """Each of one type of record."""
    batch: Batch = []
    for line, record in records:
        if batch and not _fits_batch(record, batch[-1][1], len(batch)):
            yield batch
            batch = []
        batch.append((line, record))
    if batch:
        yield batch


def _fits_batch(record: fmt.Record, last: fmt.Record, size: int) -> bool:
    document = getattr(record, "document", None)
    continues = document is not None and document == getattr(last, "document", None)
    return type(record) is type(last) and size < (LONGEST_BATCH if continues else BATCH)


def _line_at_fault(state: ImportState, batch: Batch) -> int:
    """The line of a refused batch that holds a secret, or else its longest."""
    bank = state.writer.bank
    lines = {line: fmt.line_of(record, bank) for line, record in batch}
    suspects = lines if state.mask.masker.mode == "block" else {}
    holding = (line for line in suspects if scanner_for(policy_of(bank)).find(lines[line]))
    return next(holding, None) or max(lines, key=lambda line: len(lines[line]))


async def _link(services: Services, report: Report, given: fmt.BankRecord) -> None:
    """A linked bank that is missing is created empty, so banks can be imported in any order."""
    own = await links.linked_to(services, report.bank)
    named = {report.bank.lower(), *(bank.name.lower() for bank in own)}
    wanted = list({name.lower(): name for name in given.links if name.lower() not in named}.values())
    room = links.MAX_LINKS - len(own)
    report.notes += [f"It has too many links to be linked to '{name}' too." for name in wanted[room:]]
    for name in wanted[:room]:
        async with services.writing(name, "link", create=True) as other:
            other.changes_evidence = False
        async with services.writing(report.bank, "link") as writer:
            writer.changes_evidence = False
            await banks.update(writer.db, replace(writer.bank, links=[*writer.bank.links, other.bank.id]))
        report.notes.append(f"It also reads bank '{name}'.")


async def _load_mental_models(state: ImportState, records: Sequence[fmt.ModelRecord]) -> None:
    db, bank, masker = state.writer.db, state.writer.bank.id, state.mask.masker
    own = await rows.every(db, "mental_models", bank)
    for record in records:
        name, question = masker.name(record.name, "name"), masker.text(record.question, "question")
        same = [row for row in own if row["name"].lower() == name.lower() or _is_same_record(row, record)]
        if same:
            if same[0]["question"] != question and not _is_same_record(same[0], record):
                state.report.notes.append(f"Mental model '{name}' keeps the question that it has here.")
            continue
        handle = record.handle and masker.name(record.handle, "handle")
        model: Row = record.model_dump(exclude={"versions"}) | {
            "id": state.number(record.id),
            "name": name,
            "handle": None if any(row["handle"] == handle for row in own) else handle,
            "question": question,
            "tags": masker.tags(record.tags),
        }
        own.append(model)
        forgotten = await state.forgotten_in(version.text for version in record.versions)
        kept = [
            version
            for version in record.versions
            if state.left_out.isdisjoint(version.memories) and not forgotten.found_in(version.text)
        ]
        await rows.add(db, "mental_models", bank, [model])
        await rows.add(db, "mental_model_versions", bank, [_version(state, model["id"], v) for v in kept])
        state.report.mental_models += 1
        state.writer.changes_evidence |= not kept or kept[-1].version != record.version


def _is_same_record(row: Row, record: fmt.ModelRecord | fmt.DirectiveRecord) -> bool:
    """The same record, edited since. Records made together share a time, but not a number."""
    return bool(row["created_at"] == record.created_at and row["id"] == record.id)


def _version(state: ImportState, model: int, version: fmt.ModelVersion) -> Row:
    return dict(version) | {
        "model": model,
        "text": state.cited(state.mask.text(version.text, "text", version.memories)),
        "memories": list(filter(None, map(state.memory, version.memories))),
    }


async def _load_directives(state: ImportState, records: Sequence[fmt.DirectiveRecord]) -> None:
    db, bank, masker = state.writer.db, state.writer.bank.id, state.mask.masker
    own = [] if state.exact else await rows.every(db, "directives", bank)
    for record in records:
        name, content = masker.text(record.name, "name"), masker.text(record.content, "content")
        if not any(
            _is_same_record(row, record)
            or (row["name"] == name and (row["content"] == content or row["created_at"] == record.created_at))
            for row in own
        ):
            masked = {"name": name, "content": content, "tags": masker.tags(record.tags)}
            await rows.add(db, "directives", bank, [dict(record) | masked | {"id": state.number(record.id)}])
            state.report.directives += 1


async def _load_digests(state: ImportState, records: Sequence[fmt.DigestRecord]) -> None:
    db, bank = state.writer.db, state.writer.bank
    times = [] if state.exact else [record.created_at for record in records]
    own = await rows.grouped(db, "digests", bank.id, "created_at", times)
    for record in records:
        if any(row["day"] == record.day for row in own[record.created_at]):
            continue
        number = state.number(record.id)
        forgotten = await state.forgotten_in(item.text for item in record.items)
        # An item stays with its memory, even where that came in without a sentence.
        missing = state.left_out - state.cuts.keys()
        cut = [item.model_copy(update={"text": forgotten.cut(item.text)}) for item in record.items]
        items = [
            _item(state, number, item)
            for item in cut
            if not says_nothing(item.text) and missing.isdisjoint((item.memory, item.taken_from))
        ]
        digest = record.model_dump(exclude={"items"}) | {"id": number}
        await rows.add(db, "digests", bank.id, [digest])
        await rows.add(db, "digest_items", bank.id, items)
        state.report.digests += 1


def _item(state: ImportState, digest: int, item: fmt.DigestItem) -> Row:
    return dict(item) | {
        "digest": digest,
        "text": state.mask.text(item.text, "text", (item.memory, item.taken_from)),
        "details": state.mask.masker.metadata(item.details),
        "memory": state.memory(item.memory),
        "taken_from": state.memory(item.taken_from),
    }


async def _load_bookmarks(state: ImportState, records: Sequence[fmt.BookmarkRecord]) -> None:
    db, bank = state.writer.db, state.writer.bank.id
    given = {record.name: record.value for record in records}
    own = {INHERITED_KEYS, *await rows.grouped(db, "marks", bank, "name", given)}
    if not (state.exact and isinstance(given.get(DAILY_MARK), int)):
        own.add(DAILY_MARK)  # it counts the file's memories
    await marks.save(db, bank, {name: value for name, value in given.items() if name not in own})


async def _load_erased_hashes(state: ImportState, records: Sequence[fmt.ErasureRecord]) -> None:
    hashes = [bytes.fromhex(record.hash) for record in records]
    await erasures.add(state.writer.db, state.writer.bank.id, hashes)

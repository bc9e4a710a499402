"""Importing an export, and merging banks, which is an export and an import."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Any

from keepwell.exceptions import InvalidInput
from keepwell.operations import links
from keepwell.operations.forgotten import inherit_keys
from keepwell.operations.masked_records import Mask
from keepwell.policy import policy_of
from keepwell.secrets.masking import Screen, scanner_for
from keepwell.services import Services
from keepwell.store import banks, transfer
from keepwell.store.banks import Writer
from keepwell.text.bank_names import check_bank_name
from keepwell.transfer import format as fmt
from keepwell.transfer import load_guidance
from keepwell.transfer.arrival import Arrival
from keepwell.transfer.export import export
from keepwell.transfer.load_beliefs import BeliefLoader
from keepwell.transfer.load_memories import MemoryLoader
from keepwell.transfer.reader import Survey, read, refusal, survey
from keepwell.transfer.report import Progress, Report, all_or_nothing, silent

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
    progress: Progress = silent,
    action: str = "import",
) -> Report:
    """Without a `name`, into the bank that the file names. `what` names the file in an error."""
    found = await asyncio.to_thread(survey, file, what)
    report = Report(name or found.bank.name, dry_run)
    async with all_or_nothing(services, report, action) as writer:
        arrival = await _begin(services, writer, found, report)
        await _load(arrival, file, what, progress)
        report.note_secrets(arrival.mask.screen)
        writer.changes_evidence |= bool(report.redacted if arrival.exact else report.memories)
    if not dry_run and (arrival.exact or report.memories):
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


async def _begin(services: Services, writer: Writer, file: Survey, report: Report) -> Arrival:
    """What the bank has been given already, such as its defense, goes before the file's."""
    bank, given = writer.bank, file.bank
    keys = [bytes.fromhex(key) for key in given.erasure_keys]
    exact = writer.next_number == 1
    if exact:
        bank = replace(bank, tag=given.tag, created_at=given.created_at, policy=given.policy | bank.policy)
        bank = await transfer.adopt(writer.db, replace(bank, secret=next(iter(keys), bank.secret)))
        writer.next_number = file.highest_number + 1
        if bank.tag != given.tag:
            report.notes.append(f"Ids have '{bank.tag}' in place of '{given.tag}', which another bank uses.")
    screen = Screen(bank, "imported")
    title, mission = bank.title or screen.text(given.title, "title"), screen.text(given.mission, "mission")
    writer.bank = replace(bank, title=title if exact else bank.title, mission=bank.mission or mission)
    writer.changes_evidence = False
    await banks.update(writer.db, writer.bank)
    await inherit_keys(writer.db, writer.bank, keys)
    return Arrival(services, writer, file, exact, Mask(writer.bank, screen, file.derived_from), report)


async def _load(arrival: Arrival, file: IO[bytes], what: str, progress: Progress) -> None:
    memories, beliefs = MemoryLoader(arrival), BeliefLoader(arrival)
    loaders: dict[type[fmt.Record], Callable[[Any], Awaitable[None]]] = {
        fmt.DocumentRecord: memories.documents,
        fmt.MemoryRecord: memories.memories,
        fmt.LinkRecord: memories.links,
        fmt.BeliefRecord: beliefs.beliefs,
        fmt.RivalryRecord: beliefs.rivalries,
        fmt.DoubtRecord: beliefs.doubts,
        fmt.ModelRecord: partial(load_guidance.mental_models, arrival),
        fmt.DirectiveRecord: partial(load_guidance.directives, arrival),
        fmt.DigestRecord: partial(load_guidance.digests, arrival),
        fmt.BookmarkRecord: partial(load_guidance.bookmarks, arrival),
        fmt.ErasureRecord: partial(load_guidance.erased_hashes, arrival),
    }
    done = 0
    for batch in _batches(read(file, what, fmt.Ids())):
        if load := loaders.get(type(batch[0][1])):
            try:
                await load([record for _, record in batch])
            except InvalidInput as error:
                raise refusal(what, _culprit(arrival, batch), str(error), "Nothing was imported.") from None
        done += len(batch)
        progress(done, arrival.file.records)
    if done != arrival.file.records:
        raise InvalidInput(f"{what} changed while it was read. Nothing was imported. Try again.")
    await beliefs.finish()


def _batches(records: Iterable[tuple[int, fmt.Record]]) -> Iterator[Batch]:
    """Each of one type of record."""
    batch: Batch = []
    for line, record in records:
        if batch and not _belongs(record, batch[-1][1], len(batch)):
            yield batch
            batch = []
        batch.append((line, record))
    if batch:
        yield batch


def _belongs(record: fmt.Record, last: fmt.Record, size: int) -> bool:
    document = getattr(record, "document", None)
    continues = document is not None and document == getattr(last, "document", None)
    return type(record) is type(last) and size < (LONGEST_BATCH if continues else BATCH)


def _culprit(arrival: Arrival, batch: Batch) -> int:
    """The line of a refused batch that holds a secret, or else its longest."""
    bank = arrival.writer.bank
    lines = {line: fmt.line_of(record, bank) for line, record in batch}
    suspects = lines if arrival.mask.screen.mode == "block" else {}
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

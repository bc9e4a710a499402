"""Memories, and the documents that they are part of."""

from typing import get_args

from starlette.responses import Response

from keepwell.operations.records import memory_records, observation_record
from keepwell.store import documents, entities, memories, observations, overview
from keepwell.store.filters import Filter
from keepwell.store.ids import not_found
from keepwell.vocabulary import Kind
from keepwell.web.console.marking import highlighted
from keepwell.web.console.paging import PAGE_SIZE, Filtered, Paged
from keepwell.web.console.routing import Pages, Visit
from keepwell.web.console.sources import listed

pages = Pages()

NEIGHBOURS = 2  # on either side, in a document


class MemoriesQuery(Filtered):
    kind: Kind | None = None


class DocumentQuery(Paged):
    version: int | None = None


@pages.in_bank("GET", "memories")
async def memories_page(visit: Visit) -> Response:
    bank, query = visit.bank, visit.query(MemoriesQuery)
    only = Filter(kinds=(query.kind,) if query.kind else ())
    async with visit.services.database.read() as db:
        found, total = await memories.page(
            db, bank.id, only, containing=query.q, within=None, limit=PAGE_SIZE, offset=query.offset
        )
        rows = await listed(db, bank, found)
    pager = query.pager(visit.request, total)
    return visit.page("memories", rows=rows, query=query, pager=pager, kinds=get_args(Kind))


@pages.in_bank("GET", "memories/{id}")
async def memory_page(visit: Visit) -> Response:
    bank, number = visit.bank, visit.number("mem")
    async with visit.services.database.read() as db:
        near = await memories.get(db, bank.id, list(range(number - NEIGHBOURS, number + NEIGHBOURS + 1)))
        memory = next((each for each in near if each.id == number), None)
        if memory is None:
            raise not_found(bank, visit.record)
        beliefs = [b for b, _ in (await observations.resting_on(db, bank.id, [number])).get(number, [])]
        evidence = await observations.evidence_for(db, bank.id, [belief.id for belief in beliefs])
        named = (await entities.mentioned_in(db, bank.id, [number])).get(number, [])
        [record] = await memory_records(db, bank, [memory])
        around = await listed(db, bank, near) if len(near) > 1 else []
    spans = [
        (item.start, item.stop) for found in evidence.values() for item in found if item.memory == number
    ]
    return visit.page(
        "memory",
        memory=record,
        document_version=memory.version,
        runs=highlighted(memory.text, spans),
        beliefs=[observation_record(bank, belief) for belief in beliefs],
        entities=named,
        around=around,
    )


@pages.in_bank("GET", "documents/{id}")
async def document_page(visit: Visit) -> Response:
    bank, number, query = visit.bank, visit.number("doc"), visit.query(DocumentQuery)
    async with visit.services.database.read() as db:
        found = await documents.get(db, bank.id, [number])
        versions = await overview.document_versions(db, bank.id, number)
        if not found or not versions:
            raise not_found(bank, visit.record)
        shown = next((each for each in versions if each.version == query.version), versions[0])
        rows = await listed(
            db, bank, await overview.version_page(db, bank.id, shown, PAGE_SIZE, query.offset)
        )
    pager = query.pager(visit.request, shown.size)
    return visit.page("document", document=found[0], versions=versions, shown=shown, rows=rows, pager=pager)

"""The pages of beliefs, work, memories, documents and entities: a list of each, and each record."""

from typing import Literal, get_args

from starlette.responses import Response

from keepwell.operations import browsing, listing
from keepwell.vocabulary import Kind, Status
from keepwell.web.console.addresses import bank_url
from keepwell.web.console.charts import neighbourhood_graph, proof_chart
from keepwell.web.console.marking import highlighted
from keepwell.web.console.rendering import redirect
from keepwell.web.console.routing import PAGE_SIZE, Filtered, Paged, Pages, Visit

pages = Pages()

LATEST_CHANGES = 40
BELIEFS_BESIDE_ENTITY = 8  # the others are a link away


class BeliefsQuery(Filtered):
    status: Status | Literal["current", "all"] = "current"


class MemoriesQuery(Filtered):
    kind: Kind | None = None


class WorkQuery(Paged):
    closed: bool = False


class DocumentQuery(Paged):
    version: int | None = None


@pages.in_bank("GET", "beliefs")
async def beliefs_page(visit: Visit) -> Response:
    query = visit.query(BeliefsQuery)
    found, total = await listing.list_observations(
        visit.services, visit.bank.name, query.status, query.q, PAGE_SIZE, query.offset
    )
    pager, statuses = query.pager(visit.request, total), ("current", *get_args(Status), "all")
    return visit.page("beliefs", beliefs=found, query=query, pager=pager, statuses=statuses)


@pages.in_bank("GET", "beliefs/{id}")
async def belief_page(visit: Visit) -> Response:
    query = visit.query(Paged)
    found = await browsing.belief(visit.services, visit.bank, visit.record, PAGE_SIZE, query.offset)
    return visit.page(
        "belief",
        belief=found.belief,
        doubted_by=found.doubted_by,
        related=found.related,
        chart=proof_chart(found.proofs, found.contradictions, found.belief.held_until, found.interruptions),
        history=found.history[-LATEST_CHANGES:],
        earlier_changes=max(len(found.history) - LATEST_CHANGES, 0),
        supporting=found.supporting,
        contradicting=found.contradicting,
        pager=query.pager(visit.request, found.supporting_total),
    )


@pages.in_bank("GET", "work")
async def work_page(visit: Visit) -> Response:
    services, bank, query = visit.services, visit.bank, visit.query(WorkQuery)
    todos, total = await browsing.list_todos(services, bank, query.closed, PAGE_SIZE, query.offset)
    handoffs = await browsing.list_handoffs(services, bank)
    pager = query.pager(visit.request, total)
    return visit.page("work", handoffs=handoffs, todos=todos, query=query, pager=pager)


@pages.in_bank("GET", "memories")
async def memories_page(visit: Visit) -> Response:
    query = visit.query(MemoriesQuery)
    rows, total = await browsing.list_memories(
        visit.services, visit.bank, query.kind, query.q, PAGE_SIZE, query.offset
    )
    pager = query.pager(visit.request, total)
    return visit.page("memories", rows=rows, query=query, pager=pager, kinds=get_args(Kind))


@pages.in_bank("GET", "memories/{id}")
async def memory_page(visit: Visit) -> Response:
    found = await browsing.memory(visit.services, visit.bank, visit.record)
    return visit.page(
        "memory",
        memory=found.memory,
        runs=highlighted(found.memory.text, found.spans),
        beliefs=found.beliefs,
        entities=found.entities,
        around=found.around,
    )


@pages.in_bank("GET", "memories/{id}/document")
async def to_document(visit: Visit) -> Response:
    """Leads to the version of the document that holds this memory, at the page that shows it."""
    document, version, before = await browsing.place_in_document(visit.services, visit.bank, visit.record)
    address = bank_url(
        visit.bank.name, f"documents/{document}", version=version, page=before // PAGE_SIZE + 1
    )
    return redirect(visit.request, address)


@pages.in_bank("GET", "documents/{id}")
async def document_page(visit: Visit) -> Response:
    query = visit.query(DocumentQuery)
    found = await browsing.document(
        visit.services, visit.bank, visit.record, query.version, PAGE_SIZE, query.offset
    )
    return visit.page("document", **vars(found), pager=query.pager(visit.request, found.shown.size))


@pages.in_bank("GET", "entities")
async def entities_page(visit: Visit) -> Response:
    query = visit.query(Filtered)
    found, total = await browsing.list_entities(visit.services, visit.bank, query.q, PAGE_SIZE, query.offset)
    return visit.page("entities", entities=found, query=query, pager=query.pager(visit.request, total))


@pages.in_bank("GET", "entities/{id}")
async def entity_page(visit: Visit) -> Response:
    query = visit.query(Paged)
    found = await browsing.entity(visit.services, visit.bank, visit.record, PAGE_SIZE, query.offset)
    return visit.page(
        "entity",
        entity=found.entity,
        aliases=found.aliases,
        graph=neighbourhood_graph(found.entity, found.named_together),
        sampled=browsing.SAMPLE if found.entity.mention_count > browsing.SAMPLE else None,
        beliefs=found.beliefs[:BELIEFS_BESIDE_ENTITY],
        belief_count=len(found.beliefs),
        rows=found.rows,
        pager=query.pager(visit.request, found.entity.mention_count),
    )


@pages.in_bank("GET", "entities/{id}/beliefs")
async def entity_beliefs_page(visit: Visit) -> Response:
    query = visit.query(Paged)
    found = await browsing.entity(visit.services, visit.bank, visit.record, limit=0, offset=0)
    return visit.page(
        "entity_beliefs",
        entity=found.entity,
        beliefs=found.beliefs[query.offset : query.offset + PAGE_SIZE],
        pager=query.pager(visit.request, len(found.beliefs)),
    )

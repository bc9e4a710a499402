"""The list of entities, and one with its neighbourhood."""

from starlette.responses import Response

from keepwell.operations.records import observation_record
from keepwell.store import entities, memories, observations, overview
from keepwell.store.database import Session
from keepwell.store.ids import not_found
from keepwell.store.records import Bank, Observation
from keepwell.text.entities import name_key
from keepwell.web.console.charts import neighbourhood_graph
from keepwell.web.console.paging import PAGE_SIZE, Filtered, Paged
from keepwell.web.console.routing import Pages, Visit
from keepwell.web.console.sources import listed

pages = Pages()

# The graph and the beliefs come from this many of the newest mentions, so their cost does not grow with the bank.
SAMPLE = 300
MAX_BELIEFS = 8


@pages.in_bank("GET", "entities")
async def entities_page(visit: Visit) -> Response:
    query = visit.query(Filtered)
    async with visit.services.database.read() as db:
        found, total = await overview.entities(db, visit.bank.id, query.q, PAGE_SIZE, query.offset)
    return visit.page("entities", entities=found, query=query, pager=query.pager(visit.request, total))


@pages.in_bank("GET", "entities/{id}")
async def entity_page(visit: Visit) -> Response:
    bank, number, query = visit.bank, visit.number("ent"), visit.query(Paged)
    async with visit.services.database.read() as db:
        entity = await entities.get(db, bank.id, number)
        if entity is None:
            raise not_found(bank, visit.record)
        aliases = await entities.aliases_of(db, bank.id, number)
        sample = await entities.memories_of(db, bank.id, number, SAMPLE)
        mentioned = await entities.mentioned_in(db, bank.id, sample)
        beliefs = await _beliefs_naming(db, bank, aliases, sample)
        shown = await entities.memories_of(db, bank.id, number, PAGE_SIZE, query.offset)
        rows = await listed(db, bank, await memories.get(db, bank.id, shown))
    return visit.page(
        "entity",
        entity=entity,
        aliases=[alias for alias in aliases if alias != name_key(entity.name)],
        graph=neighbourhood_graph(entity, list(mentioned.values())),
        sampled=SAMPLE if entity.mention_count > SAMPLE else None,
        beliefs=[observation_record(bank, belief) for belief in beliefs],
        rows=rows,
        pager=query.pager(visit.request, entity.mention_count),
    )


async def _beliefs_naming(db: Session, bank: Bank, aliases: list[str], among: list[int]) -> list[Observation]:
    """Those that hold, the best proven first."""
    resting = await observations.resting_on(db, bank.id, among)
    beliefs = {belief.id: belief for found in resting.values() for belief, _ in found if belief.holds}
    naming = [b for b in beliefs.values() if any(alias in name_key(b.text) for alias in aliases)]
    return sorted(naming, key=lambda b: (b.proof_count, b.last_said_at), reverse=True)[:MAX_BELIEFS]

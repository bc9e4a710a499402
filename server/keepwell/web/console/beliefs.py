"""The list of beliefs, and why one is held."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, get_args

from starlette.responses import Response

from keepwell.beliefs.status import source_of
from keepwell.operations import listing
from keepwell.operations.records import history_records, observation_record
from keepwell.store import observations
from keepwell.store.database import Session
from keepwell.store.ids import not_found, public_id
from keepwell.store.records import Bank, Evidence, Observation
from keepwell.vocabulary import Status
from keepwell.web.console.charts import proof_chart
from keepwell.web.console.paging import PAGE_SIZE, Filtered, Paged
from keepwell.web.console.routing import Pages, Visit
from keepwell.web.console.sources import quotes

pages = Pages()

LATEST_CHANGES = 40
MAX_CONTRADICTIONS = 10


class BeliefsQuery(Filtered):
    status: Status | Literal["current", "all"] = "current"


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
    bank, number, query = visit.bank, visit.number("obs"), visit.query(Paged)
    async with visit.services.database.read() as db:
        belief = (await observations.get(db, bank.id, [number])).get(number)
        if belief is None:
            raise not_found(bank, visit.record)
        history = await history_records(db, bank, number)
        related = await _related(db, bank, belief)
        opponents = [belief.superseded_by] if belief.superseded_by else belief.contested_by
        evidence = await observations.evidence_for(db, bank.id, [number, *opponents])
        own = evidence[number]
        against = [item for other in opponents for item in evidence[other] if _counts(item)]
        supporting = await quotes(db, bank, own[query.offset :][:PAGE_SIZE])
        contradicting = await quotes(db, bank, against[:MAX_CONTRADICTIONS])
    return visit.page(
        "belief",
        belief=observation_record(bank, belief),
        related={public_id(bank, "obs", other.id): observation_record(bank, other) for other in related},
        chart=proof_chart(_proofs(own), [item.said_at for item in against], belief.held_until),
        history=history[-LATEST_CHANGES:],
        earlier_changes=max(len(history) - LATEST_CHANGES, 0),
        supporting=supporting,
        contradicting=contradicting,
        pager=query.pager(visit.request, len(own)),
    )


async def _related(db: Session, bank: Bank, belief: Observation) -> list[Observation]:
    """Every belief that it has been set against."""
    rivalries = await observations.rivalries_of(db, bank.id, [belief.id])
    others = {side for rivalry in rivalries for side in (rivalry.earlier, rivalry.later)} - {belief.id}
    return list((await observations.get(db, bank.id, sorted(others))).values())


def _counts(item: Evidence) -> bool:
    return not item.echo and not item.retired_at


def _proofs(evidence: Sequence[Evidence]) -> list[datetime]:
    """When each source first said it."""
    counted = [item for item in evidence if _counts(item) and item.origin != "inferred"]
    return list({source_of(item): item.said_at for item in reversed(counted)}.values())

"""Recall, with what each lane gave to each result."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from typing import Any, get_args

from starlette.responses import Response

from keepwell.arguments import YEARS, Arguments, QueryText, Tags
from keepwell.operations import browsing, overview
from keepwell.operations.links import home_of
from keepwell.operations.records import MemoryRecord, ObservationRecord, observation_record
from keepwell.search.find import ALL_LANES, Search, find
from keepwell.search.results import Found, Result
from keepwell.vocabulary import Budget, Kind, Lane
from keepwell.web.console.addresses import record_url
from keepwell.web.console.charts import Share, lane_shares
from keepwell.web.console.rendering import redirect
from keepwell.web.console.routing import Pages, Visit

pages = Pages()

RESULTS = 10  # what an agent gets unless it asks for more
MORE_RESULTS = 50
NEAR_MISSES = 5


class RecallQuery(Arguments):
    q: QueryText = ""
    as_of: date | None = None
    budget: Budget = "mid"
    kind: Kind | None = None
    tags: Tags = []
    lanes: list[Lane] = list(ALL_LANES)
    more: bool = False

    @property
    def has_options(self) -> bool:
        return bool(self.budget != "mid" or self.kind or self.tags or set(self.lanes) != set(ALL_LANES))

    def search(self) -> Search:
        end_of_day = self.as_of and datetime.combine(self.as_of, time.max, UTC)
        given = {"query": self.q, "budget": self.budget, "kinds": self.kind, "tags": self.tags}
        return Search.parse(given | {"as_of": end_of_day})


@dataclass(frozen=True)
class Row:
    bank: str
    result: Result
    said_at: datetime
    belief: ObservationRecord | None
    shares: list[Share]


@pages.in_bank("GET", "recall")
async def recall_page(visit: Visit) -> Response:
    services, bank, query = visit.services, visit.bank, visit.query(RecallQuery)
    address = record_url(await home_of(services, bank.name, query.q), query.q)
    if address:
        return redirect(visit.request, address)
    today = datetime.now(UTC).date()
    first = await overview.first_said(services, bank)
    form = {"query": query, "today": today, "first": min(first.date(), today) if first else today}
    form |= {
        "lanes": ALL_LANES,
        "kinds": get_args(Kind),
        "budgets": get_args(Budget),
        "earliest": date(YEARS[0], 1, 1),
    }
    if not query.q:
        return visit.page("recall", **form, found=None)
    search = query.search()
    found = await find(
        services, bank.name, search, MORE_RESULTS if query.more else RESULTS, query.lanes, True
    )
    candidates = found.trace["candidates"] if found.trace else []
    return visit.page(
        "recall",
        **form,
        found=found,
        rows=_rows(found, candidates),
        note=replace(found, more=False).note,
        candidates=len(candidates),
        near_misses=await _near_misses(visit, candidates),
    )


def _rows(found: Found, candidates: list[dict[str, Any]]) -> list[Row]:
    traced = {candidate["id"]: candidate["lanes"] for candidate in candidates}
    # A successor or a rival is shown beside a match, whether or not a lane found it.
    given = [traced.get(result.memory_id, {}) for result in found.results]
    scale = max([1.0, *(sum(max(value, 0) for value in lanes.values()) for lanes in given)])
    return [
        Row(
            result.bank.name,
            result,
            result.said_at,
            observation_record(result.bank, result.belief) if result.belief else None,
            lane_shares(lanes, scale),
        )
        for result, lanes in zip(found.results, given, strict=True)
    ]


async def _near_misses(visit: Visit, candidates: list[dict[str, Any]]) -> list[MemoryRecord]:
    """The best of what this bank's lanes found and fusion judged irrelevant."""
    missed = [candidate for candidate in candidates if not candidate["relevant"]]
    missed.sort(key=lambda candidate: -sum(candidate["lanes"].values()))
    ids = [candidate["id"] for candidate in missed]
    return await browsing.memories_among(visit.services, visit.bank, ids, NEAR_MISSES)

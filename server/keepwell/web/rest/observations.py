"""Beliefs and their histories."""

from typing import Any, Literal

from keepwell.arguments import Arguments, QueryText
from keepwell.operations import listing
from keepwell.vocabulary import Status
from keepwell.web.requests import Paging, page
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


class ObservationQuery(Paging):
    status: Status | Literal["current", "all"] = "current"
    q: QueryText = ""


@endpoints.on("GET", BANK + "/observations", ObservationQuery)
async def list_observations(call: Call, query: ObservationQuery) -> Any:
    """List beliefs with their evidence, newest first. `current` is active and contested."""
    found, total = await listing.list_observations(
        call.services, call.bank, query.status, query.q, query.limit, query.offset
    )
    return page(found, total, query)


@endpoints.on("GET", BANK + "/observations/{id}")
async def get_observation(call: Call, _: Arguments) -> Any:
    """Show a belief with its evidence."""
    return (await listing.observation(call.services, call.bank, call.path["id"]))[0]


@endpoints.on("GET", BANK + "/memories/{id}/history")
@endpoints.on("GET", BANK + "/observations/{id}/history")
async def observation_history(call: Call, _: Arguments) -> Any:
    """List a belief's changes, oldest first."""
    return {"items": (await listing.observation(call.services, call.bank, call.path["id"]))[1]}

"""Brief."""

from typing import Any

from keepwell.operations.brief import BriefRequest, brief
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


@endpoints.on("GET", BANK + "/brief", BriefRequest)
async def get_brief(call: Call, query: BriefRequest) -> Any:
    """What matters and what changed, as the `brief` tool answers."""
    return (await brief(call.services, call.bank, query)).compact()

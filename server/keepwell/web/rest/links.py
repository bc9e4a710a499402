"""Links between banks."""

from typing import Any

from keepwell.arguments import Arguments
from keepwell.operations import links
from keepwell.text.bank_names import check_bank_name
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


@endpoints.on("GET", BANK + "/links")
async def list_links(call: Call, _: Arguments) -> Any:
    """List the banks that this one also reads."""
    return {"links": [bank.name for bank in await links.linked_to(call.services, call.bank)]}


@endpoints.on("PUT", BANK + "/links/{other}")
async def link_bank(call: Call, arguments: Arguments) -> Any:
    """Have this bank read another. Either is created if need be."""
    await links.link(call.services, call.bank, check_bank_name(call.path["other"]))
    return await list_links(call, arguments)


@endpoints.on("DELETE", BANK + "/links/{other}")
async def unlink_bank(call: Call, arguments: Arguments) -> Any:
    """Stop this bank from reading another."""
    await links.unlink(call.services, call.bank, check_bank_name(call.path["other"]))
    return await list_links(call, arguments)

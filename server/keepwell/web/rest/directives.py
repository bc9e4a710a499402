"""Directives."""

from dataclasses import asdict
from typing import Any

from keepwell.arguments import Arguments, Tags
from keepwell.reflection import directives
from keepwell.reflection.directives import DirectiveChange, NewDirective
from keepwell.reflection.tagged import passes
from keepwell.store.directives import Directive
from keepwell.store.ids import public_id
from keepwell.store.records import Bank
from keepwell.vocabulary import TagsMatch
from keepwell.web.requests import Paging, page
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()

DIRECTIVES = BANK + "/directives"
DIRECTIVE = DIRECTIVES + "/{id}"


class DirectiveQuery(Paging):
    tags: Tags = []
    tags_match: TagsMatch = "any"
    active_only: bool = True


def _shown(bank: Bank, directive: Directive) -> dict[str, Any]:
    return asdict(directive) | {"id": public_id(bank, "dir", directive.id), "bank_id": bank.name}


@endpoints.on("GET", DIRECTIVES, DirectiveQuery)
async def list_directives(call: Call, query: DirectiveQuery) -> Any:
    """List the directives, the highest priority first."""
    found = [
        _shown(bank, directive)
        for bank, directive in await directives.listed(call.services, call.bank)
        if (directive.is_active or not query.active_only)
        and passes(directive.tags, query.tags, query.tags_match)
    ]
    return page(found[query.offset : query.offset + query.limit], len(found), query)


@endpoints.on("POST", DIRECTIVES, NewDirective)
async def add_directive(call: Call, body: NewDirective) -> Any:
    """Add a directive, or replace the one with the same name and tags."""
    bank, directive, masker = await directives.add(call.services, call.bank, body)
    return _shown(bank, directive) | masker.notice


@endpoints.on("GET", DIRECTIVE)
async def get_directive(call: Call, _: Arguments) -> Any:
    """Show a directive."""
    return _shown(*await directives.get(call.services, call.bank, call.path["id"]))


@endpoints.on("PATCH", DIRECTIVE, DirectiveChange)
async def change_directive(call: Call, body: DirectiveChange) -> Any:
    """Change what is given of a directive."""
    bank, directive, masker = await directives.change(call.services, call.bank, call.path["id"], body)
    return _shown(bank, directive) | masker.notice


@endpoints.on("DELETE", DIRECTIVE)
async def delete_directive(call: Call, _: Arguments) -> Any:
    """Delete a directive."""
    await directives.delete(call.services, call.bank, call.path["id"])
    return {"success": True}

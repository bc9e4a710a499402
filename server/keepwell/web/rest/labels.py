"""Routes that list a bank's entities and tags."""

from dataclasses import asdict
from typing import Any

from keepwell.operations import listing
from keepwell.web.requests import Paging, page
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


class EntityQuery(Paging, listing.EntityListing):
    pass


class TagQuery(Paging, listing.TagListing):
    pass


@endpoints.on("GET", BANK + "/entities", EntityQuery, gives=shapes.Page[listing.EntityRecord])
async def list_entities(call: Call, query: EntityQuery) -> Any:
    """List the entities, the most mentioned first."""
    found, total = await listing.list_entities(call.services, call.bank, query, query.limit, query.offset)
    return page(found, total, query)


@endpoints.on("GET", BANK + "/entities/{id}", listing.EntityListing, gives=shapes.EntityDetail)
async def get_entity(call: Call, query: listing.EntityListing) -> Any:
    """Show how often and when an entity was mentioned. `/records/{id}` gives its memories."""
    return dict(await listing.entity(call.services, call.bank, call.path["id"], query)) | {"observations": []}


@endpoints.on("GET", BANK + "/tags", TagQuery, gives=shapes.Page[shapes.TagUse])
async def list_tags(call: Call, query: TagQuery) -> Any:
    """List the tags, the most used first."""
    found, total = await listing.list_tags(call.services, call.bank, query, query.limit, query.offset)
    return page(list(map(asdict, found)), total, query)

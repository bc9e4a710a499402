"""Liveness and readiness. They need no key, and are answered however busy the server is."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from keepwell import __version__
from keepwell.exceptions import Unavailable
from keepwell.services import Services
from keepwell.store import schema
from keepwell.web.requests import Json

READY_SECONDS = 4  # under the 5 that a command waits for an answer


async def live(_: Request) -> Response:
    """Restarting this process would not mend its database, so that is not asked."""
    return Json({"status": "alive", "version": __version__})


async def ready(request: Request) -> Response:
    services: Services = request.app.state.services
    identity = {"version": __version__, "store": services.settings.store_id}
    try:
        async with asyncio.timeout(READY_SECONDS), services.database.read() as db:
            await schema.current_revision(db)
    except (Unavailable, TimeoutError):
        # The cause may name the database's host and user, and anybody may ask.
        detail = "The database cannot be used. Run `keepwell doctor` to see why."
        return Json({"status": "unavailable", "detail": detail, **identity}, 503, {"Retry-After": "1"})
    return Json({"status": "healthy", **identity})


routes = [Route("/health", ready), Route("/health/ready", ready), Route("/health/live", live)]

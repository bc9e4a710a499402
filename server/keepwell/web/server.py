"""Serving the application on a socket."""

import asyncio
import errno
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace

import uvicorn

from keepwell.exceptions import Conflict, InvalidInput, Unavailable
from keepwell.maintenance.progress import has_waiting_jobs
from keepwell.maintenance.runtime import open_services
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.web.app import create_app

SHUTDOWN_SECONDS = 20  # for calls under way
KEEP_ALIVE_SECONDS = 75  # longer than clients keep theirs, so that none writes into a closing connection
# Python lets a busy thread run for 5 ms before the event loop may, and a recall has many turns.
SWITCH_SECONDS = 0.0005


class Running:
    def __init__(self, server: uvicorn.Server, services: Services, url: str) -> None:
        self._services = services
        self._server = server
        self.url = url

    async def idle_for(self, seconds: float) -> None:
        """Wait until that long has passed with no call, and no work is left."""
        state = self._server.server_state
        while True:
            served = state.total_requests
            await asyncio.sleep(seconds)
            if not await self._has_jobs() and state.total_requests == served and not state.tasks:
                return

    async def _has_jobs(self) -> bool:
        with suppress(Unavailable):
            return self._services.settings.worker and await has_waiting_jobs(self._services)
        return False


class _Server(uvicorn.Server):
    """Leaves signals to its caller, and says when it has started."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ready = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            await super().startup(sockets)
        finally:
            self.ready.set()


@asynccontextmanager
async def serving(
    settings: Settings, *, any_port: bool = False, owner_key: str | None = None
) -> AsyncIterator[Running]:
    """Serve for as long as the block lasts, then finish the calls under way."""
    sys.setswitchinterval(SWITCH_SECONDS)
    with _bind(settings, any_port) as listener:
        async with open_services(settings, work=settings.worker) as services:
            config = uvicorn.Config(
                create_app(services, owner_key),
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                timeout_graceful_shutdown=SHUTDOWN_SECONDS,
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
            )
            server = _Server(config)
            url = _url(settings.host, listener.getsockname()[1])
            task = asyncio.create_task(server.serve([listener]))
            try:
                await server.ready.wait()
                yield Running(server, services, url)
            finally:
                server.should_exit = True
                await task


def loop_factory() -> Callable[[], asyncio.AbstractEventLoop] | None:
    return uvicorn.Config("", log_config=None).get_loop_factory()


def _bind(settings: Settings, any_port: bool) -> socket.socket:
    """Take the port before the slow steps, so that a clash is told at once."""
    listener = socket.socket(
        socket.AF_INET6 if ":" in settings.host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    if os.name == "posix":
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE and any_port:
            return _bind(replace(settings, port=0), any_port=False)
        if error.errno == errno.EADDRINUSE:
            raise Conflict(
                f"Port {settings.port} is in use. Stop what is using it, or pass --port."
            ) from None
        raise InvalidInput(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Check --host and --port."
        ) from None
    return listener


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

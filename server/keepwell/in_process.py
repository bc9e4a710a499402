"""The server inside the caller's own process."""

import asyncio
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from keepwell.agents.wrappers.memory import serving_here
from keepwell.settings import Settings, load_settings
from keepwell.web.server import loop_factory, serving


@contextmanager
def embedded(data_dir: str | os.PathLike[str] | None = None, **settings: Any) -> Iterator[str]:
    """Run the server on a free loopback port for as long as the block lasts, and give its URL.

    Without `data_dir` it uses the store that `keepwell serve` would. Any setting can be given by name.
    """
    defaults: dict[str, Any] = {"host": "127.0.0.1", "port": 0, "data_dir": data_dir}
    chosen = load_settings(**defaults | settings)
    if data_dir is not None and "database_url" not in settings:
        chosen = replace(chosen, database_url=None)
    with in_thread(chosen) as url, serving_here(url, chosen):
        yield url


@contextmanager
def in_thread(settings: Settings, owner_key: str | None = None) -> Iterator[str]:
    """Serve from a thread for as long as the block lasts, and give the URL."""
    started: Future[str] = Future()
    leave: Future[None] = Future()

    async def serve() -> None:
        try:
            async with serving(settings, owner_key=owner_key) as running:
                started.set_result(running.url)
                await asyncio.wrap_future(leave)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    def run() -> None:
        with asyncio.Runner(loop_factory=loop_factory()) as runner:
            runner.run(serve())

    switch_interval = sys.getswitchinterval()  # Serving changes it for the whole process.
    # A daemon, so that a block which is never left cannot keep the process from ending.
    thread = threading.Thread(target=run, name="keepwell", daemon=True)
    thread.start()
    try:
        yield started.result()
    finally:
        leave.set_result(None)
        thread.join()
        sys.setswitchinterval(switch_interval)

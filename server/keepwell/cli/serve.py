"""Commands that keep running (the server and the worker), and how they log and stop."""

import asyncio
import gc
import json
import logging
import signal
import traceback
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click

from keepwell.agents.server_process import announced
from keepwell.cli.options import say, with_settings
from keepwell.client.address import find_server
from keepwell.exceptions import Conflict, Unavailable
from keepwell.models.allocator import share_one_heap
from keepwell.settings import Settings

# Other libraries quote the requests that they complain of.
QUOTABLE_LOGGERS = frozenset({"keepwell", "uvicorn", "asyncio"})
# What a database error says of itself that is never taken from a row.
DATABASE_FIELDS = ("sqlstate", "table_name", "constraint_name")
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@click.command()
@click.option("--host", help="Address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=int, help="Port to listen on. Default: 8888.")
@click.option("--on-demand", "idle_seconds", type=int, hidden=True)
@with_settings
def serve(settings: Settings, idle_seconds: int | None) -> None:
    """Serve MCP, REST and the console."""
    # What a start makes lives for ever. Collecting over it slows the start by a fifth, and stalls calls later.
    gc.disable()
    from keepwell.web import server  # It is slow to import, and the other commands do without it.

    set_up_logging(settings)
    share_one_heap()
    url = find_server(settings)
    if url and url.endswith(f":{settings.port}"):
        raise Conflict(
            f"Keepwell is already serving this data at {url}. Use that, or pass --port for a second one."
        )

    async def run() -> None:
        async with server.serving(settings, any_port=idle_seconds is not None) as running:
            gc.freeze()
            gc.enable()
            with announced(settings, running.url):
                _greet(settings, running.url)
                await (running.idle_for(idle_seconds) if idle_seconds else asyncio.Event().wait())

    with asyncio.Runner(loop_factory=server.loop_factory()) as runner:
        runner.run(until_signalled(run()))


@click.command()
@with_settings
def worker(settings: Settings) -> None:
    """Run jobs and maintenance, and serve nothing."""
    from keepwell.maintenance.runtime import open_services

    set_up_logging(settings)
    share_one_heap()

    async def run() -> None:
        async with open_services(settings):
            say(f"Keepwell is running jobs for {_place(settings)}", bold=True)
            await asyncio.Event().wait()

    asyncio.run(until_signalled(run()))


def _place(settings: Settings) -> str:
    return "the PostgreSQL of KEEPWELL_DATABASE_URL" if settings.database_url else str(settings.data_dir)


def _greet(settings: Settings, url: str) -> None:
    say(f"Keepwell is serving at {url} (console: {url}/ui)", bold=True)
    say(f"  Data:    {_place(settings)}")
    say(f"  MCP:     {url}/mcp/<bank_id>/")
    say(f"  Connect: claude mcp add --transport http keepwell {url}/mcp/{settings.bank}/")


def set_up_logging(settings: Settings) -> None:
    """No line may hold a user's text, so the formatters leave out messages that could quote one."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if settings.log_format == "json" else TextLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("keepwell").setLevel(settings.log_level.upper())


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_entry(record))


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _entry(record)
        line = f"{entry['time']} {record.levelname} {record.name}: {entry['message']}"
        return f"{line}\n{entry['traceback']}" if "traceback" in entry else line


def _entry(record: logging.LogRecord) -> dict[str, Any]:
    entry = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": _message(record),
        **getattr(record, "fields", {}),
    }
    if record.exc_info and record.exc_info[1]:
        entry["traceback"] = "\nwhich led to:\n".join(map(_trace, reversed(list(_chain(record.exc_info[1])))))
    return entry


def _message(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] in QUOTABLE_LOGGERS:
        return record.getMessage().partition("\n")[0]
    return f"A message from {record.filename}:{record.lineno} is left out, as it may quote a request."


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        within = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = within or error.__cause__ or error.__context__


def _trace(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}: {_harmless(error)}"


def _harmless(error: BaseException) -> str:
    if isinstance(error, Unavailable):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    known = [f"{name}={getattr(error, name)}" for name in DATABASE_FIELDS if getattr(error, name, None)]
    return " ".join(known) or "(its message is left out, as it may quote a user's text)"


async def until_signalled(work: Coroutine[Any, Any, None]) -> bool:
    """Cancel `work` at the first signal to stop, and let it clean up whatever follows. True if it ran out."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()

    def stop() -> None:
        if not task.cancelling():
            task.cancel()

    def on_signal(*_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(stop)

    for number in STOPS:
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, on_signal)
    with suppress(asyncio.CancelledError):
        await task
    return not task.cancelled()

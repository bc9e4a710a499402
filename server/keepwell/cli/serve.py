"""Commands that keep running: the HTTP server, the worker and the stdio relay."""

import asyncio
import gc
from pathlib import Path

import click

from keepwell.agents.local_server import announced
from keepwell.agents.stdio import relay_for
from keepwell.cli import logs
from keepwell.cli.options import bank_option, say, with_settings
from keepwell.cli.signals import until_signalled
from keepwell.client.address import find_server
from keepwell.exceptions import Conflict
from keepwell.settings import Settings


@click.command()
@click.option("--host", help="Address to listen on. Default: 127.0.0.1.")
@click.option("--port", type=int, help="Port to listen on. Default: 8888.")
@click.option("--on-demand", "idle_seconds", type=int, hidden=True)
@with_settings
def serve(settings: Settings, idle_seconds: int | None) -> None:
    """Serve MCP, REST and the console."""
    # What a start makes lives for ever. Collecting over it slows the start by a fifth, and stalls calls later.
    gc.disable()
    from keepwell.web import server  # slow, and `keepwell mcp` does without it

    logs.set_up(settings)
    if (url := find_server(settings)) and url.endswith(f":{settings.port}"):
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

    logs.set_up(settings)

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


@click.command()
@bank_option
@click.option(
    "--connection",
    type=click.Path(path_type=Path),
    help="A global connection's file. In a connected project, that project's bank is served instead.",
)
@with_settings
def mcp(settings: Settings, connection: Path | None) -> None:
    """Serve one bank over stdio, through the local server, which is started if need be."""
    relay_for(settings, connection).run()

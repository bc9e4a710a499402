"""The command that agents start. It stands apart from `serve`, whose imports would slow it."""

from pathlib import Path

import click

from keepwell.agents.stdio import relay_for
from keepwell.cli.options import with_settings
from keepwell.settings import Settings


@click.command()
@click.option("--bank", "-b", help="The bank. Default: KEEPWELL_BANK, or `default`.")
@click.option(
    "--connection",
    type=click.Path(path_type=Path),
    help="A global connection's file. In a connected project, that project's bank is served instead.",
)
@with_settings
def mcp(settings: Settings, connection: Path | None) -> None:
    """Serve one bank over stdio, through the local server, which is started if need be."""
    relay_for(settings, connection).run()

"""The `reembed` command."""

import asyncio

import click
from rich.console import Console
from rich.progress import Progress

from keepwell.cli.options import say, with_settings
from keepwell.cli.signals import until_signalled
from keepwell.maintenance.reembed import change_over
from keepwell.settings import Settings
from keepwell.text.plurals import count


@click.command()
@click.option("--model", "embedding_model", help="The new model. Default: KEEPWELL_EMBEDDING_MODEL.")
@click.option("--again", is_flag=True, help="Start afresh, even if the model's name is the same.")
@with_settings
def reembed(settings: Settings, again: bool) -> None:
    """Make every vector anew with another embedding model. If it is interrupted, run it again."""

    async def run() -> None:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Embedding", total=None)
            made = await change_over(
                settings, lambda done, total: progress.update(bar, completed=done, total=total), again=again
            )
        say(f"Made {count(made, 'vector')}." if made else "No vector was missing.")
        say(
            f"The store now uses {settings.embedding_model}. Start Keepwell with that as KEEPWELL_EMBEDDING_MODEL."
        )

    if not asyncio.run(until_signalled(run())):
        raise click.ClickException("Interrupted. Run `keepwell reembed` with the same model to resume.")

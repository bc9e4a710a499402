"""The `demo` command."""

import click

from keepwell.agents.demo import holds_example, tell_story
from keepwell.cli.options import connected, say, with_settings
from keepwell.client.address import find_server
from keepwell.client.http import bank_path, call
from keepwell.settings import Settings
from keepwell.text.plurals import count


@click.command()
@click.option("--bank", "-b", "name", default="demo", show_default=True, help="The bank to create.")
@click.option("--reset", is_flag=True, help="Erase the example, with your changes to it, and fill it again.")
@with_settings
def demo(settings: Settings, name: str, reset: bool) -> None:
    """Fill a bank with an invented project's story, to look at in the console."""
    with connected(settings.model_copy(update={"worker": True})) as http:
        exists = holds_example(http, name)
        if exists and not reset:
            say(f"Bank '{name}' already holds the example. `--reset` fills it again.")
        else:
            if exists:
                call(http, "DELETE", bank_path(name))
            say(f"Filling bank '{name}' with an example...", err=True)
            stats = tell_story(http, name)
            memories, beliefs = stats["total_nodes"], stats["total_observations"]
            say(
                f"Bank '{name}' holds {count(memories, 'memory')} and {count(beliefs, 'belief')}, all invented."
            )
    if url := settings.url or find_server(settings):
        say(f"Open {url.rstrip('/')}/ui/banks/{name}")
    else:
        say(f"Run `keepwell serve`, and open /ui/banks/{name} at the address that it prints.")
    say(f"`keepwell banks delete {name}` removes it.")

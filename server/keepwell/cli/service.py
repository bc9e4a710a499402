"""Commands for the server that is always there."""

import click

from keepwell.agents import service as services
from keepwell.cli.options import force_option, given_env_file, protect, say, with_settings
from keepwell.client.address import find_server
from keepwell.exceptions import Conflict
from keepwell.settings import Settings

NOT_INSTALLED = "The service is not installed. `keepwell service install` installs it."
NOT_RUNNING = 3  # Init systems give this exit status.


@click.group()
def service() -> None:
    """Keep one server running across reboots, with systemd or launchd."""


@service.command()
@force_option
@with_settings
def install(settings: Settings, force: bool) -> None:
    """Install the service with today's settings, and start it. Also restarts it."""
    manager = services.manager()
    if not force:
        protect(manager.path, services.is_own_definition, "a service that Keepwell installed")
    url = services.install(manager, settings, given_env_file())
    say(f"Keepwell is serving at {url}, and will at every login.", bold=True)
    say(f"  Service: {manager.path}")
    say(f"  Log:     {manager.log}")


@service.command()
@with_settings
def status(settings: Settings) -> None:
    """Say whether the service runs and a server answers. Exits with 3 if none does."""
    manager = services.manager()
    if manager.path.exists():
        say(f"The service is {'running' if manager.is_running() else 'stopped'}. Its log: {manager.log}")
    else:
        say(NOT_INSTALLED)
    url = find_server(settings)
    say(f"A server answers at {url}." if url else "No server is running. Agents start one when they need it.")
    if not url:
        raise SystemExit(NOT_RUNNING)


@service.command()
def stop() -> None:
    """Stop the service until the next login or `install`."""
    manager = services.manager()
    if not manager.path.exists():
        return say(NOT_INSTALLED)
    manager.stop()
    return say("Stopped, until the next login or `keepwell service install`.")


@service.command()
def uninstall() -> None:
    """Stop and remove the service. The memories stay."""
    manager = services.manager()
    if not manager.path.exists():
        return say(NOT_INSTALLED)
    if not services.is_own_definition(manager.path):
        raise Conflict(f"Keepwell did not write {manager.path}, and leaves it alone. Remove it yourself.")
    services.uninstall(manager)
    return say("Removed the service. The memories are still in the data folder.")

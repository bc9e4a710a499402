"""Commands for the capture of conversations."""

from collections import Counter
from datetime import UTC, datetime

import click

from keepwell.agents import homes
from keepwell.agents.hermes import install as hermes
from keepwell.agents.hermes.plugin.capture import Pauses
from keepwell.agents.hermes.plugin.outbox import outboxes_in
from keepwell.agents.hooks.connection import State
from keepwell.agents.wrappers.memory import OUTBOXES
from keepwell.cli.options import say, with_settings
from keepwell.settings import Settings
from keepwell.text.plurals import count


@click.group()
def capture() -> None:
    """Pause, resume or check the capture of conversations by hooks, Hermes and wrappers."""


@capture.command()
@with_settings
def pause(settings: Settings) -> None:
    """Leave out all that is said from now until `resume`. Recall goes on."""
    Pauses(settings.data_dir).pause()
    say("Capture is paused. Nothing that is said will be saved until `keepwell capture resume`.")


@capture.command()
@with_settings
def resume(settings: Settings) -> None:
    """Capture again, from now on."""
    Pauses(settings.data_dir).resume()
    say("Capture is on.")


@capture.command()
@with_settings
def status(settings: Settings) -> None:
    """Say whether capture is on, and what is waiting for the server."""
    state = State(settings.data_dir)
    since = Pauses(settings.data_dir).paused_since()
    if since:
        say(f"Capture has been paused since {datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M} UTC.")
    else:
        say("Capture is on.")
    outboxes = [*state.outboxes(), hermes.outbox(homes.hermes()), *outboxes_in(settings.data_dir / OUTBOXES)]
    waiting = Counter(outbox.folder for outbox in outboxes for _ in outbox.waiting())
    for folder, number in waiting.items():
        say(f"Waiting for the server: {count(number, 'capture')}, in {folder}.")
    if not waiting:
        say("Nothing is waiting for the server.")
    for notice in state.notices().values():
        say(notice, fg="yellow")

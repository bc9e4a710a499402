"""What commands share: their settings, their server and their output."""

import codecs
import functools
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from keepwell.agents.hooks.connection import connection_at
from keepwell.agents.local_server import connections_folder
from keepwell.client.address import find_server
from keepwell.client.http import Http
from keepwell.exceptions import Conflict
from keepwell.settings import SETTINGS, Settings, load_settings
from keepwell.text.plurals import count

Command = Callable[..., None]

# Stored text must not be able to drive the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _BankOption(click.Option):
    """With it, a command that is run in a connected project uses that project's bank."""


bank_option = click.option(
    "--bank", "-b", cls=_BankOption, help="The bank. Default: KEEPWELL_BANK, this project's, or `default`."
)
force_option = click.option("--force", is_flag=True, help="Replace a file that Keepwell did not write.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


def with_settings(command: Command) -> Command:
    """Pass `settings` first. Options that are named after a setting (--bank, --port) go into it."""

    @click.option("--env-file", type=click.Path(path_type=Path), help="Read settings from this file.")
    @click.option("--data-dir", type=click.Path(path_type=Path), help="Folder of the embedded database.")
    @functools.wraps(command)
    def run(env_file: Path | None, **options: Any) -> None:
        context = click.get_current_context()
        shared = context.find_root().params
        overrides = {name: options.pop(name) for name in list(options) if name in SETTINGS}
        overrides["data_dir"] = overrides["data_dir"] or shared["data_dir"]
        settings = load_settings(env_file or shared["env_file"], **overrides)
        if any(isinstance(parameter, _BankOption) for parameter in context.command.params):
            settings = with_project_bank(settings)
        command(settings, **options)

    return run


def with_project_bank(settings: Settings) -> Settings:
    """Unless a bank was named, the one that an agent reads here. It is said where it cannot spoil a pipe."""
    if "bank" in settings.given:
        return settings
    connection = connection_at(Path.cwd(), connections_folder(), settings.store_id, settings.url)
    if connection is None:
        return settings
    say(f"Using bank '{connection.bank}', to which this project is connected.", err=True, dim=True)
    return replace(settings, bank=connection.bank, given=settings.given | {"bank"})


def given_env_file() -> Path | None:
    context = click.get_current_context()
    path: Path | None = context.params["env_file"] or context.find_root().params["env_file"]
    return path


@contextmanager
def connected(settings: Settings) -> Iterator[Http]:
    """A client of the running server or, if there is none, of one inside this process."""
    with ExitStack() as stack:
        url, key = settings.url or find_server(settings), settings.api_key
        if url is None:
            from keepwell.in_process import in_thread  # takes a second, which a running server spares

            key = os.urandom(32).hex()
            url = stack.enter_context(in_thread(replace(settings, host="127.0.0.1", port=0), key))
        yield stack.enter_context(Http(url, key))


def say(text: str = "", **style: Any) -> None:
    click.secho(_CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text), **style)


def protect(file: Path, is_ours: Callable[[Path], bool], what: str) -> None:
    """Refuse to write over a file that is not `what`. A device or an empty file holds nothing to lose."""
    try:
        foreign = file.is_file() and file.stat().st_size > 0 and not is_ours(file)
    except OSError:
        foreign = True
    if foreign:
        raise Conflict(
            f"{file} exists and is not {what}. Move it or choose another place, or replace it with --force."
        )


def say_notices(answer: dict[str, Any]) -> None:
    """What a write's answer says of secrets, and its note."""
    if answer.get("redacted"):
        say(f"Masked: {', '.join(answer['redacted'])}.")
    if answer.get("note"):
        say(answer["note"], dim=True)


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2, default=lambda time: time.isoformat()))


def say_erased(answer: dict[str, Any], dry_run: bool, err: bool = False) -> None:
    """What any erasure took, or would take."""
    erased = f"{count(answer['memories'], 'memory')} and {count(answer['beliefs'], 'belief')}"
    say(f"{'Would erase' if dry_run else 'Erased'} {erased}.", err=err)
    if answer.get("copies"):
        say(f"That includes the same words in {', '.join(answer['copies'])}.", err=err)
    for belief in answer.get("restored", []):
        say(f"{'Would restore' if dry_run else 'Restored'}: {belief['text']} [{belief['id']}]", err=err)
    if answer.get("remains_in"):
        say(f"{answer['note']} See {', '.join(answer['remains_in'])}.", err=err)


def _known_encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if not name:
        return None
    try:
        "".encode(name)  # This also refuses codecs that are not for text, such as base64.
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding. Use a name such as cp1250.") from None
    return codecs.lookup(name).name


encoding_option = click.option(
    "--encoding", callback=_known_encoding, help="Of text that is not Unicode. Default: guessed."
)

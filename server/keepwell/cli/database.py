"""Commands that open the database themselves, and so need no key: backups, `reembed`, keys and the audit log."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar, get_args

import click

from keepwell.cli.options import force_option, json_option, protect, say, say_json, with_settings, yes_option
from keepwell.cli.progress import showing_progress
from keepwell.cli.serve import until_signalled
from keepwell.maintenance.backups import Backups
from keepwell.maintenance.reembed import change_over
from keepwell.maintenance.runtime import open_database
from keepwell.operations import keys as access_keys
from keepwell.settings import Settings
from keepwell.text.plurals import count
from keepwell.vocabulary import Access

T = TypeVar("T")


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@force_option
@with_settings
def backup(settings: Settings, file: Path | None, force: bool) -> None:
    """Copy the embedded database, with all banks and keys, to FILE. Default: backups/ in the data folder."""
    backups = Backups(settings, "pg_dump")
    if file is None or file.is_dir():
        file = (file or settings.data_dir / "backups") / f"keepwell-{datetime.now(UTC):%Y%m%d-%H%M%S}.dump"
    if not force:
        protect(file, backups.is_backup, "an earlier backup")
    backups.write(file)
    say(f"Backed up to {file}")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@yes_option
@with_settings
def restore(settings: Settings, file: Path, yes: bool) -> None:
    """Replace the embedded database with the backup FILE."""
    backups = Backups(settings, "pg_restore")
    backups.check(file)
    if not yes:
        question = f"Replace every bank and key in {settings.data_dir} with the backup (--yes skips this)?"
        click.confirm(question, abort=True, err=True)
    restored = backups.restore(file)
    memories = sum(bank.memory_count for bank in restored)
    say(f"Restored {count(len(restored), 'bank')} with {count(memories, 'memory')}.")


@click.command()
@click.option("--model", "embedding_model", help="The new model. Default: KEEPWELL_EMBEDDING_MODEL.")
@click.option("--again", is_flag=True, help="Start afresh, even if the model's name is the same.")
@with_settings
def reembed(settings: Settings, again: bool) -> None:
    """Make every vector anew with another embedding model. If it is interrupted, run it again."""

    async def run() -> None:
        with showing_progress("Embedding", "Embedded") as progress:
            made = await change_over(settings, progress, again=again)
        say(f"Made {count(made, 'vector')}." if made else "No vector was missing.")
        say(
            f"The store now uses {settings.embedding_model}. Start Keepwell with that as KEEPWELL_EMBEDDING_MODEL."
        )

    if not asyncio.run(until_signalled(run())):
        raise click.ClickException("Interrupted. Run `keepwell reembed` with the same model to resume.")


def in_database(settings: Settings, action: Callable[..., Awaitable[T]]) -> T:
    """Open the database, and run `action` with it."""

    async def run() -> T:
        async with open_database(settings) as database:
            return await action(database)

    return asyncio.run(run())


@click.group()
def keys() -> None:
    """Create, list and revoke access keys."""


@keys.command()
@click.argument("name", default="unnamed")
@click.option("--bank", "-b", "scope", multiple=True, help="A bank that it opens; may be repeated.")
@click.option("--all-banks", is_flag=True, help="It opens every bank.")
@click.option("--access", type=click.Choice(get_args(Access)), default="write", show_default=True)
@json_option
@with_settings
def create(
    settings: Settings, name: str, scope: tuple[str, ...], all_banks: bool, access: Access, as_json: bool
) -> None:
    """Make a key. NAME says who it is for."""
    if bool(scope) == all_banks:
        raise click.UsageError("Say what the key opens: either --bank NAME or --all-banks.")
    key, secret = in_database(
        settings, lambda database: access_keys.create(database, name, access, scope or None)
    )
    if as_json:
        return say_json(asdict(key) | {"key": secret})
    say(secret)
    say(f"This is {key.id}, shown only now. Send it as `Authorization: Bearer KEY`.", err=True)
    return say("A server on loopback asks for a key only if KEEPWELL_REQUIRE_KEY=true.", err=True)


@keys.command("list")
@json_option
@with_settings
def list_keys(settings: Settings, as_json: bool) -> None:
    """List the keys, without their secrets."""

    found = in_database(settings, access_keys.list_keys)
    if as_json:
        return say_json({"keys": [asdict(key) for key in found]})
    for key in found:
        state = f"revoked {key.revoked_at:%Y-%m-%d}" if key.revoked_at else f"made {key.created_at:%Y-%m-%d}"
        say(f"{key.id}  {key.access:5}  {state}  {key.name}  ({', '.join(key.banks or ['all banks'])})")
    return None if found else say("There are no keys. Make one with `keepwell keys create`.")


@keys.command()
@click.argument("key", metavar="ID_OR_NAME")
@with_settings
def revoke(settings: Settings, key: str) -> None:
    """Stop a key from working, at once."""
    revoked = in_database(settings, lambda database: access_keys.revoke(database, key))
    say(f"Revoked {revoked.id} ({revoked.name}).")


@click.command()
@click.option("--bank", "-b", "name", help="Only this bank.")
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1))
@json_option
@with_settings
def audit(settings: Settings, name: str | None, limit: int, as_json: bool) -> None:
    """Show who wrote, erased and changed keys, newest first."""

    found = in_database(settings, lambda database: access_keys.audit_log(database, name, limit))
    if as_json:
        return say_json({"items": [asdict(entry) for entry in found]})
    for entry in found:
        what = filter(None, (entry.action, entry.bank_name, entry.subject))
        say(f"{entry.at:%Y-%m-%d %H:%M:%S}  {entry.actor:12}  {'  '.join(what)}")
    return None

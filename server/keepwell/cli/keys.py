"""Commands on access keys. They open the database itself, so they need no key."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import TypeVar, get_args

import click

from keepwell.cli.options import json_option, say, say_json, with_settings
from keepwell.maintenance.runtime import open_database
from keepwell.operations import keys as access_keys
from keepwell.settings import Settings
from keepwell.store import keys as stored
from keepwell.store.database import Database
from keepwell.vocabulary import Access

T = TypeVar("T")


def in_database(settings: Settings, action: Callable[[Database], Awaitable[T]]) -> T:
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

    async def every(database: Database) -> list[stored.Key]:
        async with database.read() as db:
            return await stored.every(db)

    found = in_database(settings, every)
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

    async def entries(database: Database) -> list[stored.AuditEntry]:
        async with database.read() as db:
            return await stored.audit_log(db, name, limit, 0)

    found = in_database(settings, entries)
    if as_json:
        return say_json({"items": [asdict(entry) for entry in found]})
    for entry in found:
        what = filter(None, (entry.action, entry.bank_name, entry.subject))
        say(f"{entry.at:%Y-%m-%d %H:%M:%S}  {entry.actor:12}  {'  '.join(what)}")
    return None

"""Commands that copy the embedded database out and back."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

import click

from keepwell.cli.options import force_option, protect, say, with_settings
from keepwell.exceptions import InvalidInput
from keepwell.maintenance.runtime import open_database
from keepwell.postgres import EmbeddedPostgres, dump
from keepwell.settings import Settings
from keepwell.store import banks
from keepwell.text.plurals import count


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@force_option
@with_settings
def backup(settings: Settings, file: Path | None, force: bool) -> None:
    """Copy the embedded database, with all banks and keys, to FILE. Default: backups/ in the data folder."""
    postgres = _embedded(settings, "pg_dump")
    if file is None or file.is_dir():
        file = (file or settings.data_dir / "backups") / f"keepwell-{datetime.now(UTC):%Y%m%d-%H%M%S}.dump"
    if not force:
        protect(file, dump.is_backup, "an earlier backup")
    postgres.backup(file)
    say(f"Backed up to {file}")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@with_settings
def restore(settings: Settings, file: Path, yes: bool) -> None:
    """Replace the embedded database with the backup FILE."""
    postgres = _embedded(settings, "pg_restore")
    dump.check(file)
    if not yes:
        question = f"Replace every bank and key in {settings.data_dir} with the backup (--yes skips this)?"
        click.confirm(question, abort=True, err=True)
    postgres.restore(file)
    say(f"Restored {asyncio.run(_contents(settings))}.")


def _embedded(settings: Settings, tool: str) -> EmbeddedPostgres:
    if settings.url:
        raise InvalidInput(
            f"KEEPWELL_URL names the server {settings.url}, but this command acts on a local data folder. "
            "Run it on that server's machine, without KEEPWELL_URL."
        )
    if settings.database_url:
        raise InvalidInput(
            f"KEEPWELL_DATABASE_URL names an external database. Use {tool} or your provider's backups, "
            "or move single banks with `keepwell export` and `keepwell import`."
        )
    return EmbeddedPostgres(settings.data_dir)


async def _contents(settings: Settings) -> str:
    """Opening it also brings an older backup up to this release's schema."""
    async with open_database(settings) as database, database.read() as db:
        found = await banks.every(db)
    return f"{count(len(found), 'bank')} with {count(sum(bank.memory_count for bank in found), 'memory')}"

"""Copying the embedded database out and back."""

import asyncio
from pathlib import Path

from keepwell.exceptions import InvalidInput
from keepwell.maintenance.runtime import open_database
from keepwell.postgres import EmbeddedPostgres, dump
from keepwell.settings import Settings
from keepwell.store import banks
from keepwell.store.records import Bank


class Backups:
    """Backups of the data folder that the settings name. `tool` is what to use for an external database."""

    def __init__(self, settings: Settings, tool: str) -> None:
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
        self._settings = settings
        self._postgres = EmbeddedPostgres(settings.data_dir)

    def is_backup(self, file: Path) -> bool:
        return dump.is_backup(file)

    def check(self, file: Path) -> None:
        """Refuse a file that cannot be restored."""
        dump.check(file)

    def write(self, file: Path) -> None:
        self._postgres.backup(file)

    def restore(self, file: Path) -> list[Bank]:
        """Replace the database, bring it up to this release's schema, and give its banks."""
        self._postgres.restore(file)
        return asyncio.run(self._banks())

    async def _banks(self) -> list[Bank]:
        async with open_database(self._settings) as database, database.read() as db:
            return await banks.every(db)

"""Bringing a database up to this release's schema."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, column, exc, func, select, table

from keepwell.exceptions import Unavailable
from keepwell.store.database import DRIVER_ERRORS, Session, cause_of, create_engine, sqlstate

MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK = 0x6B65_6570
MIN_PGVECTOR = (0, 8)
INSUFFICIENT_PRIVILEGE = "42501"

_REVISION = table("keepwell_revision", column("version_num"))
_EXTENSIONS = table(
    "pg_available_extensions", column("name"), column("installed_version"), column("default_version")
)


def revisions() -> list[str]:
    """This release's revisions, oldest first. A migration's file name starts with its revision."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


async def current_revision(db: Session) -> str | None:
    if not await db.value(select(func.to_regclass(_REVISION.name).is_not(None))):
        return None
    revision: str | None = await db.value(select(_REVISION))
    return revision


async def revision_at(url: URL) -> str | None:
    """Look, and change nothing."""
    async with _transaction(url) as db:
        return await current_revision(db)


def refuse_newer(revision: str | None) -> None:
    known = revisions()
    if revision is not None and revision not in known:
        raise Unavailable(
            f"The database has schema {revision}, from a newer Keepwell; this one knows up to "
            f"{known[-1]}. Upgrade Keepwell, or restore a backup made by this release."
        )


async def migrate(url: URL, back_up: Callable[[str], None] | None = None) -> None:
    """Apply what is missing, in one transaction. `back_up` is first given the revision being left."""
    async with _transaction(url) as db:
        await db.run(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        revision = await current_revision(db)
        if revision == revisions()[-1]:
            return
        refuse_newer(revision)
        if revision is not None and back_up is not None:
            await asyncio.to_thread(back_up, revision)
        await _require_pgvector(db)
        await db.connection.run_sync(_upgrade)


@asynccontextmanager
async def _transaction(url: URL) -> AsyncIterator[Session]:
    engine = create_engine(url, poolclass=NullPool)
    try:
        async with engine.begin() as connection:
            yield Session(connection)
    except (OSError, *DRIVER_ERRORS) as error:
        raise Unavailable(
            f"Cannot use the database at {url.set(query={})}: {cause_of(error)}. "
            "Check KEEPWELL_DATABASE_URL, that the server is running, and that the user may create tables."
        ) from error
    finally:
        await engine.dispose()


async def _require_pgvector(db: Session) -> None:
    usable = func.coalesce(_EXTENSIONS.c.installed_version, _EXTENSIONS.c.default_version)
    version = await db.value(select(usable).where(_EXTENSIONS.c.name == "vector"))
    if version is None or tuple(map(int, version.split(".")[:2])) < MIN_PGVECTOR:
        raise Unavailable(
            f"This PostgreSQL has {f'pgvector {version}' if version else 'no pgvector extension'}, and Keepwell "
            "needs pgvector 0.8 or later. Install it on the database server "
            "(https://github.com/pgvector/pgvector), or unset KEEPWELL_DATABASE_URL to use the embedded one."
        )
    try:
        await db.run("CREATE EXTENSION IF NOT EXISTS vector")
    except exc.DBAPIError as error:
        if sqlstate(error) != INSUFFICIENT_PRIVILEGE:
            raise
        raise Unavailable(
            "This database user may not enable pgvector. Have an administrator run "
            "`CREATE EXTENSION vector` in the database, then start Keepwell again."
        ) from error


def _upgrade(connection: Connection) -> None:
    # Alembic takes a third of a second to import, which a start with nothing to migrate is spared.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")

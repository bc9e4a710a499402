import asyncio
import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.dialects.postgresql.base import ischema_names

from keepwell.exceptions import Unavailable
from keepwell.maintenance.runtime import open_database
from keepwell.operations.banks import template
from keepwell.settings import Settings
from keepwell.store import schema
from keepwell.store.database import parse_url
from keepwell.store.tables import HalfVec, metadata
from tests.harness import KEEPWELL, environment
from tests.maintenance.rig import spare_database, sql

NEXT_MIGRATION = """
from alembic import op

revision, down_revision = "9000", "{last}"

def upgrade():
    op.execute("CREATE TABLE novelties (id int)")
    op.execute("{then}")
"""


@pytest.fixture
async def url(server):
    async with spare_database(server) as spare:
        yield parse_url(spare)


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    def install(then="SELECT 1"):
        folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
        source = NEXT_MIGRATION.format(last=schema.revisions()[-1], then=then)
        (folder / "versions" / "9000_next.py").write_text(source)
        monkeypatch.setattr(schema, "MIGRATIONS", folder)

    return install


async def test_the_migrations_make_the_tables_that_the_code_describes(database, monkeypatch):
    def differences(connection):
        options = {"version_table": "keepwell_revision", "compare_server_default": True}
        found = compare_metadata(MigrationContext.configure(connection, opts=options), metadata)
        return [difference for difference in found if "vectors_of_bank_" not in repr(difference)]

    monkeypatch.setitem(ischema_names, "halfvec", HalfVec)
    async with database.read() as db:
        assert await db.connection.run_sync(differences) == []


async def test_processes_that_start_together_migrate_once(tmp_path, url):
    env = environment(tmp_path, database_url=url.render_as_string(hide_password=False))
    started = [await asyncio.create_subprocess_exec(*KEEPWELL, "keys", "list", env=env) for _ in range(2)]
    assert [await process.wait() for process in started] == [0, 0]
    assert await schema.revision_at(url) == schema.revisions()[-1]


async def test_a_bank_that_a_template_set_to_warn_follows_the_default(url, tmp_path, monkeypatch):
    released = shutil.copytree(
        schema.MIGRATIONS,
        tmp_path / "migrations",
        ignore=lambda _, names: [name for name in names if name[0].isdigit() and not name.startswith("0001")],
    )
    monkeypatch.setattr(schema, "MIGRATIONS", released)
    settings = Settings(database_url=url.render_as_string(hide_password=False))
    async with open_database(settings) as database:
        for name, mission in (("made", template("project-manager")["mission"]), ("mine", "Chosen by hand.")):
            await sql(
                database,
                """INSERT INTO banks (name, tag, secret, mission, policy)
                   VALUES (:name, :name, '', :mission, '{"defense": "warn"}')""",
                name=name,
                mission=mission,
            )
    monkeypatch.undo()
    async with open_database(settings) as database:
        policies = await sql(database, "SELECT name, policy FROM banks")
    assert dict(policies) == {"made": {}, "mine": {"defense": "warn"}}


async def test_a_newer_schema_is_refused(url, next_release, monkeypatch):
    next_release()
    await schema.migrate(url)
    monkeypatch.undo()
    with pytest.raises(Unavailable, match="schema 9000, from a newer Keepwell"):
        await schema.migrate(url)


async def test_a_migration_that_fails_changes_nothing(url, next_release):
    await schema.migrate(url)
    before = await schema.revision_at(url)
    next_release(then="SELECT 1 / 0")
    with pytest.raises(Unavailable, match="division by zero"):
        await schema.migrate(url)
    assert await schema.revision_at(url) == before


async def test_the_embedded_database_is_backed_up_before_a_migration(tmp_path, next_release):
    settings, before = Settings(data_dir=tmp_path / "data"), schema.revisions()[-1]
    async with open_database(settings):
        assert not (settings.data_dir / "backups").exists()
        next_release()
        async with open_database(settings) as database:
            assert await sql(database, "SELECT count(*) FROM novelties") == [(0,)]
    [backup] = (settings.data_dir / "backups").iterdir()
    assert backup.name.startswith(f"schema-{before}-")
    assert b"memories" in backup.read_bytes() and b"novelties" not in backup.read_bytes()


async def test_a_missing_pgvector_is_explained(url, database):
    await sql(database, f"ALTER DATABASE {url.database} SET extension_control_path = '/nowhere'")
    with pytest.raises(Unavailable, match=r"no pgvector extension.*Install it"):
        await schema.migrate(url)


async def test_a_user_who_may_not_enable_pgvector_is_told_whom_to_ask(url, database):
    await sql(database, f"CREATE ROLE {url.database} LOGIN")
    with pytest.raises(Unavailable, match="Have an administrator run"):
        await schema.migrate(url.set(username=url.database))

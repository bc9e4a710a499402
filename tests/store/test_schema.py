import asyncio
import shutil
from pathlib import Path
from typing import get_args

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.dialects.postgresql.base import ischema_names
from sqlalchemy.exc import IntegrityError

from keepwell.exceptions import Unavailable
from keepwell.maintenance.runtime import open_database
from keepwell.operations.banks import template
from keepwell.postgres import programs
from keepwell.settings import Settings
from keepwell.store import schema
from keepwell.store.database import Database
from keepwell.store.digests import DigestStatus, Source
from keepwell.store.jobs import JobKind
from keepwell.store.mental_models import Mode
from keepwell.store.tables import HalfVec, metadata
from keepwell.store.urls import parse_url
from keepwell.vocabulary import Access, Kind, MemoryType, Origin, Status
from tests.harness import KEEPWELL, environment
from tests.maintenance.rig import spare_database, sql

BACKUP = Path(__file__).parents[1] / "fixtures" / "backup-0001.dump"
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
        return [difference for difference in found if "_of_bank_" not in repr(difference)]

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


def restore(backup, url):
    address = {"PGHOST": url.query["host"], "PGPORT": url.query["port"], "PGUSER": url.username}
    restored = programs.run(
        "pg_restore", "--no-owner", f"--dbname={url.database}", str(backup), variables=address
    )
    assert restored.returncode == 0, restored.stderr


@pytest.mark.parametrize("revision", ["0001", "0007"])
async def test_a_large_bank_keeps_its_postings_and_is_queued_for_its_indexes(url, revision):
    restore(BACKUP.with_name(f"backup-{revision}.dump"), url)
    whole = (
        "SELECT bank, term, string_agg(entries, '' ORDER BY block) FROM postings GROUP BY 1, 2 ORDER BY 1, 2"
    )
    kept = ("memories", "vectors", "observations", "evidence", "history", "mentions", "documents")
    counts = "SELECT " + ", ".join(f"(SELECT count(*) FROM {table})" for table in kept)
    database = Database(url)
    try:
        await sql(
            database,
            """INSERT INTO postings SELECT bank, term, n, substr(entries, 1, 8) || int4send(n)
               FROM postings, generate_series(1, 70) n""",
        )
        await sql(database, "UPDATE banks SET next_serial = 71 * 256, indexed = true")
        before = [await sql(database, query) for query in (whole, counts)]
        await schema.migrate(url)
        assert [await sql(database, query) for query in (whole, counts)] == before
        blocks = await sql(database, "SELECT DISTINCT block FROM postings ORDER BY 1")
        waiting = await sql(database, "SELECT bank FROM jobs WHERE kind = 'index' ORDER BY 1")
        assert waiting == await sql(database, "SELECT id FROM banks WHERE NOT indexed ORDER BY 1") != []
    finally:
        await database.close()
    assert [block for (block,) in blocks] == [0, 32, *range(64, 71)]


async def test_a_released_store_is_migrated_though_it_names_records_that_are_gone(url):
    restore(BACKUP, url)
    entries = (
        "SELECT event, reason, text, memory, worded_by, other FROM history ORDER BY bank, observation, number"
    )
    successors = "SELECT superseded_by FROM observations ORDER BY bank, id"
    database = Database(url)
    try:
        await sql(
            database, "UPDATE history SET memory = -1, worded_by = -2, other = -3 WHERE event = 'founded'"
        )
        await sql(database, "UPDATE observations SET superseded_by = -4 WHERE status = 'active'")
        before = [await sql(database, query) for query in (entries, successors)]
        await schema.migrate(url)
        after = [await sql(database, query) for query in (entries, successors)]
    finally:
        await database.close()
    for old, new in zip(before, after, strict=True):
        numbers = [row[-1] for row in old if row[-1]]
        assert min(numbers) < 0 < max(numbers)
        assert new == [tuple(None if value in (-1, -2, -3, -4) else value for value in row) for row in old]


async def test_the_constraints_allow_every_word_that_the_code_uses(database):
    words = {
        "memories_type": MemoryType,
        "memories_kind": Kind,
        "memories_origin": Origin,
        "observations_kind": Kind,
        "observations_status": Status,
        "history_status": Status,
        "mental_model_versions_mode": Mode,
        "jobs_kind": JobKind,
        "digests_source": Source,
        "digests_status": DigestStatus,
        "digest_items_kind": Kind,
        "access_keys_access": Access,
    }
    checks = dict(await sql(database, "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint"))
    for name, choices in words.items():
        assert [word for word in get_args(choices) if f"'{word}'" not in checks[f"{name}_check"]] == []


@pytest.mark.parametrize(
    "change",
    [
        "memories SET kind = 'rumour'",
        "observations SET status = 'lost'",
        "observations SET superseded_by = -1",
        "history SET memory = -1",
    ],
)
async def test_a_row_that_makes_no_sense_is_refused(database, bank, change):
    await bank.retain("We chose PostgreSQL for billing.", kind="decision")
    with pytest.raises(IntegrityError):
        await sql(
            database,
            f"UPDATE {change} WHERE bank = (SELECT id FROM banks WHERE name = :name)",
            name=bank.name,
        )

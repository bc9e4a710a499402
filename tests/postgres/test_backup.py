import sys

import psutil
import pytest

from keepwell.exceptions import Conflict, InvalidInput, NotFound, Unavailable
from keepwell.postgres import EmbeddedPostgres
from tests.postgres.rig import cluster_of, is_gone, read_note, sql, user_process, write_note

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and Unix sockets")


@pytest.fixture
def backup(postgres, tmp_path):
    """A backup that holds the note "old", of a running database that now holds "new"."""
    url = postgres.start()
    write_note(url, "old")
    postgres.backup(tmp_path / "backups" / "the backup")
    write_note(url, "new")
    return tmp_path / "backups" / "the backup"


def test_restore_brings_back_a_backup_under_the_same_url(postgres, backup):
    url = postgres.start()
    sql(url, "CREATE TABLE later ()")
    postgres.restore(backup)
    assert read_note(url) == "old"
    assert sql(url, "SELECT to_regclass('later')") is None
    assert backup.stat().st_mode & 0o777 == 0o600
    assert list(backup.parent.iterdir()) == [backup]


def test_a_stopped_database_with_vectors_moves_to_a_new_folder(postgres, data_dir, tmp_path):
    sql(
        postgres.start(),
        "CREATE EXTENSION vector",
        "CREATE TABLE points AS SELECT array_fill(0.5::real, ARRAY[384])::halfvec(384) AS point",
        "CREATE INDEX ON points USING hnsw (point halfvec_cosine_ops)",
    )
    postgres.stop()
    postgres.backup(tmp_path / "backup")
    EmbeddedPostgres(tmp_path / "new").restore(tmp_path / "backup")
    assert not (cluster_of(data_dir) / "postmaster.pid").exists()
    with user_process(tmp_path / "new") as other:
        assert sql(other.stdout.readline().strip(), "SELECT vector_dims(point) FROM points") == 384


def test_a_failed_backup_keeps_the_earlier_file(postgres, backup):
    earlier = backup.read_bytes()
    sql(postgres.start(), "UPDATE pg_database SET datallowconn = false WHERE datname = current_database()")
    with pytest.raises(Unavailable, match="not currently accepting connections"):
        postgres.backup(backup)
    assert backup.read_bytes() == earlier
    assert list(backup.parent.iterdir()) == [backup]


def test_there_is_no_backup_of_a_folder_without_a_database(tmp_path):
    with pytest.raises(NotFound, match="no database"):
        EmbeddedPostgres(tmp_path / "misspelt").backup(tmp_path / "backup")
    assert not (tmp_path / "misspelt").exists()


def test_a_bad_backup_loses_nothing(postgres, backup, data_dir):
    url = postgres.start()
    backup.write_bytes(backup.read_bytes()[:-30])
    with pytest.raises(Unavailable, match="the database is unchanged"):
        postgres.restore(backup)
    backup.write_text("DROP TABLE notes;")
    with pytest.raises(InvalidInput, match="not a backup"):
        postgres.restore(backup)
    with pytest.raises(InvalidInput, match="cannot be read"):
        postgres.restore(backup.with_name("missing"))
    assert read_note(url) == "new"
    assert not list((data_dir / "postgres").glob("draft-*"))


def test_restore_is_refused_while_another_process_uses_the_database(postgres, backup, data_dir):
    with user_process(data_dir) as other:
        url = other.stdout.readline().strip()
        with pytest.raises(Conflict, match="in use"):
            postgres.restore(backup)
        assert read_note(url) == "new"


def test_restore_moves_a_cluster_of_another_major_version_aside(postgres, backup, data_dir):
    postgres.stop()
    (cluster_of(data_dir) / "PG_VERSION").write_text("16\n")
    postgres.restore(backup)
    assert read_note(postgres.start()) == "old"
    assert (data_dir / "postgres" / "replaced-16" / "PG_VERSION").read_text() == "16\n"


def test_a_restore_that_died_between_its_two_renames_is_finished(postgres, data_dir):
    write_note(postgres.start())
    postgres.stop()
    cluster_of(data_dir).rename(data_dir / "postgres" / "successor")
    assert read_note(postgres.start()) == "kept"


def test_a_restore_that_was_killed_while_loading_leaves_nothing(postgres, backup, data_dir):
    postgres.stop()
    stalled_restore = f"""
import sys
from pathlib import Path
from keepwell.postgres import EmbeddedPostgres, dump
dump.load = lambda *_: (print(flush=True), sys.stdin.read())
EmbeddedPostgres(Path(sys.argv[1])).restore(Path({str(backup)!r}))
"""
    with user_process(data_dir, script=stalled_restore) as other:
        other.stdout.readline()
        other.kill()
    (pid_file,) = (data_dir / "postgres").glob("draft-*/postmaster.pid")
    orphan = psutil.Process(int(pid_file.read_text().split()[0]))
    assert read_note(postgres.start()) == "new"
    assert is_gone(orphan)
    assert not list((data_dir / "postgres").glob("draft-*"))

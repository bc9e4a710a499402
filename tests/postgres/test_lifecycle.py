import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import asyncpg
import psutil
import pytest

from keepwell.exceptions import Unavailable
from keepwell.postgres import EmbeddedPostgres, address, log
from tests.postgres.rig import (
    USER_PROCESS,
    as_root,
    cluster_of,
    crash,
    is_gone,
    postmaster_of,
    read_note,
    socket_folder,
    sql,
    user_process,
    wait_until,
    write_note,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and Unix sockets")


def test_data_and_url_survive_a_restart(postgres, data_dir):
    url = postgres.start()
    write_note(url)
    postgres.stop()
    with user_process(data_dir, env=os.environ | {"TMPDIR": str(data_dir), "PGPORT": "1"}) as other:
        assert other.stdout.readline().strip() == url
        assert read_note(url) == "kept"


def test_the_server_is_durable_private_and_offers_pgvector(postgres):
    url = postgres.start()
    assert sql(url, "SHOW fsync") == "on"
    assert sql(url, "SHOW listen_addresses") == ""
    assert socket_folder(url).stat().st_mode & 0o777 == 0o700
    assert sql(url, "SELECT installed_version IS NULL FROM pg_available_extensions WHERE name = 'vector'")


def test_a_first_start_changes_no_permissions_outside_its_folder(tmp_path):
    data_dir = tmp_path / "closed" / 'Zoë\'s "data" $HOME'
    data_dir.parent.mkdir(mode=0o700)

    def permissions():
        return [(path.stat().st_mode, path.stat().st_uid) for path in data_dir.parents]

    before = permissions()
    with user_process(data_dir) as process:
        write_note(process.stdout.readline().strip())
    assert permissions() == before
    assert (cluster_of(data_dir) / "PG_VERSION").is_file()
    assert data_dir.stat().st_mode & 0o777 == 0o700


def test_processes_that_start_together_share_one_new_server(tmp_path):
    with ExitStack() as stack:
        processes = [stack.enter_context(user_process(tmp_path)) for _ in range(3)]
        (url,) = {process.stdout.readline().strip() for process in processes}
        write_note(url)
        postmaster = postmaster_of(tmp_path)
    assert is_gone(postmaster)
    assert (tmp_path / "postgres" / "postgres.log").read_text().count("starting PostgreSQL") == 1


def test_the_last_to_leave_stops_the_server_and_the_starter_keeps_no_zombie(postgres, data_dir):
    url = postgres.start()
    postmaster = postmaster_of(data_dir)
    with user_process(data_dir) as other:
        other.stdout.readline()
        postgres.stop()
        assert sql(url, "SELECT 1") == 1
    wait_until(lambda: not postmaster.is_running())
    assert not socket_folder(url).exists()


def test_thirty_starts_and_stops_leave_no_process_or_open_file(postgres, data_dir):
    open_files = psutil.Process().num_fds()
    seen = []
    for _ in range(30):
        postgres.start()
        seen += [postmaster_of(data_dir), *postmaster_of(data_dir).children()]
        postgres.stop()
    assert not [process for process in seen if process.is_running()]
    assert psutil.Process().num_fds() <= open_files


def test_the_server_of_a_killed_process_is_adopted_and_stopped(postgres, data_dir):
    with user_process(data_dir) as other:
        other.stdout.readline()
        other.kill()
    orphan = postmaster_of(data_dir)
    postgres.start()
    assert postmaster_of(data_dir) == orphan
    postgres.stop()
    assert is_gone(orphan)
    assert not list((data_dir / "postgres" / "users").iterdir())


def test_ctrl_c_reaches_keepwell_but_not_the_server(data_dir):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + USER_PROCESS
    with user_process(data_dir, script=script, start_new_session=True) as other:
        url = other.stdout.readline().strip()
        os.killpg(other.pid, signal.SIGINT)
        assert other.stdout.readline() == "interrupted\n"
        assert sql(url, "SELECT 1") == 1


def test_a_killed_server_comes_back_although_a_backend_lingers(postgres, data_dir):
    url = postgres.start()
    write_note(url)
    lingering = postmaster_of(data_dir).children()[0]
    lingering.suspend()
    crash(postmaster_of(data_dir))
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda _: postgres.ensure_running(), range(4)))
    assert read_note(url) == "kept"
    assert is_gone(lingering)


def test_the_server_comes_back_after_a_killed_backend(postgres, data_dir):
    url = postgres.start()
    write_note(url)
    checkpointer = sql(url, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
    os.kill(checkpointer, signal.SIGKILL)
    wait_until(lambda: not psutil.pid_exists(checkpointer))
    postgres.ensure_running()
    assert read_note(url) == "kept"


def test_a_stale_pid_that_another_server_now_has_is_not_trusted(postgres, data_dir, blank):
    with user_process(blank) as other:
        other_url = other.stdout.readline().strip()
        shutil.copy(cluster_of(blank) / "postmaster.pid", cluster_of(data_dir))
        write_note(postgres.start())
        postgres.stop()
        assert sql(other_url, "SELECT to_regclass('notes')") is None


@pytest.mark.parametrize("content", ["", "not a number\n", "-7\n"])
def test_a_damaged_pid_file_is_ignored(postgres, data_dir, content):
    (cluster_of(data_dir) / "postmaster.pid").write_text(content)
    assert sql(postgres.start(), "SELECT 1") == 1


def test_ensure_running_leaves_a_live_server_alone_and_a_stopped_one_stopped(postgres, data_dir):
    postgres.start()
    postmaster = postmaster_of(data_dir)
    postgres.ensure_running()
    assert postmaster_of(data_dir) == postmaster
    postgres.stop()
    postgres.ensure_running()
    assert not (cluster_of(data_dir) / "postmaster.pid").exists()


def test_a_socket_that_was_cleaned_away_is_made_again(postgres, data_dir):
    url = postgres.start()
    shutil.rmtree(socket_folder(url))
    with pytest.raises(Unavailable, match="its socket is not in"):
        EmbeddedPostgres(data_dir).start()
    postgres.ensure_running()
    assert sql(url, "SELECT 1") == 1


def test_a_server_whose_folder_was_deleted_still_stops(postgres, data_dir):
    postgres.start()
    postmaster = postmaster_of(data_dir)
    shutil.rmtree(data_dir)
    postgres.stop()
    assert not postmaster.is_running()


@pytest.mark.parametrize("squatter", ["open folder", "link", pytest.param("other user", marks=as_root)])
def test_a_socket_folder_that_is_not_private_is_avoided(postgres, public_folder, monkeypatch, squatter):
    monkeypatch.setattr(address, "SOCKET_ROOT", public_folder)
    usual = socket_folder(postgres.start())
    postgres.stop()
    decoy = public_folder / "decoy" if squatter == "link" else usual
    decoy.mkdir(mode=0o700)
    if squatter == "link":
        usual.symlink_to(decoy)
    elif squatter == "other user":
        os.chown(decoy, 4242, 4242)
    else:
        decoy.chmod(0o777)
    url = postgres.start()
    assert sql(url, "SELECT 1") == 1
    assert not list(decoy.iterdir())
    postgres.stop()


def test_another_major_version_is_refused_with_the_way_across(postgres, data_dir):
    (cluster_of(data_dir) / "PG_VERSION").write_text("16\n")
    with pytest.raises(Unavailable, match=r"PostgreSQL 16.*`keepwell backup`.*`keepwell restore`"):
        postgres.start()


def test_a_failed_start_quotes_the_log_and_can_be_repeated(postgres, data_dir):
    settings = cluster_of(data_dir) / "postgresql.auto.conf"
    settings.write_text("no_such_setting = 1\n")
    with pytest.raises(Unavailable, match=r"(?s)did not start.*no_such_setting"):
        postgres.start()
    settings.write_text("")
    assert sql(postgres.start(), "SELECT 1") == 1


def test_a_data_folder_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="choose another data folder"):
        EmbeddedPostgres(tmp_path / "file" / "data").start()


def test_a_crash_of_the_probe_on_a_new_processor_is_explained(postgres, data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "keepwell.postgres.server.PROBE", "COPY (SELECT 1) TO PROGRAM 'ulimit -c 0; kill -ILL $PPID'"
    )
    postgres.start()
    postgres.stop()
    (tmp_path / "cpuinfo").write_text("flags : sse2\n")
    monkeypatch.setattr("keepwell.postgres.server.CPU_INFO", tmp_path / "cpuinfo")
    with pytest.raises(Unavailable, match=r"(?s)AVX2.*KEEPWELL_DATABASE_URL.*signal 4"):
        postgres.start()
    assert not (cluster_of(data_dir) / "postmaster.pid").exists()


def test_the_log_holds_no_text_of_failed_or_crashed_statements(postgres, data_dir):
    url = postgres.start()
    sql(url, "CREATE TABLE notes (note text PRIMARY KEY)")
    for statement in [
        "SELECT 'private'::int",
        "INSERT INTO notes VALUES ('private'), ('private')",
        "SELECT 'private', pg_terminate_backend(pg_backend_pid()), pg_sleep(30)",
        "COPY (SELECT 'private') TO PROGRAM 'kill -KILL $PPID'",
    ]:
        with pytest.raises(asyncpg.PostgresError):
            sql(url, statement)
    postgres.stop()
    written = (data_dir / "postgres" / "postgres.log").read_text()
    assert "signal 9" in written
    assert "private" not in written


def test_a_long_log_is_cut_to_its_end_while_the_server_writes_on(postgres, data_dir):
    postgres.start()
    path = data_dir / "postgres" / "postgres.log"
    path.write_text("an old line\n" * log.MAX_BYTES + "the latest line\n")
    postgres.ensure_running()
    postgres.stop()
    assert path.stat().st_size < log.MAX_BYTES
    assert "shut down" in path.read_text().partition("the latest line")[2]

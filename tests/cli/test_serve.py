import asyncio
import json
import signal
import subprocess

import psutil
import pytest

from keepwell.maintenance.runtime import open_database
from keepwell.store import banks
from tests.harness import KEEPWELL, Bank, Server, environment, eventually, run
from tests.maintenance.rig import spare_database, sql
from tests.postgres.rig import cluster_of, crash, is_gone, postmaster_of, wait_until


@pytest.mark.parametrize("variable", ["KEEPWELL_DATABSE_URL", "KEEPWELL_DB_URL", "KEEPWEL_DATABASE_URL"])
def test_a_misspelt_database_variable_starts_no_other_store(tmp_path, variable):
    env = environment(tmp_path) | {variable: "postgresql://me@127.0.0.1/memory"}
    done = subprocess.run([*KEEPWELL, "serve"], env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert f"Unknown setting {variable}" in done.stderr
    assert not (tmp_path / "data").exists()


def test_the_greeting_names_the_console_the_data_and_how_to_connect(server):
    assert all(part in server.greeting for part in (f"{server.url}/ui", str(server.home), "claude mcp add"))


async def test_memory_survives_kill_9_of_postgres_and_of_the_server_and_a_restart(tmp_path, http):
    with Server(tmp_path) as server:
        bank = Bank(server, "work", http)
        await bank.retain("Releases go out on Tuesdays.")
        postmaster = postmaster_of(tmp_path / "data")
        for process in (postmaster, *postmaster.children()):
            crash(process)
        await bank.retain("Alice Chen works at Initech.")
        server.kill()
        server.start()
        postmaster = postmaster_of(tmp_path / "data")
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(60) == 0
        assert is_gone(postmaster)
        server.start()
        assert len(await bank.memories()) == 2
        assert await bank.texts("When do we ship?") == ["Releases go out on Tuesdays."]
    assert "Traceback" not in server.log.read_text()


def test_a_stop_during_the_start_leaves_no_database_running(tmp_path):
    pid_file = cluster_of(tmp_path / "data") / "postmaster.pid"
    with subprocess.Popen(
        [*KEEPWELL, "serve"], env=environment(tmp_path), stdout=subprocess.DEVNULL
    ) as process:
        wait_until((tmp_path / "data" / "postgres").exists)
        process.terminate()
    assert process.returncode == 0
    assert not pid_file.exists()


async def test_a_large_retain_waits_through_a_restart_and_a_worker_finishes_it(server, tmp_path, http):
    async with spare_database(server) as url:
        with Server(tmp_path, database_url=url, worker=False) as front:
            bank = Bank(front, "work", http)
            await bank.load([f"Parcel {n} left the depot." for n in range(60)], wait=False)
            front.kill()
            front.start()
            assert (await bank.rest("GET", "/stats"))["pending_operations"] == 2
            env = environment(tmp_path, database_url=url, maintenance_hours=0.0002, log_format="json")
            with subprocess.Popen([*KEEPWELL, "worker"], env=env, stderr=subprocess.PIPE) as worker:
                try:
                    assert (await bank.settled())["failed_operations"] == 0
                    logged = json.loads(await asyncio.to_thread(worker.stderr.readline))
                    assert not [
                        c for c in psutil.Process(worker.pid).net_connections() if c.status == "LISTEN"
                    ]
                finally:
                    worker.terminate()
            assert worker.returncode == 0
            assert logged["message"].startswith("Maintained bank work")
            async with open_database(front.store) as database:
                assert await sql(database, "SELECT count(*) FROM vectors") == [(60,)]


async def test_past_max_calls_is_a_429_and_a_stop_lets_the_call_under_way_finish(server, tmp_path, http):
    async def is_busy():
        return "keepwell_calls_under_way 1.0" in (await http.get(f"{small.url}/metrics")).text

    async def is_deaf():
        return not [c for c in psutil.Process(small.process.pid).net_connections() if c.status == "LISTEN"]

    async with spare_database(server) as url:
        with Server(tmp_path, database_url=url, max_calls=1, log_level="debug") as small:
            bank = Bank(small, "work", http)
            async with open_database(small.store) as database, banks.writing(database, "work", create=True):
                held = asyncio.create_task(bank.load(["Private words are kept."], wait=False))
                await eventually(is_busy)
                refused = await bank.request("GET", "/stats")
                assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
                assert "KEEPWELL_MAX_CALLS" in refused.json()["detail"]
                assert (await http.get(f"{small.url}/health/ready")).status_code == 200
                small.process.terminate()
                await eventually(is_deaf)
            await held
        assert small.process.returncode == 0
    assert " 429 in " in small.log.read_text() and "Private" not in small.log.read_text()


async def test_without_its_database_a_server_is_alive_but_not_ready(server, database, tmp_path, http):
    async def statuses():
        return [(await http.get(front.url + path)).status_code for path in paths]

    paths = ("/health/live", "/health/ready", "/health", "/v1/default/banks")
    async with spare_database(server) as url:
        name = url.partition("?")[0].rpartition("/")[2]
        with Server(tmp_path, database_url=url) as front:
            await sql(database, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            cut = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = :name"
            await sql(database, cut, name=name)
            assert await statuses() == [200, 503, 503, 503]
            assert "keepwell_database_up 0.0" in (await http.get(f"{front.url}/metrics")).text
            done = run(tmp_path, "doctor", database_url=url)
            assert done.returncode == 1 and "not currently accepting connections" in done.stdout
            await sql(database, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            assert await statuses() == [200] * 4
    assert "Traceback" not in front.log.read_text()

"""Queries, processes and files of an embedded PostgreSQL under test."""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import asyncpg
import psutil
import pytest
from sqlalchemy import make_url

from keepwell.postgres import programs

as_root = pytest.mark.skipif(programs.stand_in() is None, reason="needs root")

USER_PROCESS = """
import sys
from pathlib import Path
from keepwell.postgres import EmbeddedPostgres

postgres = EmbeddedPostgres(Path(sys.argv[1]))
url = postgres.start()
try:
    print(url, flush=True)
    sys.stdin.read()
except KeyboardInterrupt:
    print("interrupted", flush=True)
    sys.stdin.read()
"""


def dsn(url):
    return url.replace("+asyncpg", "")


def sql(url, *statements):
    async def last_value():
        connection = await asyncpg.connect(dsn(url))
        try:
            return [await connection.fetchval(statement) for statement in statements][-1]
        finally:
            await connection.close()

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(last_value())


def write_note(url, note="kept"):
    sql(url, "DROP TABLE IF EXISTS notes", f"CREATE TABLE notes AS SELECT '{note}' AS note")


def read_note(url):
    return sql(url, "SELECT note FROM notes")


def cluster_of(data_dir):
    return data_dir / "postgres" / "cluster"


def postmaster_of(data_dir):
    return psutil.Process(int((cluster_of(data_dir) / "postmaster.pid").read_text().split()[0]))


def socket_folder(url):
    return Path(make_url(url).query["host"])


def is_gone(process):
    """An orphan stays a zombie until init collects it, which is not up to Keepwell."""
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def crash(process):
    process.kill()
    wait_until(lambda: is_gone(process))


@contextmanager
def user_process(data_dir, python=sys.executable, script=USER_PROCESS, **options):
    """Another Keepwell. It prints its URL, and exits when its input is closed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-c", script, data_dir], **pipes, **options) as process:
        yield process

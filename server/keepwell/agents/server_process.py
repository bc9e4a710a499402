"""The process of a store's one server: starting it, telling others where it is, and stopping it."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

from keepwell.agents.hermes.plugin.private_files import read_json, write_json
from keepwell.agents.local_server import PYTHON, START_SECONDS
from keepwell.client.address import address_file, find_server
from keepwell.exceptions import Unavailable
from keepwell.settings import Settings

STOP_SECONDS = 60
ON_DEMAND = "--on-demand"


@contextmanager
def announced(settings: Settings, url: str) -> Iterator[None]:
    """Tell other processes where this server is, for as long as the block lasts."""
    path, record = address_file(settings), {"url": url, "pid": os.getpid()}
    earlier = read_json(path)
    write_json(path, record)
    try:
        yield
    finally:
        if read_json(path) == record:
            if earlier and earlier["pid"] != os.getpid() and psutil.pid_exists(earlier["pid"]):
                write_json(path, earlier)
            else:
                path.unlink()


def start_server(settings: Settings, idle_seconds: int) -> str:
    """Its URL. Of several processes that call this at once, only one starts it."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    log = settings.data_dir / "server.log"
    with FileLock(settings.data_dir / "start.lock"):
        url = find_server(settings)
        if url:
            return url
        process = _spawn(settings, log, idle_seconds)
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            url = find_server(settings)
            if url:
                return url
            time.sleep(0.1)
    last_words = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
    raise Unavailable(f"The server did not start: {last_words} Its log is {log}.")


def stop_on_demand_server(settings: Settings) -> bool:
    """Whether there was one. A server that somebody started on purpose is left alone."""
    if find_server(settings):
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(read_json(address_file(settings))["pid"])
            if ON_DEMAND in process.cmdline():
                process.terminate()
                _wait_for_exit(process)
                return True
    return False


def _wait_for_exit(process: psutil.Process) -> None:
    # The relay that started it may not have collected it yet.
    deadline = time.monotonic() + STOP_SECONDS
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.05)


def _spawn(settings: Settings, log: Path, idle_seconds: int) -> subprocess.Popen[bytes]:
    command = [*PYTHON, "-m", "keepwell", "serve", ON_DEMAND, str(idle_seconds)]
    with log.open("wb") as output:
        return subprocess.Popen(
            command,
            cwd=settings.data_dir,
            env=os.environ | settings.as_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )

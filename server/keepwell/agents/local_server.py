"""Starting and stopping the one server that uses a store."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

from keepwell.agents.launch import PYTHON
from keepwell.agents.private_files import read_json, write_json
from keepwell.client.address import address_file, find_server
from keepwell.exceptions import Unavailable
from keepwell.settings import Settings

IDLE_SECONDS = 600  # a server that was started on demand leaves after this long without a call
START_SECONDS = 900  # the first start downloads a model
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


def ensure_server(settings: Settings, idle_seconds: int = IDLE_SECONDS) -> str:
    if url := settings.url or find_server(settings):
        return url.rstrip("/")
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    log = settings.data_dir / "server.log"
    with FileLock(settings.data_dir / "start.lock"):
        if url := find_server(settings):
            return url
        process = _spawn(settings, log, idle_seconds)
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            if url := find_server(settings):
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

"""Running Keepwell with the settings that the user has now, and starting the one server of a store."""

import hashlib
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock

from keepwell.agents.hermes.plugin.private_files import read_json, write, write_json
from keepwell.agents.hooks.connection import Connection
from keepwell.client.address import address_file, find_server
from keepwell.exceptions import Unavailable
from keepwell.settings import PREFIX, Settings, config_file, load_settings

# -E and -P keep PYTHONPATH and the working directory, which may be anyone's repository, out of imports.
PYTHON = (sys.executable, "-E", "-P")
_ON_THE_COMMAND_LINE = (f"{PREFIX}BANK", f"{PREFIX}DATA_DIR")

IDLE_SECONDS = 600  # A server that was started on demand leaves after this long without a call.
START_SECONDS = 900  # The first start downloads a model.
STOP_SECONDS = 60
ON_DEMAND = "--on-demand"


@dataclass(frozen=True)
class Launch:
    data_dir: Path
    env_file: Path | None
    saved: str | None = None  # `env_file` must hold this, where it stands in for the user's environment.

    def command(self, *arguments: str) -> list[str]:
        env_file = ["--env-file", str(self.env_file)] if self.env_file else []
        return [*PYTHON, "-m", "keepwell", *arguments, "--data-dir", str(self.data_dir), *env_file]

    def save(self) -> None:
        if self.env_file and self.saved is not None:
            write(self.env_file, self.saved.encode())


def launch_for(settings: Settings, env_file: Path | None, name: str) -> Launch:
    """Such programs do not get the shell's variables, so settings from there go into a file of this name."""
    if any(v.upper().startswith(PREFIX) and v.upper() not in _ON_THE_COMMAND_LINE for v in os.environ):
        lines = [
            f"{variable}={_quoted(value)}\n"
            for variable, value in sorted(settings.as_environment().items())
            if variable not in _ON_THE_COMMAND_LINE
        ]
        return Launch(settings.data_dir, saved_settings(name), "".join(lines))
    path = env_file or config_file()
    return Launch(settings.data_dir, path.absolute() if path.is_file() else None)


def shell_command(module: str, connection: Path) -> str:
    """The line with which an agent's shell runs one of Keepwell's modules for a connection."""
    command = [*PYTHON, "-m", module, str(connection)]
    if sys.platform == "win32":  # Forward slashes pass through cmd, PowerShell and bash alike.
        return subprocess.list2cmdline([word.replace("\\", "/") for word in command])
    return shlex.join(command)


def settings_of(connection: Connection) -> Settings:
    """The settings with which a connection was made."""
    env_file = Path(connection.env_file) if connection.env_file else None
    return load_settings(env_file, data_dir=connection.data_dir)


def connections_folder() -> Path:
    return config_file().parent / "connections"


def saved_settings(name: str) -> Path:
    return connections_folder() / f"{name}.env"


def connection_file(name: str) -> Path:
    return connections_folder() / f"{name}.json"


def connection_name(agent: str, folder: Path | None) -> str:
    return f"{agent}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}" if folder else agent


def _quoted(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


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
    """The URL of the configured server, or of the local one, which is started if it is not running."""
    url = settings.url or find_server(settings)
    if url:
        return url.rstrip("/")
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

"""Running Keepwell with the settings that the user has now, and reaching the one server of a store."""

import hashlib
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from keepwell.agents.hermes.plugin.private_files import write
from keepwell.agents.hooks.connection import Connection
from keepwell.client.address import find_server
from keepwell.settings import PREFIX, Settings, config_file, load_settings

# -E and -P keep PYTHONPATH and the working directory, which may be anyone's repository, out of imports.
PYTHON = (sys.executable, "-E", "-P")
_ON_THE_COMMAND_LINE = (f"{PREFIX}BANK", f"{PREFIX}DATA_DIR")

IDLE_SECONDS = 600  # A server that was started on demand leaves after this long without a call.
START_SECONDS = 900  # The first start downloads a model.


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


def ensure_server(settings: Settings, idle_seconds: int = IDLE_SECONDS) -> str:
    """The URL of the configured server, or of the local one, which is started if it is not running."""
    url = settings.url or find_server(settings)
    if url:
        return url.rstrip("/")
    # It is slow to import, and a command that finds its server running does without it.
    from keepwell.agents.server_process import start_server

    return start_server(settings, idle_seconds)

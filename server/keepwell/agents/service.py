"""One server that is always there, kept by the user's own service manager: systemd or launchd."""

import os
import plistlib
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Protocol

from keepwell.agents.hermes.plugin import private_files
from keepwell.agents.homes import xdg_config
from keepwell.agents.local_server import (
    START_SECONDS,
    launch_for,
    saved_settings,
)
from keepwell.agents.server_process import STOP_SECONDS, stop_on_demand_server
from keepwell.client.address import find_server
from keepwell.exceptions import Conflict, InvalidInput, Unavailable
from keepwell.settings import Settings

RESTART_SECONDS = 5
_SETTINGS_NAME = "service"
_OWN_COMMAND = re.compile(
    rb'"-P" "-m" "keepwell" "serve"|-P</string>\s*<string>-m</string>\s*<string>keepwell<'
)

_UNIT = """\
[Unit]
Description=Keepwell, long-term memory for AI agents

[Service]
ExecStart={command}
Restart=on-failure
RestartSec={restart}
# The server stops its database itself, after the calls under way.
KillMode=mixed
TimeoutStopSec={stop}

[Install]
WantedBy=default.target
"""


class Manager(Protocol):
    path: Path
    log: str

    def definition(self, command: list[str]) -> bytes: ...

    def start(self) -> None:
        """Now, and at every login."""

    def stop(self) -> None:
        """Until the next login."""

    def remove(self) -> None: ...

    def is_running(self) -> bool: ...


class Systemd:
    UNIT = "keepwell.service"

    def __init__(self) -> None:
        self.path = xdg_config() / "systemd" / "user" / self.UNIT
        self.log = f"journalctl --user -u {self.UNIT}"

    def definition(self, command: list[str]) -> bytes:
        # Variables are expanded in the arguments, but not in the program's path.
        words = [command[0], *(word.replace("$", "$$") for word in command[1:])]
        line = " ".join(map(_unit_word, words))
        return _UNIT.format(command=line, restart=RESTART_SECONDS, stop=STOP_SECONDS).encode()

    def start(self) -> None:
        _must("systemctl", "--user", "daemon-reload")
        _must("systemctl", "--user", "enable", self.UNIT)
        _must("systemctl", "--user", "restart", self.UNIT)

    def stop(self) -> None:
        _must("systemctl", "--user", "stop", self.UNIT)

    def remove(self) -> None:
        _must("systemctl", "--user", "disable", "--now", self.UNIT)
        self.path.unlink()
        _must("systemctl", "--user", "daemon-reload")

    def is_running(self) -> bool:
        return _run("systemctl", "--user", "is-active", self.UNIT).returncode == 0


class Launchd:
    LABEL = "local.keepwell.server"

    def __init__(self) -> None:
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self.LABEL}.plist"
        self.log = str(Path.home() / "Library" / "Logs" / "keepwell.log")
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self.LABEL}"

    def definition(self, command: list[str]) -> bytes:
        job = {
            "Label": self.LABEL,
            "ProgramArguments": command,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_SECONDS,
            "ExitTimeOut": STOP_SECONDS,
            "ProcessType": "Interactive",  # Otherwise the system throttles it while an agent waits.
            "StandardOutPath": self.log,
            "StandardErrorPath": self.log,
        }
        return plistlib.dumps(job)

    def start(self) -> None:
        _must("launchctl", "enable", self._target)
        _must("launchctl", "bootstrap", self._domain, str(self.path))

    def stop(self) -> None:
        if self._is_loaded():
            _run(
                "launchctl", "bootout", self._target
            )  # This may report failure while the job is still ending.
        deadline = time.monotonic() + STOP_SECONDS
        while self._is_loaded():
            if time.monotonic() > deadline:
                raise Unavailable(f"The service did not stop. Try `launchctl bootout {self._target}`.")
            time.sleep(0.1)

    def remove(self) -> None:
        self.stop()
        self.path.unlink()

    def is_running(self) -> bool:
        return "pid = " in _run("launchctl", "print", self._target).stdout

    def _is_loaded(self) -> bool:
        return _run("launchctl", "print", self._target).returncode == 0


def manager() -> Manager:
    if sys.platform == "win32":
        raise Unavailable("There is no service for Windows. Agents start the server when they need it.")
    return Launchd() if sys.platform == "darwin" else Systemd()


def is_own_definition(path: Path) -> bool:
    """Whether `install` wrote this unit or job, going by the command in it."""
    return bool(_OWN_COMMAND.search(path.read_bytes()))


def install(manager: Manager, settings: Settings, env_file: Path | None) -> str:
    """The URL, once the server answers."""
    if settings.url:
        raise InvalidInput(
            "KEEPWELL_URL names another server, so a local one would go unused. Unset it first."
        )
    was_installed = manager.path.exists()
    if was_installed:
        manager.stop()
    url = None if stop_on_demand_server(settings) else find_server(settings)
    if url:
        raise Conflict(f"Keepwell is already serving this data at {url}. Stop that server first.")
    launch = launch_for(settings, env_file, _SETTINGS_NAME)
    launch.save()
    private_files.write(manager.path, manager.definition(launch.command("serve")), 0o644)
    try:
        manager.start()
    except Unavailable:
        if not was_installed:
            manager.path.unlink()
            saved_settings(_SETTINGS_NAME).unlink(missing_ok=True)
        raise
    return _url_once_up(manager, settings)


def uninstall(manager: Manager) -> None:
    manager.remove()
    saved_settings(_SETTINGS_NAME).unlink(missing_ok=True)


def _url_once_up(manager: Manager, settings: Settings) -> str:
    started = time.monotonic()
    while time.monotonic() - started < START_SECONDS:
        url = find_server(settings)
        if url:
            return url
        if time.monotonic() - started > 1 and not manager.is_running():
            break
        time.sleep(0.2)
    raise Unavailable(f"The service is installed, but its server did not start. Its log: {manager.log}")


def _unit_word(word: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(plain, escaped)
    return f'"{word}"'


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError:
        raise Unavailable(
            f"`{command[0]}` is not on this machine. Without a service, agents start the server when they need it."
        ) from None


def _must(*command: str) -> None:
    done = _run(*command)
    if done.returncode:
        raise Unavailable(
            f"`{' '.join(command)}` failed: {done.stderr.strip().rstrip('.') or done.returncode}. "
            "Without a service, agents start the server when they need it."
        )

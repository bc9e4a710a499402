"""Where the server listens: a private socket, or on Windows a loopback port with a password."""

import hashlib
import os
import secrets
import shutil
import socket
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from keepwell.exceptions import Unavailable
from keepwell.files import atomic_write
from keepwell.postgres import programs

ROLE = "keepwell"
DATABASE = "postgres"
HAS_SOCKETS = sys.platform != "win32"
# Not TMPDIR: that differs between a user's processes, and can exceed a socket's 103 bytes of path.
SOCKET_ROOT = Path("/tmp")
LOOPBACK = "127.0.0.1"
# Below the ports that systems hand to outgoing connections.
PORTS = range(20000, 32768)


@dataclass(frozen=True)
class SocketAddress:
    folder: Path
    port: int = 5432

    @property
    def url(self) -> str:
        return f"postgresql+asyncpg://{ROLE}@/{DATABASE}?host={self.folder}&port={self.port}"

    @property
    def client_variables(self) -> dict[str, str]:
        return {"PGHOST": str(self.folder), "PGPORT": str(self.port), "PGUSER": ROLE, "PGDATABASE": DATABASE}

    @property
    def server_settings(self) -> dict[str, str]:
        return {"listen_addresses": "", "unix_socket_directories": str(self.folder), "port": str(self.port)}

    @property
    def initdb_options(self) -> list[str]:
        return ["--auth-local=trust", "--auth-host=reject"]

    def beside(self) -> "SocketAddress":
        return replace(self, port=self.port + 1)

    def has_vanished(self) -> bool:
        return not (_is_private(self.folder) and (self.folder / f".s.PGSQL.{self.port}").exists())

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if not _is_private(self.folder):
            raise Unavailable(
                f"The database's socket folder {self.folder} is no longer private to this user. "
                "Restart Keepwell, which will choose another."
            )
        programs.hand_over(self.folder)
        for stale in self.folder.glob(f".s.PGSQL.{self.port}*"):
            stale.unlink(missing_ok=True)

    def release(self) -> None:
        """Give up the folder. While any process holds the URL, it must stay ours."""
        if _is_private(self.folder):
            shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(frozen=True)
class LoopbackAddress:
    port: int
    password_file: Path

    @property
    def url(self) -> str:
        return (
            f"postgresql+asyncpg://{ROLE}:{self.password_file.read_text()}@{LOOPBACK}:{self.port}/{DATABASE}"
        )

    @property
    def client_variables(self) -> dict[str, str]:
        return {
            "PGHOST": LOOPBACK,
            "PGPORT": str(self.port),
            "PGUSER": ROLE,
            "PGPASSWORD": self.password_file.read_text(),
            "PGDATABASE": DATABASE,
        }

    @property
    def server_settings(self) -> dict[str, str]:
        return {"listen_addresses": LOOPBACK, "unix_socket_directories": "", "port": str(self.port)}

    @property
    def initdb_options(self) -> list[str]:
        return ["--auth=scram-sha-256", f"--pwfile={self.password_file}"]

    def beside(self) -> "LoopbackAddress":
        return replace(self, port=_free_port())

    def has_vanished(self) -> bool:
        return False

    def prepare(self) -> None:
        """A port needs no preparation."""

    def release(self) -> None:
        """A port leaves nothing behind."""


Address = SocketAddress | LoopbackAddress


def address_of(home: Path) -> Address:
    return SocketAddress(_socket_folder(home)) if HAS_SOCKETS else _loopback_address(home)


def _socket_folder(home: Path) -> Path:
    """The folder that is named after `home`, with the first number that no other user has taken."""
    stem = f"keepwell-{hashlib.sha256(os.fsencode(home)).hexdigest()[:16]}"
    for folder in sorted(SOCKET_ROOT.glob(f"{stem}-*")):
        if _is_private(folder):
            return folder
    candidates = (SOCKET_ROOT / f"{stem}-{number}" for number in count())
    return next(folder for folder in candidates if not os.path.lexists(folder))


def _is_private(folder: Path) -> bool:
    try:
        status = folder.lstat()
    except FileNotFoundError:
        return False
    return stat.S_ISDIR(status.st_mode) and programs.is_ours(status.st_uid) and not status.st_mode & 0o077


def _loopback_address(home: Path) -> LoopbackAddress:
    port_file, password_file = home / "port", home / "password"
    if not password_file.exists():
        with atomic_write(password_file) as draft:
            draft.write_text(secrets.token_hex(24))
    if not port_file.exists():
        with atomic_write(port_file) as draft:
            draft.write_text(str(_free_port()))
    return LoopbackAddress(int(port_file.read_text()), password_file)


def _free_port() -> int:
    for _ in PORTS:
        port = secrets.choice(PORTS)
        with socket.socket() as trial, suppress(OSError):
            trial.bind((LOOPBACK, port))
            return port
    raise Unavailable(f"No port on {LOOPBACK} can be opened for the database. Check the firewall.")

"""The cluster on disk. A new one is built beside the current one, and renamed into place when complete."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keepwell.exceptions import Unavailable
from keepwell.files import durable_rename
from keepwell.postgres import programs
from keepwell.postgres.address import ROLE, Address
from keepwell.postgres.log import Log
from keepwell.postgres.server import Server

# The built-in locale sorts and folds case alike on every system, whatever its C library.
INITDB_OPTIONS = [
    f"--username={ROLE}",
    "--encoding=UTF8",
    "--locale=C",
    "--locale-provider=builtin",
    "--builtin-locale=C.UTF-8",
    "--no-instructions",
]
DRAFT_PREFIX = "draft-"


class Cluster:
    def __init__(self, home: Path, log: Log) -> None:
        self.path = home / "cluster"
        self._successor = home / "successor"
        self._home = home
        self._log = log

    def exists(self) -> bool:
        return self.path.exists() or self._successor.exists()

    def prepare(self, address: Address) -> None:
        """Leave a cluster at `path` that these programs can run."""
        self._discard_drafts(address)
        if not self.exists():
            with self.draft(address):
                pass
        self.promote(address)
        self._check_version()

    @contextmanager
    def draft(self, address: Address) -> Iterator[Server]:
        """An empty cluster to fill. If the block succeeds, it is the successor of the current one."""
        draft = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=self._home))
        try:
            self._initialise(draft, address)
            server = Server(draft, address.beside(), self._log)
            yield server
            server.shut_down()
            self.promote(address)
            durable_rename(draft, self._successor)
        finally:
            self._discard_drafts(address)

    def promote(self, address: Address) -> None:
        """Put the successor, if there is one, in place. After a crash half way, the next call finishes."""
        if not self._successor.exists():
            return
        if self.path.exists():
            Server(self.path, address, self._log).shut_down()
            aside = self._home / f"replaced-{self._version() or 'damaged'}"
            if aside.exists():
                shutil.rmtree(aside)
            durable_rename(self.path, aside)
        durable_rename(self._successor, self.path)

    def _initialise(self, draft: Path, address: Address) -> None:
        programs.hand_over(draft)
        with self._log.open() as output:
            initdb = programs.spawn("initdb", draft, [*INITDB_OPTIONS, *address.initdb_options], output)
        try:
            failed = initdb.wait()
        finally:
            initdb.terminate()
            initdb.wait()
        if failed:
            raise self._log.failure(
                f"The database could not be created in {self._home}. "
                f"Fix what the log names, choose another data folder, or {programs.USE_EXTERNAL}."
            )

    def _discard_drafts(self, address: Address) -> None:
        for draft in filter(Path.is_dir, list(self._home.glob(f"{DRAFT_PREFIX}*"))):
            Server(draft, address.beside(), self._log).shut_down()
            # The initdb of a killed process may still be writing. The next call takes what it leaves.
            shutil.rmtree(draft, ignore_errors=True)
        for lock in self._home.glob(f"{DRAFT_PREFIX}*.lock"):
            lock.unlink()

    def _version(self) -> str | None:
        try:
            version = (self.path / "PG_VERSION").read_text(errors="replace").strip()
        except FileNotFoundError:
            return None
        return version if version.isdecimal() else None

    def _check_version(self) -> None:
        version = self._version()
        if version is None:
            raise Unavailable(
                f"The database in {self.path} is damaged: its PG_VERSION file is missing or unreadable. "
                "Run `keepwell restore` with a backup, or move that folder away to start empty."
            )
        if version != programs.MAJOR_VERSION:
            raise Unavailable(
                f"The database in {self.path} was made by PostgreSQL {version}, and this release of Keepwell "
                f"has PostgreSQL {programs.MAJOR_VERSION}. Run `keepwell backup` with the release that "
                "made it, then `keepwell restore` with this one."
            )

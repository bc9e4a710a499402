"""One PostgreSQL for each data folder, shared by the Keepwell processes that use it."""

import atexit
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock

from keepwell.exceptions import Conflict, NotFound, Unavailable
from keepwell.postgres import dump, programs
from keepwell.postgres.address import Address, address_of
from keepwell.postgres.cluster import Cluster
from keepwell.postgres.log import Log
from keepwell.postgres.server import Server, check_pgvector, is_locked


class EmbeddedPostgres:
    """Every call blocks, and may come from any thread."""

    def __init__(self, data_dir: Path) -> None:
        self._home = data_dir.expanduser().resolve() / "postgres"
        self._log = Log(self._home / "postgres.log")
        self._probe_receipt = self._home / "probed"
        self._cluster = Cluster(self._home, self._log)
        self._users = Users(self._home / "users")
        self._server: Server | None = None

    def start(self) -> str:
        """Join the running server or start one, and return the SQLAlchemy URL of its database."""
        with self._control():
            return self._join().address.url

    def ensure_running(self) -> None:
        """Bring the server back if it has died. Before `start` and after `stop` this does nothing."""
        server = self._server
        if server is None:
            return
        with self._explained():
            self._log.trim()
            if server.answers():
                return
        with self._control():
            if self._server:
                self._server.bring_up()

    def stop(self) -> None:
        """Leave. The last user to leave stops the server."""
        if self._server:
            with self._control():
                self._leave()

    def backup(self, target: Path) -> None:
        """Write a consistent copy of the database, which stays in use meanwhile."""
        with self._explained():
            if not self._cluster.exists():
                raise NotFound(f"There is no database in {self._home.parent}. Check the data folder.")
        self.ensure_running()
        # A user of its own: it keeps the server up and a restore out, without holding the control lock.
        visitor = EmbeddedPostgres(self._home.parent)
        with self._control():
            address = visitor._join().address
        try:
            dump.write(address, target, self._log)
        except OSError as error:
            raise Unavailable(f"The backup cannot be written to {target}: {error.strerror}.") from error
        finally:
            visitor.stop()

    def restore(self, source: Path) -> None:
        """Replace the database with a backup. Connections that this process holds are closed."""
        dump.check(source)
        with self._control():
            others = self._users.count_others()
            if others:
                raise Conflict(
                    f"The database is in use by {others} other Keepwell process(es). Stop them, then restore."
                )
            if self._server:
                self._replace(source, self._server.address)
                self._server.bring_up()
                return
            address = address_of(self._home)
            try:
                self._replace(source, address)
            finally:
                address.release()

    def _replace(self, source: Path, address: Address) -> None:
        with self._cluster.draft(address) as draft:
            draft.bring_up()
            check_pgvector(draft.address, self._probe_receipt, self._log)
            dump.load(draft.address, source, self._log)
        self._cluster.promote(address)

    def _join(self) -> Server:
        server = self._server or Server(self._cluster.path, address_of(self._home), self._log)
        if self._server is None and server.is_out_of_reach() and self._users.count_others():
            raise Unavailable(
                f"Another Keepwell process runs the database in {self._home}, but its socket is not in this "
                f"process's /tmp. Stop that process; to share a database across containers, "
                f"{programs.USE_EXTERNAL}."
            )
        self._cluster.prepare(server.address)
        self._users.join()
        self._server = server
        atexit.register(self.stop)
        with ExitStack() as on_failure:
            on_failure.callback(self._leave)
            server.bring_up()
            check_pgvector(server.address, self._probe_receipt, self._log)
            on_failure.pop_all()
        return server

    def _leave(self) -> None:
        server, self._server = self._server, None
        atexit.unregister(self.stop)
        self._users.leave()
        if server and not self._users.count_others():
            server.shut_down()
            server.address.release()

    @contextmanager
    def _control(self) -> Iterator[None]:
        """The sole right, among all processes and threads, to start, stop, join or replace."""
        with self._explained():
            self._home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._home.mkdir(mode=0o700, exist_ok=True)
            owner = self._home.stat().st_uid
            if not programs.is_ours(owner):
                raise Unavailable(
                    f"{self._home} belongs to another user (id {owner}). "
                    "Run Keepwell as that user, or choose another data folder."
                )
            with FileLock(self._home / "control.lock"):
                yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"The embedded database in {self._home} cannot be used: {error}. "
                f"Check free space and permissions, choose another data folder, or {programs.USE_EXTERNAL}."
            ) from error


class Users:
    """One user's view of all of them. Joining, leaving and counting need the control lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own_file = folder / f"{uuid.uuid4().hex}.lock"
        self._own_lock: BaseFileLock | None = None

    @property
    def joined(self) -> bool:
        return self._own_lock is not None

    def join(self) -> None:
        if self._own_lock is None:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            lock = FileLock(self._own_file, thread_local=False)
            lock.acquire()
            self._own_lock = lock

    def leave(self) -> None:
        if self._own_lock is not None:
            self._own_lock.release()
            self._own_lock = None
            self._own_file.unlink(missing_ok=True)

    def count_others(self) -> int:
        others = [path for path in self._folder.glob("*.lock") if path != self._own_file]
        abandoned = [path for path in others if not is_locked(path)]
        for path in abandoned:
            path.unlink(missing_ok=True)
        return len(others) - len(abandoned)

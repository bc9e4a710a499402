"""The processes that serve one cluster, whoever started them. Callers hold the control lock."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import lock_descriptor

from keepwell.postgres import account, programs
from keepwell.postgres.address import Address
from keepwell.postgres.log import Log
from keepwell.postgres.settings import SETTINGS
from keepwell.postgres.users import is_locked

# Replaying a full write-ahead log (1 GB) on a slow disk takes minutes.
START_SECONDS = 300.0
STOP_SECONDS = 60.0
KILL_SECONDS = 10.0
POLL_SECONDS = 0.01


class Server:
    def __init__(self, cluster: Path, address: Address, log: Log) -> None:
        self.address = address
        self._cluster = cluster
        self._log = log
        self._pid_file = cluster / "postmaster.pid"
        # Every process of the server inherits this lock, so it is free exactly when all are gone,
        # even if they run in another container.
        self._life_lock = cluster.with_name(f"{cluster.name}.lock")
        self._child: subprocess.Popen[bytes] | None = None

    def answers(self) -> bool:
        if self.address.has_vanished() or not self._is_past_startup() or not self.is_running():
            return False
        return programs.run("pg_isready", variables=self.address.client_variables).returncode == 0

    def is_running(self) -> bool:
        return self._postmaster() is not None

    def is_out_of_reach(self) -> bool:
        return self._is_past_startup() and self.address.has_vanished()

    def bring_up(self) -> None:
        self._log.trim()
        if self._comes_up(lambda: self.is_running() and not self.is_out_of_reach()):
            return
        self.shut_down()
        self.address.prepare()
        child = self._child = self._launch()
        # Another process may be the one to stop it, and it must not stay behind as a zombie.
        threading.Thread(target=child.wait, name="postgres-reaper", daemon=True).start()
        if not self._comes_up(lambda: child.returncode is None or self.is_running()):
            raise self._log.failure(
                f"The embedded PostgreSQL did not start. Fix what its log names, or {programs.USE_EXTERNAL}."
            )

    def shut_down(self) -> None:
        """Stop in good order if the postmaster lives, then clear whatever a crash has left."""
        if postmaster := self._postmaster():
            _ask_to_stop(postmaster.pid)
            _wait_until(lambda: not self._is_member(postmaster), STOP_SECONDS)
        if not _wait_until(self._kill_remains, KILL_SECONDS):
            raise self._log.failure(
                f"{self._cluster} is in use by a PostgreSQL that this process cannot see or stop. "
                f"Stop the Keepwell that runs it, perhaps in another container, or {programs.USE_EXTERNAL}."
            )
        self._collect_child()
        # PostgreSQL would trust the PID in it, which by now may be a zombie's or a stranger's.
        self._pid_file.unlink(missing_ok=True)

    def _comes_up(self, may_yet: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + START_SECONDS
        while not self.answers():
            if not may_yet():
                return False
            if time.monotonic() > deadline:
                raise self._log.failure(
                    f"The embedded PostgreSQL has not answered for {START_SECONDS:.0f} s. "
                    "If its log shows recovery, try again later; otherwise restart Keepwell."
                )
            self._log.trim()
            time.sleep(POLL_SECONDS)
        return True

    def _launch(self) -> subprocess.Popen[bytes]:
        account.hand_over(self._cluster)
        self._cluster.chmod(0o700)
        settings = SETTINGS | self.address.server_settings | {"cluster_name": self._name()}
        options = [f"--{name}={value}" for name, value in settings.items()]
        with self._log.open() as output:
            if sys.platform == "win32":
                # pg_ctl sheds an administrator's rights, with which PostgreSQL refuses to run.
                return account.spawn("pg_ctl", self._cluster, ["-o", " ".join(options), "start"], output)
            with self._life_lock.open("ab") as lock:
                lock_descriptor(lock.fileno())
                return account.spawn("postgres", self._cluster, options, output, [lock.fileno()])

    def _collect_child(self) -> None:
        """It is still alive here only if the cluster was deleted or moved from under it."""
        if (child := self._child) and child.returncode is None:
            _ask_to_stop(child.pid)
            _wait_until(lambda: child.returncode is not None, KILL_SECONDS)

    def _kill_remains(self) -> bool:
        """Whether nothing is left. A backend in a long query outlives a postmaster that was killed."""
        if sys.platform != "win32" and not is_locked(self._life_lock):
            return True
        remains = list(filter(self._is_member, psutil.process_iter()))
        for process in remains:
            with suppress(psutil.Error):
                process.kill()
        return not remains and not is_locked(self._life_lock)

    def _name(self) -> str:
        """Shown in the title of each process. It follows the folder when that is moved, but not a copy."""
        status = self._cluster.stat()
        return f"keepwell-{status.st_dev:x}-{status.st_ino:x}-db"

    def _is_member(self, process: psutil.Process) -> bool:
        try:
            if not process.name().startswith("postgres"):
                return False
            if sys.platform == "win32":
                return self._cluster.samefile(process.cwd())
            return account.is_ours(process.uids().real) and self._name() in " ".join(process.cmdline())
        except (psutil.Error, OSError):
            return False

    def _postmaster(self) -> psutil.Process | None:
        try:
            process = psutil.Process(int(self._pid_file_words()[0]))
        except (IndexError, ValueError, psutil.Error):
            return None
        return process if self._is_member(process) else None

    def _is_past_startup(self) -> bool:
        return self._pid_file_words()[-1:] == [b"ready"]

    def _pid_file_words(self) -> list[bytes]:
        """The first is the postmaster's PID and the last its state."""
        try:
            return self._pid_file.read_bytes().split()
        except FileNotFoundError:
            return []


def _ask_to_stop(pid: int) -> None:
    """SIGINT is PostgreSQL's fast shutdown: end the sessions, write a checkpoint, exit."""
    if sys.platform == "win32":
        programs.run("pg_ctl", "kill", "INT", str(pid))
    else:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGINT)


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True

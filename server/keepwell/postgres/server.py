"""The processes that serve one cluster, whoever started them. Callers hold the control lock."""

import hashlib
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout, lock_descriptor

from keepwell.postgres import programs
from keepwell.postgres.address import Address
from keepwell.postgres.log import Log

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
        postmaster = self._postmaster()
        if postmaster:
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
        programs.hand_over(self._cluster)
        self._cluster.chmod(0o700)
        settings = (
            SETTINGS
            | memory_settings(self._cluster)
            | self.address.server_settings
            | {"cluster_name": self._name()}
        )
        options = [f"--{name}={value}" for name, value in settings.items()]
        with self._log.open() as output:
            if sys.platform == "win32":
                # pg_ctl sheds an administrator's rights, with which PostgreSQL refuses to run.
                return programs.spawn("pg_ctl", self._cluster, ["-o", " ".join(options), "start"], output)
            with self._life_lock.open("ab") as lock:
                lock_descriptor(lock.fileno())
                return programs.spawn("postgres", self._cluster, options, output, [lock.fileno()])

    def _collect_child(self) -> None:
        """It is still alive here only if the cluster was deleted or moved from under it."""
        child = self._child
        if child and child.returncode is None:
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
            return programs.is_ours(process.uids().real) and self._name() in " ".join(process.cmdline())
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


DURABILITY = {
    "fsync": "on",
    "synchronous_commit": "on",
    "full_page_writes": "on",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    # `ensure_running` restarts it instead: PostgreSQL 18.4 hangs if told to stop during its own restart.
    "restart_after_crash": "off",
}

RESOURCES = {
    "max_connections": "60",
    "work_mem": "16MB",
    "maintenance_work_mem": "512MB",
    "autovacuum_work_mem": "64MB",
    "random_page_cost": "1.1",
    "jit": "off",
    "timezone": "UTC",
}

# Errors, details and statements can quote text that a user later erases. For the server's log,
# the level `log` ranks above `error` and below `fatal`.
LOGGING = {
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_statement": "none",
    "log_parameter_max_length": "0",
    "log_checkpoints": "off",
    "log_autovacuum_min_duration": "-1",
    "log_timezone": "UTC",
}

PER_PLATFORM = {
    # A container's /dev/shm holds 64 MB, and systemd empties it when a user logs out.
    "linux": {"dynamic_shared_memory_type": "mmap"},
    # A plain fsync on macOS leaves the data in the drive's cache.
    "darwin": {"wal_sync_method": "fsync_writethrough"},
}

SETTINGS = DURABILITY | RESOURCES | LOGGING | PER_PLATFORM.get(sys.platform, {})

LEAST_BUFFERS = 256 << 20  # enough for the vectors and the HNSW graph of 100,000 memories
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_settings(cluster: Path) -> dict[str, str]:
    """A search of a vector index is several times slower if the index does not fit in PostgreSQL's buffers."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # There is no such file, or it says "max".
        memory = min(memory, int(CONTAINER_LIMIT.read_text()))
    stored = sum(file.stat().st_size for file in cluster.glob("base/*/*"))
    buffers = max(LEAST_BUFFERS, min(stored, memory // 4))
    return {"shared_buffers": f"{buffers >> 20}MB", "effective_cache_size": f"{memory >> 21}MB"}


# A short vector never reaches the vectorised loops. The rollback leaves no extension behind.
PROBE = """
BEGIN;
CREATE EXTENSION IF NOT EXISTS vector;
SELECT a::halfvec <=> b::halfvec, a::halfvec <#> b::halfvec, a::halfvec <-> b::halfvec,
       a::vector <=> b::vector
FROM array_fill(0.5::real, ARRAY[384]) AS a, array_fill(0.25::real, ARRAY[384]) AS b;
ROLLBACK;
"""
PSQL_LOST_CONNECTION = 2
CPU_INFO = Path("/proc/cpuinfo")


def check_pgvector(address: Address, receipt: Path, log: Log) -> None:
    fingerprint = _fingerprint()
    if receipt.exists() and receipt.read_bytes() == fingerprint:
        return
    probe = programs.run("psql", "--no-psqlrc", "--command", PROBE, variables=address.client_variables)
    if probe.returncode == PSQL_LOST_CONNECTION:
        log.wait_for_crash()
        raise log.failure(
            "The embedded PostgreSQL crashed on its first vector query. On x86-64 its pgvector needs a "
            f"processor with AVX2, which virtual machines and emulators may hide. To run here, "
            f"{programs.USE_EXTERNAL}."
        )
    if probe.returncode:
        raise log.failure(
            f"pgvector does not work in the embedded PostgreSQL: {probe.stderr.strip()}\n"
            f"Reinstall Keepwell, or {programs.USE_EXTERNAL}."
        )
    receipt.write_bytes(fingerprint)


def _fingerprint() -> bytes:
    lines = CPU_INFO.read_text().splitlines() if CPU_INFO.exists() else []
    features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    built = programs.installation().stat().st_mtime_ns
    return hashlib.sha256(f"{platform.node()} {platform.machine()} {features} {built}".encode()).digest()


def is_locked(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True

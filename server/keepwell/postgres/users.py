"""Who uses the database. Each user holds a file lock, which the system drops however its process ends."""

import uuid
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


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


def is_locked(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True

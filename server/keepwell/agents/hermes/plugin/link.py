"""A running program's link to a server: calls behind a circuit breaker, and a thread that empties the outbox."""

import atexit
import logging
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .capture import Message, capture_requests
from .outbox import Outbox
from .rest import CallFailed, Server

FAILURES = 5
PAUSE_SECONDS = 120
RETRY_SECONDS = 30
EXIT_SECONDS = 4  # Hermes allows a provider 5 s to shut down.

log = logging.getLogger("keepwell.memory")


class Breaker:
    """A server that keeps failing is left alone for a while, and costs no more waiting."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failures = 0
        self._paused_until = 0.0

    @property
    def failing(self) -> bool:
        return self._failures > 0

    def admits(self) -> bool:
        """After each pause one call is let through, to try the server."""
        with self._lock:
            if self._failures < FAILURES:
                return True
            if self._clock() < self._paused_until:
                return False
            self._paused_until = self._clock() + PAUSE_SECONDS
            return True

    def succeeded(self) -> None:
        with self._lock:
            self._failures = 0

    def failed(self) -> None:
        with self._lock:
            self._failures += 1
            self._paused_until = self._clock() + PAUSE_SECONDS


class Link:
    def __init__(self, url: str, key: str | None, outbox: Path) -> None:
        self.breaker = Breaker()
        self._server = Server(url, key, use_proxy=True)
        self._outbox = Outbox(outbox)
        self._changed = threading.Condition()
        self._sender: threading.Thread | None = None
        self._attempts_asked = 0
        self._attempts_done = 0

    def call(self, method: str, bank: str, *path: str, body: Any = None, timeout: float) -> dict[str, Any]:
        if not self.breaker.admits():
            raise CallFailed(
                f"Keepwell at {self._server.url} failed {FAILURES} times in a row, "
                f"so calls are paused for up to {PAUSE_SECONDS} s."
            )
        try:
            answer = self._server.call(method, bank, *path, body=body, timeout=timeout)
        except CallFailed as error:
            if error.is_outage:
                self.breaker.failed()
            else:
                self.breaker.succeeded()
            raise
        self.breaker.succeeded()
        return answer

    def save(
        self,
        bank: str,
        document: str,
        messages: Sequence[Message],
        *,
        tags: Sequence[str] = (),
        unless_stored: bool = False,
    ) -> None:
        """Append messages to a document. They are on disk when this returns, and are sent in the background."""
        try:
            for request in capture_requests(document, messages, uuid.uuid4().hex, tags=list(tags)):
                self._add(bank, request, unless_stored)
        except OSError as error:
            log.warning("A turn was not saved, because it could not be written to disk: %s", error)
        self.send_waiting()

    def send_waiting(self) -> None:
        """Start sending what is in the outbox, which includes what an earlier process left there."""
        if not self._outbox.waiting():
            return
        with self._changed:
            self._attempts_asked += 1
            self._changed.notify_all()
            if not (self._sender and self._sender.is_alive()):  # A thread does not survive a fork.
                atexit.register(self.close)
                self._sender = threading.Thread(target=self._send, name="keepwell-outbox", daemon=True)
                self._sender.start()

    def flush(self, seconds: float = EXIT_SECONDS) -> bool:
        """Whether all that was waiting has been sent. An outage ends the wait at once."""
        waiting = self._outbox.waiting()
        if not waiting:
            return True
        with self._changed:
            self.send_waiting()
            asked = self._attempts_asked
            self._changed.wait_for(lambda: self._attempts_done >= asked, seconds)
        return not any(path.exists() for path in waiting)

    def close(self) -> None:
        if self._sender and not self.flush():
            log.warning("The last turns wait in %s, and are sent at the next start.", self._outbox.folder)
        atexit.unregister(self.close)

    def _add(self, bank: str, request: dict[str, Any], unless_stored: bool) -> None:
        try:
            self._outbox.add(bank, request, unless_stored=unless_stored)
        except OSError as error:
            if self._outbox.waiting():
                raise
            # A container or a serverless function often has no other place to write.
            self._outbox = Outbox(Path(tempfile.mkdtemp(prefix="keepwell-outbox-")))
            log.warning("Turns wait in %s, and only while this process runs: %s", self._outbox.folder, error)
            self._outbox.add(bank, request, unless_stored=unless_stored)

    def _send(self) -> None:
        is_due = True
        while is_due:
            asked = self._attempts_asked
            delivered = self._attempt()
            with self._changed:
                self._attempts_done = asked
                self._changed.notify_all()
                if self._attempts_asked > asked:
                    continue
                if delivered:
                    atexit.unregister(self.close)
                    self._sender = None
                    is_due = False
                else:
                    self._changed.wait(RETRY_SECONDS)

    def _attempt(self) -> bool:
        try:
            self._outbox.deliver(self._server, lambda error: log.warning("A turn was not saved. %s", error))
        except (CallFailed, OSError) as error:
            log.warning("A turn is waiting to be saved. %s", error)
            dropped = self._outbox.trim()
            if dropped:
                log.warning("The outbox dropped its oldest turns (%d) for age or room.", dropped)
            return False
        return True

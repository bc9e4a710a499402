"""What all the wrapped clients of one server share: the link to it, and the turns that wait for it."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from keepwell.agents.hermes.plugin.capture import Pauses
from keepwell.agents.hermes.plugin.link import Link
from keepwell.client.address import Address, find_server
from keepwell.secrets.scanner import Scanner
from keepwell.settings import Settings, load_settings
from keepwell.text.clean import clean

OUTBOXES = Path("wrappers", "outbox")  # This lies in the data folder.


class Memory:
    def __init__(self, address: Address, own: Settings) -> None:
        settings = _embedded.get(address.url, own)
        # A local server may have another port next time, so it is known by its store.
        is_local = address.url in _embedded or address.url == find_server(settings)
        is_usual = not settings.url and address.url == f"http://127.0.0.1:{settings.port}"
        server = settings.store_id if is_local or is_usual else address.url
        outbox = settings.data_dir / OUTBOXES / _outbox_name(server, address.key)
        self.link = Link(address.url, address.key, outbox)
        self._pauses = [Pauses(folder) for folder in {own.data_dir, settings.data_dir}]
        self._scanner = Scanner()

    def is_paused(self) -> bool:
        return any(pauses.is_paused() for pauses in self._pauses)

    def save(self, bank: str, document: str, said: Sequence[tuple[str, str]], tags: Sequence[str]) -> None:
        """Secrets are masked before anything is written to disk."""
        messages = [{"role": role, "content": self._scanner.mask(clean(text))[0]} for role, text in said]
        self.link.save(bank, document, messages, tags=tags)


_memories: dict[tuple[str, str | None, Path], Memory] = {}  # They are kept by URL, key and data folder.
_embedded: dict[str, Settings] = {}  # The servers that run inside this process, by their URLs.


def memory_at(address: Address) -> Memory:
    settings = load_settings()
    name = (address.url, address.key, settings.data_dir)
    memory = _memories.get(name) or _memories.setdefault(name, Memory(address, settings))
    memory.link.send_waiting()
    return memory


def flush(timeout: float = 30, *, url: str | None = None) -> bool:
    """Wait until what wrapped clients have captured is saved, at this server or at all. Says whether it is."""
    deadline = time.monotonic() + timeout
    links = [each.link for (at, *_), each in list(_memories.items()) if url is None or url.rstrip("/") == at]
    outcomes = [link.flush(deadline - time.monotonic()) for link in links]
    return all(outcomes)


@contextmanager
def serving_here(url: str, settings: Settings) -> Iterator[None]:
    """Turns for a server inside this process wait in its own data folder, and are sent before it stops."""
    _embedded[url] = settings
    try:
        yield
    finally:
        flush(url=url)
        del _embedded[url]
        for name in list(_memories):
            if name[0] == url:
                del _memories[name]


def _outbox_name(server: str, key: str | None) -> str:
    """A capture is only ever sent to the server, and with the key, for which it was made."""
    return hashlib.sha256(f"{server} {key or ''}".encode()).hexdigest()[:16]

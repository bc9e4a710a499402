"""Which server a program means."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from keepwell.exceptions import InvalidInput
from keepwell.settings import Settings, load_settings


@dataclass(frozen=True)
class Address:
    url: str
    key: str | None = field(repr=False)
    default_bank: str


def address_of(url: str | None, key: str | None) -> Address:
    """What is not given comes from the settings. A key that was set for one server goes to no other."""
    settings = load_settings()
    configured = settings.url and settings.url.rstrip("/")
    url = (url or configured or find_server(settings) or f"http://127.0.0.1:{settings.port}").rstrip("/")
    if not _is_http(url):
        raise InvalidInput(f"{url[:80]!r} is not a server's URL. Give one like http://127.0.0.1:8888.")
    key = key or (settings.key if configured in (None, url) else None)
    return Address(url, key and key.strip(), settings.bank)


def address_file(settings: Settings) -> Path:
    """Where a running server records its URL."""
    return settings.data_dir / f"server-{settings.store_id}.json"


def find_server(settings: Settings) -> str | None:
    """The URL of a running server that uses the same store."""
    try:
        url = str(json.loads(address_file(settings).read_bytes())["url"])
        health = httpx2.get(f"{url}/health", timeout=5, trust_env=False, verify=False).json()
        return url if health["store"] == settings.store_id else None
    except (OSError, ValueError, KeyError, TypeError, httpx2.HTTPError):
        return None


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False

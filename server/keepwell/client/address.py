"""Which server a program means."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from keepwell.client.http import Http
from keepwell.exceptions import KeepwellError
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
    key = key or (settings.api_key if configured in (None, url) else None)
    return Address(url, key, settings.bank)


def address_file(settings: Settings) -> Path:
    """Where a running server records its URL."""
    return settings.data_dir / f"server-{settings.store_id}.json"


def find_server(settings: Settings) -> str | None:
    """The URL of a running server that uses the same store."""
    try:
        url = str(json.loads(address_file(settings).read_bytes())["url"])
        with Http(url, None, timeout=5, is_local=True) as http:
            health = json.loads(http.send("GET", "/health", None, {})[1])
        return url if health["store"] == settings.store_id else None
    except (OSError, ValueError, KeyError, TypeError, KeepwellError):
        return None

"""Host names and addresses, and the keys that are sent to them."""

import ipaddress

from keepwell.exceptions import InvalidInput


def is_loopback(host: str) -> bool:
    """Whether this name or address can only mean the machine itself."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_key(key: str | None, setting: str) -> str:
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInput(f"{setting} holds a character that no key has. Copy the key again.")
    return key

"""Database URLs, whose parameters mean what they mean to libpq."""

import os
import ssl
from typing import Any

from sqlalchemy import URL, exc, make_url

from keepwell.exceptions import InvalidInput

Url = URL

CONNECT_SECONDS = 10


def parse_url(url: str) -> URL:
    """Accept a PostgreSQL URL as providers write it."""
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
        raise InvalidInput("KEEPWELL_DATABASE_URL must look like postgresql://user:password@host/database.")
    # Of a parameter that is given twice, the last counts. `ssl` is asyncpg's name for `sslmode`.
    query = {name: values[-1] for name, values in parsed.normalized_query.items()}
    if "ssl" in query:
        mode = query.pop("ssl")
        query.setdefault("sslmode", "require" if mode == "true" else mode)
    return parsed.set(drivername="postgresql", query=query)


def driver_arguments(url: URL) -> dict[str, Any]:
    """The arguments of `asyncpg.connect`, which reads most of libpq's parameters from the URL itself."""
    query = {name: str(value) for name, value in url.query.items()}
    query.pop("channel_binding", None)  # asyncpg has no channel binding, and would send this to the server
    query.setdefault("application_name", os.environ.get("PGAPPNAME", "keepwell"))
    arguments: dict[str, Any] = {"timeout": _timeout(query.pop("connect_timeout", str(CONNECT_SECONDS)))}
    if query.get("sslrootcert") == "system":
        arguments["ssl"] = _trusting_the_system(query)
    return arguments | {"dsn": url.set(query=query).render_as_string(hide_password=False)}


def _timeout(given: str) -> int | None:
    """Zero or less means no limit."""
    try:
        seconds = int(given)
    except ValueError:
        raise InvalidInput(
            "connect_timeout in KEEPWELL_DATABASE_URL must be a whole number of seconds."
        ) from None
    return seconds if seconds > 0 else None


def _trusting_the_system(query: dict[str, str]) -> ssl.SSLContext:
    if query.get("sslmode", "verify-full") != "verify-full":
        raise InvalidInput("sslrootcert=system in KEEPWELL_DATABASE_URL needs sslmode=verify-full.")
    context = ssl.create_default_context()
    context.set_alpn_protocols(["postgresql"])
    if "sslcert" in query:
        context.load_cert_chain(query["sslcert"], query.get("sslkey"), query.get("sslpassword"))
    return context

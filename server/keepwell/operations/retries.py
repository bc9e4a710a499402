"""Telling a retry from a repetition."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from keepwell.exceptions import Conflict
from keepwell.operations.intake import Item
from keepwell.store import requests
from keepwell.store.database import Session
from keepwell.store.ids import number_of
from keepwell.store.records import Bank, Document

RETRY_WINDOW = timedelta(days=1)


def digest_of(items: Sequence[Item]) -> str:
    return hashlib.sha256("\n".join(item.model_dump_json() for item in items).encode()).hexdigest()[:32]


async def stored_before(
    db: Session, bank: Bank, key: str, digest: str, named: Sequence[Document]
) -> list[int] | None:
    """The memories that this same request stored, if it is a retry. `key` is its operation id, or its digest."""
    earlier = await requests.find(db, bank.id, key)
    if earlier is None:
        return None
    if earlier.digest != digest:
        raise Conflict(f"operation_id {key!r} was used for other content. Give each request its own.")
    if key == digest and (
        datetime.now(UTC) - earlier.stored_at > RETRY_WINDOW
        or any(document.last_request != digest for document in named)
        or await requests.beliefs_changed_since(db, bank.id, earlier)
    ):
        return None
    return earlier.memories


def recalled_ids(bank: Bank, content: str) -> list[str]:
    """The ids in the content, if it is nothing but an answer of this bank's recall."""
    if f"_{bank.tag}" not in content or not content.lstrip().startswith(("{", "[")):
        return []
    try:
        parsed = json.loads(content)
        results = parsed.get("results", [parsed]) if isinstance(parsed, dict) else parsed
        ids = [result["id"] for result in results if "why" in result]
        own = all(number_of(bank, "mem", id_) or number_of(bank, "obs", id_) for id_ in ids)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return []
    return ids if own and len(ids) == len(results) else []

"""Reading Mem0's and Hindsight's memory listings as notes."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any

from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.text.clean import clean
from keepwell.text.decoding import decoded
from keepwell.transfer.notes import Note, Reading, note_of

MAX_LISTING_BYTES = 64 * 1024 * 1024  # it is parsed whole
LISTS = ("results", "items", "memories")
TOTALS = ("count", "total")
MEM0_TAGS = {"user_id": "user", "agent_id": "agent", "app_id": "app", "run_id": "run"}
HINDSIGHT_DETAILS = ("document_id", "fact_type", "occurred_start", "occurred_end")
MILLISECONDS_FROM = 10**11  # as seconds, this would be the year 5138
EXPECTED = (
    "Give an export as it was written, or a listing whose entries have `memory` (Mem0) or `text` (Hindsight)."
)

Entry = dict[str, Any]


def read_listing(file: IO[bytes], what: str, code_page: str | None) -> Reading:
    """One answer of the listing call, a bare list, or several of either in a row, as in JSON Lines."""
    data = file.read(MAX_LISTING_BYTES + 1)
    if len(data) > MAX_LISTING_BYTES:
        raise TooLarge(f"{what} is over the limit of 64 MiB for a listing. Import its pages one by one.")
    text, guess = decoded(data, what, code_page)
    remarks = (
        [f"{what} is not Unicode, and was read as {guess}. If that is wrong, give --encoding."]
        if guess
        else []
    )
    pages = list(_values(text, what))
    entries = [entry for page in pages for entry in _entries(page)]
    if not entries:
        raise InvalidInput(f"{what} lists no memories. {EXPECTED}")
    totals = [page.get(name) for page in pages if isinstance(page, dict) for name in TOTALS]
    if (total := max((n for n in totals if isinstance(n, int)), default=0)) > len(entries):
        remarks.append(
            f"{what} has {len(entries)} of {total} memories. Import the listing's other pages too."
        )
    return Reading(len(entries), lambda _: _notes(entries, what, remarks), remarks)


def _values(text: str, what: str) -> Iterator[Any]:
    decoder, visible, position = json.JSONDecoder(strict=False), re.compile(r"[^\s\ufeff\x1a]"), 0
    while start := visible.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too long")
            raise InvalidInput(
                f"{what}, line {line}: it is not JSON ({problem.removesuffix(' at')}). Nothing was imported. "
                "Save the listing again, as JSON."
            ) from None
        yield value


def _entries(page: Any) -> list[Any]:
    """Some releases of Mem0 nest one `results` in another."""
    if isinstance(page, dict):
        inner = next((page[name] for name in LISTS if isinstance(page.get(name), list | dict)), None)
        return [page] if inner is None else _entries(inner)
    return page if isinstance(page, list) else [page]


def _notes(entries: list[Any], what: str, remarks: list[str]) -> Iterator[Note]:
    skipped: Counter[str] = Counter()
    for number, given in enumerate(entries, 1):
        where = f"{what}, entry {number}"
        entry = {_snake_case(key): value for key, value in given.items()} if isinstance(given, dict) else {}
        text = entry.get("memory", entry.get("text", ()))
        if not isinstance(text, str | None):
            raise InvalidInput(f"{where} is not a memory. Nothing was imported. {EXPECTED}")
        if reason := _reason_to_skip(entry, text or ""):
            skipped[reason] += 1
        else:
            yield _mem0(entry, where) if "memory" in entry else _hindsight(entry, where)
    remarks += [f"Left out {number} of {what}: {reason}." for reason, number in skipped.items()]


def _snake_case(key: str) -> str:
    """The JavaScript clients write `userId`."""
    return re.sub(r"(?<=[a-z])[A-Z]", r"_\g<0>", key.strip()).lower()


def _reason_to_skip(entry: Entry, text: str) -> str | None:
    if not clean(text).strip():
        return "empty"
    if entry.get("state") in ("invalidated", "deleted"):
        return "withdrawn at the source"
    if (entry.get("fact_type") or entry.get("type")) == "observation":
        return "observations, which Keepwell draws from the facts itself"
    expiry = str(entry.get("expiration_date"))[:10]
    if re.fullmatch(r"\d{4}-\d\d-\d\d", expiry) and expiry < datetime.now(UTC).date().isoformat():
        return "expired"
    return None


def _mem0(entry: Entry, where: str) -> Note:
    tags = [
        f"{prefix}:{str(entry[field]).strip()}" for field, prefix in MEM0_TAGS.items() if entry.get(field)
    ]
    fields = {
        "content": entry["memory"],
        "timestamp": _time(entry, "updated_at", "created_at"),
        "tags": tags + _listed(entry.get("categories")),
        "metadata": entry.get("metadata"),
    }
    role = entry.get("attributed_to") or entry.get("role")
    return note_of(where, _name("mem0", entry), fields, role if role in ("user", "assistant") else None)


def _hindsight(entry: Entry, where: str) -> Note:
    details, own = (
        {name: entry[name] for name in HINDSIGHT_DETAILS if entry.get(name)},
        entry.get("metadata") or {},
    )
    fields = {
        "content": entry["text"],
        "context": entry.get("context"),
        "timestamp": _time(entry, "mentioned_at", "date", "var_date", "updated_at"),
        "tags": entry.get("tags"),
        "metadata": details | own if isinstance(own, dict) else own,
    }
    return note_of(where, _name("hindsight", entry), fields)


def _name(system: str, entry: Entry) -> str:
    own = entry.get("id") or hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:16]
    return f"{system}:{own}"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _time(entry: Entry, *names: str) -> Any:
    value = next((entry[name] for name in names if entry.get(name)), None)
    if isinstance(value, int | float) and 0 < value < 100 * MILLISECONDS_FROM:
        return datetime.fromtimestamp(value / 1000 if value >= MILLISECONDS_FROM else value, UTC)
    return value

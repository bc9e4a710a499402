"""Reading JSON from other systems: Mem0, Hindsight and the reference MCP memory server, or chat exports."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.text.clean import clean
from keepwell.text.file_names import SUFFIXES
from keepwell.text.timestamps import time_or_none
from keepwell.transfer import chats
from keepwell.transfer.note import (
    NOTHING_IMPORTED,
    Note,
    NoteSource,
    composed,
    label,
    note_of,
    short_hash,
    text_of,
)

MAX_LISTING_BYTES = 256 * 1024 * 1024  # it is parsed whole
LISTS = ("results", "items", "memories", "conversations")
TOTALS = ("count", "total")
MEM0_DEFAULT_LIMITS = (20, 100)  # of `get_all()`, now and in earlier releases
MEM0_TAGS = {"user_id": "user", "agent_id": "agent", "app_id": "app", "run_id": "run"}
HINDSIGHT_DETAILS = ("document_id", "fact_type", "occurred_start", "occurred_end")
_VISIBLE = re.compile(r"[^\s\ufeff\x1a]")
EXPECTED = (
    "Give an export of Keepwell, ChatGPT or Claude as it was written, the MCP memory server's file, "
    "or a listing whose entries have `memory` (Mem0) or `text` (Hindsight)."
)

Entry = dict[str, Any]


def read_listing(file: IO[bytes], what: str, encoding: str | None, path: Path | None = None) -> NoteSource:
    """One answer of the listing call, a bare list, or several of either in a row, as in JSON Lines."""
    data = file.read(MAX_LISTING_BYTES + 1)
    if len(data) > MAX_LISTING_BYTES:
        raise TooLarge(f"{what} is over the limit of 256 MiB for JSON. Import it in parts.")
    remarks: list[str] = []
    text = text_of(data, what, encoding, remarks)
    opening = _VISIBLE.search(text)
    if opening and opening[0] not in "[{" and ".json" not in what.lower():
        raise InvalidInput(
            f"{what} is not JSON, and its name does not end in {', '.join(SUFFIXES)}. {NOTHING_IMPORTED} "
            "Save it in one of those formats."
        )
    pages = list(_values(text, what))
    entries = [entry for page in pages for entry in _entries(page)]
    if not entries:
        raise InvalidInput(f"{what} lists no memories. {EXPECTED}")
    if chats.is_conversation(entries[0]):
        return NoteSource(len(entries), lambda _: chats.notes(entries, what, remarks), remarks)
    if isinstance(entries[0], dict) and not {"entityType", "relationType", "observations"}.isdisjoint(
        entries[0]
    ):
        return _graph(entries, what, path, remarks)
    totals = [page.get(name) for page in pages if isinstance(page, dict) for name in TOTALS]
    total = max((number for number in totals if isinstance(number, int)), default=0)
    is_mem0 = isinstance(entries[0], dict) and "memory" in entries[0]
    if total > len(entries):
        remarks.append(
            f"{what} has {len(entries)} of {total} memories. Import the listing's other pages too."
        )
    elif is_mem0 and not total and len(entries) in MEM0_DEFAULT_LIMITS:
        remarks.append(
            f"{what} has exactly {len(entries)} memories, which is where Mem0's `get_all()` stops by default. "
            "Call it with `top_k=1_000_000` (in older releases, `limit`), and import again."
        )
    return NoteSource(len(entries), lambda _: _notes(entries, what, remarks), remarks)


def _graph(entries: list[Any], what: str, path: Path | None, remarks: list[str]) -> NoteSource:
    """A note for each entity, with its observations and the relations that start from it."""
    kinds: dict[str, str] = {}
    lines: defaultdict[str, list[str]] = defaultdict(list)
    related: defaultdict[str, list[str]] = defaultdict(list)
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"name": str(name), "observations": list(said)} if name.strip() and all(
                isinstance(s, str) for s in said
            ):
                kinds[_one_line(name)] = _one_line(str(entry.get("entityType") or ""))
                lines[_one_line(name)] += filter(None, map(_one_line, said))
            case {"from": str(name), "to": str(other), "relationType": str(relation)}:
                lines[_one_line(name)].append(_one_line(f"{name} {relation.replace('_', ' ')} {other}"))
                related[_one_line(name)].append(_one_line(other))
            case _:
                raise InvalidInput(
                    f"{what}, entry {number} is neither an entity with `name` and a list of `observations`, nor a "
                    f"relation with `from`, `to` and `relationType`. {NOTHING_IMPORTED} Mend or remove it."
                )
    # Each project may have a graph of its own, with the same names in it.
    place = composed(path.resolve().as_posix()) if path else None
    graph = short_hash(place or json.dumps(entries))
    said_at = min(datetime.fromtimestamp(path.stat().st_mtime, UTC), datetime.now(UTC)) if path else None

    def note(name: str) -> Note:
        subject = f"{name} ({kinds[name]})" if kinds.get(name) else name
        listed = "".join(f"\n- {line}" for line in lines[name])
        fields = {"content": f"About {subject}:{listed}" if listed else subject, "timestamp": said_at}
        document = label([f"mcp:{graph}:{name}"])
        made = note_of(f"{what}, entity '{name}'", document, dict(fields))
        return replace(made, entities=[name, *related[name]], within=[place] if place else [])

    return NoteSource(len(lines), lambda _: map(note, lines), remarks, place=place)


def _one_line(text: str) -> str:
    return " ".join(composed(text).split())


def _values(text: str, what: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while True:
        start = _VISIBLE.search(text, position)
        if start is None:
            return
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "too deep or too long")
            raise InvalidInput(
                f"{what}, line {line}: it is not JSON ({problem.removesuffix(' at')}). Nothing was imported. "
                "Save it again, as JSON."
            ) from None
        yield value


def _entries(page: Any) -> list[Any]:
    """Some releases of Mem0 nest one `results` in another."""
    if isinstance(page, dict):
        if isinstance(page.get("entities"), list) and isinstance(page.get("relations"), list):
            return [*page["entities"], *page["relations"]]  # the answer of `read_graph`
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
        reason = _reason_to_skip(entry, text or "")
        if reason:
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
        "timestamp": _listed_time(entry, "updated_at", "created_at"),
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
        "timestamp": _listed_time(entry, "mentioned_at", "date", "var_date", "updated_at"),
        "tags": entry.get("tags"),
        "metadata": details | own if isinstance(own, dict) else own,
    }
    return note_of(where, _name("hindsight", entry), fields)


def _name(system: str, entry: Entry) -> str:
    own = entry.get("id") or hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:16]
    return f"{system}:{own}"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _listed_time(entry: Entry, *names: str) -> Any:
    value = next((entry[name] for name in names if entry.get(name)), None)
    if isinstance(value, int | float):
        return time_or_none(value) or value
    return value

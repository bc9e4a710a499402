"""Scan: find the secrets that a bank already holds, and mask them where they are. Ids and histories stay."""

import asyncio
import hashlib
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from keepwell.arguments import Arguments
from keepwell.lookup import require
from keepwell.operations.forgotten import erasure_digest
from keepwell.operations.masked_records import Mask
from keepwell.operations.rewriting import rewrite_beliefs, rewrite_memories
from keepwell.policy import policy_of
from keepwell.secrets.masking import CLEAN_MARK, Masker
from keepwell.secrets.patterns import CONTACTS, CREDENTIALS, PERSONAL
from keepwell.secrets.scanner import MARKER
from keepwell.services import Services
from keepwell.store import banks, documents, erasures, marks, memories, rows
from keepwell.store.banks import Writer
from keepwell.store.database import DatabaseDown, Session, row_of
from keepwell.store.ids import RecordType, public_id
from keepwell.store.records import Bank, Memory, Support
from keepwell.store.rows import Row
from keepwell.text.plurals import count

PAGE = 500
REST_OF_DOCUMENT = 5000  # passages: the longest document that one request can hold
FINDINGS_SHOWN = 200
LAST_ID = 2**63 - 1


@dataclass(frozen=True)
class Fields:
    """The columns of one table, by how each is masked."""

    table: str
    record: tuple[RecordType, str] | None = None  # the type of record that a row is part of, and its column
    texts: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # which must stay distinct
    tags: tuple[str, ...] = ()
    json: tuple[str, ...] = ()
    memories: tuple[str, ...] = ()  # name the memories that its text came from
    beliefs: tuple[str, ...] = ()  # likewise, by way of their evidence


# Where users' words are stored, besides in memories.
FIELDS = (
    Fields("documents", ("doc", "id"), names=("name",)),
    Fields("observations", ("obs", "id"), texts=("text",), beliefs=("id",)),
    Fields(
        "history",
        ("obs", "observation"),
        texts=("text", "remark", "reason"),
        memories=("memory", "worded_by"),
        beliefs=("observation", "other"),
    ),
    Fields("rivalries", ("obs", "earlier"), texts=("reason",), beliefs=("earlier", "later")),
    Fields("mental_models", ("mm", "id"), texts=("question",), names=("name", "handle"), tags=("tags",)),
    Fields("mental_model_versions", ("mm", "model"), texts=("text",), memories=("memories",)),
    Fields("directives", ("dir", "id"), texts=("name", "content"), tags=("tags",)),
    Fields(
        "digest_items",
        ("dig", "digest"),
        texts=("text",),
        json=("details",),
        memories=("memory", "taken_from"),
    ),
    Fields("requests", names=("key",)),
    Fields("jobs", texts=("error",), names=("operation",)),
    Fields("findings", texts=("message", "fix")),
    Fields("llm_usage", texts=("last_error",)),
)


class ScanRequest(Arguments):
    dry_run: bool = Field(False, description="Only say what would be masked.")


@dataclass(frozen=True)
class Finding:
    record: str  # an id, or the name of a table
    fields: list[str]
    kinds: list[str]


@dataclass(frozen=True)
class Scanned:
    dry_run: bool
    memories_read: int
    records: int  # that hold a secret
    kinds: dict[str, int]  # in how many records each is
    findings: list[Finding]
    note: str | None


async def scan(services: Services, name: str, request: ScanRequest) -> Scanned:
    services.caller.require("admin", name)
    if request.dry_run:
        async with services.database.snapshot() as db:
            return (await _Search.of(db, await require(services, db, name))).answer(dry_run=True)
    async with services.writing(name, "scan") as writer:
        search = await _Search.of(writer.db, writer.bank)
        await search.apply(services, writer)
        await rows.remove(writer.db, "findings", writer.bank.id, "check_name", ["secrets"])
        answer = search.answer(dry_run=False)
        writer.subject, writer.changes_evidence = count(answer.records, "record"), bool(answer.records)
    return answer


async def records_with_secrets(db: Session, bank: Bank) -> int:
    """For a bank that keeps secrets out. Once clean, it is read again only for a new policy or new patterns."""
    patterns = [rule.pattern for rule in CREDENTIALS + PERSONAL + CONTACTS]
    fingerprint = hashlib.sha256(ascii([bank.policy, patterns]).encode()).hexdigest()
    if await marks.get(db, bank.id, CLEAN_MARK) == fingerprint:
        return 0
    records = (await _Search.of(db, bank)).answer(dry_run=True).records
    if not records:
        with suppress(DatabaseDown):  # the answer holds even when the disk is full
            await marks.save(db, bank.id, {CLEAN_MARK: fingerprint})
    return records


class _Search:
    """Reads the whole bank, and keeps only what must change."""

    def __init__(self, db: Session, bank: Bank, derived_from: dict[int, list[int]]) -> None:
        self._db, self._bank = db, bank
        self._mask = Mask(
            bank, Masker(replace(bank, policy=bank.policy | {"defense": "redact"})), derived_from
        )
        self._read = 0
        self._memories: list[tuple[Memory, Memory]] = []
        self._evidence: list[tuple[Support, Support | None]] = []
        self._rows: list[tuple[str, Row, Row]] = []
        self._edited: defaultdict[int, list[int]] = defaultdict(list)  # each belief's memories with a secret
        self._wordings: dict[tuple[int, str], str | None] = {}  # by belief and old wording
        self._found: dict[str, tuple[set[str], set[str]]] = {}
        self._profile: Row = {}

    @classmethod
    async def of(cls, db: Session, bank: Bank) -> "_Search":
        derived_from = defaultdict(list)
        async for page in rows.pages(db, "links", bank.id):
            for link in page:
                if link["kind"] == "derived":
                    derived_from[link["source"]].append(link["target"])
        search = cls(db, bank, derived_from)
        search._read_profile()
        await search._read_memories()
        await search._read_evidence()
        for fields in FIELDS:
            async for page in rows.pages(db, fields.table, bank.id):
                await asyncio.to_thread(search._read_rows, fields, page)
        return search

    async def apply(self, services: Services, writer: Writer) -> None:
        for table, row, changes in self._rows:
            await rows.change(self._db, table, self._bank.id, row, changes)
        await banks.update(self._db, replace(self._bank, **self._profile))
        for start in range(0, len(self._memories), PAGE):
            await rewrite_memories(writer, self._memories[start : start + PAGE])
        unmasked = [
            erasure_digest(writer.bank, old.text) for old, new in self._memories if new.text != old.text
        ]
        await erasures.add(self._db, self._bank.id, unmasked)
        reworded = {row["id"] for table, row, _ in self._rows if table == "observations"}
        edited = [new for old, new in self._memories if new.text != old.text]
        await rewrite_beliefs(services, writer, self._evidence, reworded, edited)

    def answer(self, dry_run: bool) -> Scanned:
        findings = [
            Finding(name, sorted(fields), sorted(kinds)) for name, (fields, kinds) in self._found.items()
        ]
        kinds = Counter(kind for finding in findings for kind in finding.kinds)
        policy = policy_of(self._bank)
        note = f"This bank's defense is `{policy.defense}`, so new secrets are stored as given. Set it to `redact`."
        lets_in = findings and not policy.keeps_secrets_out
        return Scanned(
            dry_run,
            self._read,
            len(findings),
            dict(kinds),
            findings[:FINDINGS_SHOWN],
            note if lets_in else None,
        )

    def _changes(self, record: str, old: Row, new: Row) -> Row:
        changes = {field: value for field, value in new.items() if value != old[field]}
        for field, value in changes.items():
            fields, kinds = self._found.setdefault(record, (set(), set()))
            fields.add(field)
            added = Counter(MARKER.findall(str(value))) - Counter(MARKER.findall(str(old[field])))
            kinds |= {marker.strip("[]").partition(":")[2] for marker in added}
        return changes

    def _read_profile(self) -> None:
        old = {"title": self._bank.title, "mission": self._bank.mission}
        self._profile = self._changes(
            "bank", old, {field: self._mask.text(old[field], field) for field in old}
        )

    async def _read_memories(self) -> None:
        async for page in _whole_documents(self._db, self._bank.id):
            self._read += len(page)
            for old, new in zip(page, await asyncio.to_thread(self._mask.memories, page), strict=True):
                if new != old:
                    self._changes(public_id(self._bank, "mem", old.id), row_of(old), row_of(new))
                    self._memories.append((old, new))

    async def _read_evidence(self) -> None:
        async for page in rows.pages(self._db, "evidence", self._bank.id):
            for old in (Support(**row) for row in page):
                new = self._mask.support(old)
                if old.memory in self._mask.edits:
                    self._edited[old.observation].append(old.memory)
                if new != old:
                    self._evidence.append((old, new))
                wording = new.wording if new else None
                if wording != old.wording:
                    self._wordings[old.observation, old.wording] = wording
                    self._changes(
                        public_id(self._bank, "obs", old.observation), row_of(old), {"wording": wording}
                    )

    def _read_rows(self, fields: Fields, page: list[Row]) -> None:
        for row in page:
            masked = self._masked(fields, row)
            if masked.items() <= row.items():
                continue
            record = public_id(self._bank, fields.record[0], row[fields.record[1]]) if fields.record else None
            self._rows.append((fields.table, row, self._changes(record or fields.table, row, masked)))

    def _masked(self, fields: Fields, row: Row) -> Row:
        masker = self._mask.masker
        memories = [memory for column in fields.memories for memory in _listed(row[column])]
        memories += [memory for column in fields.beliefs for memory in self._edited.get(row[column], [])]
        masked: Row = {
            name: row[name] and self._mask.text(row[name], name, memories) for name in fields.texts
        }
        # A belief's text, now or in its history, is the wording of some evidence.
        if fields.beliefs:
            wording = (row[fields.beliefs[0]], row.get("text", ""))
            if wording in self._wordings:
                masked["text"] = self._wordings[wording] or "[REDACTED:secret]"
        return (
            masked
            | {name: row[name] and masker.name(row[name], name) for name in fields.names}
            | {name: masker.tags(row[name]) for name in fields.tags}
            | {name: masker.metadata(row[name]) for name in fields.json}
        )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


async def _whole_documents(db: Session, bank: int) -> AsyncIterator[list[Memory]]:
    after = 0
    while True:
        page = await memories.between(db, bank, after, LAST_ID, PAGE)
        if not page:
            return
        document = page[-1].document
        if document:
            page += await memories.between(
                db, bank, page[-1].id, documents.span(document).stop, REST_OF_DOCUMENT
            )
        after = page[-1].id
        yield page

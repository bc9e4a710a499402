"""Queries for looking over banks: what waits for a person, activity, and lists that only the console has."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from keepwell.store import documents, memories
from keepwell.store.database import Session
from keepwell.store.records import Memory

# Each pair of beliefs that contest each other, once.
_CONFLICTS = """observations o, unnest(o.contested_by) rival
                WHERE o.bank = {bank} AND o.status = 'contested' AND o.id < rival"""


@dataclass(frozen=True, slots=True)
class Attention:
    """What waits in one bank."""

    bank: int
    conflicts: int
    held_digests: int
    pending_jobs: int
    failed_jobs: int
    # Of doctor's last findings. Conflicts are left out, as they are counted as they are now.
    failures: int
    warnings: int

    @property
    def to_review(self) -> int:
        return self.conflicts + self.held_digests


async def attention(db: Session, among: Sequence[int]) -> dict[int, Attention]:
    found = await db.all(
        Attention,
        f"""SELECT wanted, (SELECT count(*) FROM {_CONFLICTS.format(bank="wanted")}),
                   (SELECT count(*) FROM digests WHERE bank = wanted AND status = 'held'), j.*, f.*
            FROM unnest(CAST(:banks AS int[])) wanted,
            LATERAL (SELECT count(*) FILTER (WHERE NOT failed) pending, count(*) FILTER (WHERE failed) failed
                     FROM jobs WHERE bank = wanted) j,
            LATERAL (SELECT count(*) FILTER (WHERE state = 'failure') failures,
                            count(*) FILTER (WHERE state <> 'failure') warnings
                     FROM findings WHERE bank = wanted AND state <> 'ok' AND check_name <> 'conflicts') f""",
        banks=among,
    )
    return {each.bank: each for each in found}


async def conflicts(db: Session, bank: int, limit: int, offset: int) -> list[tuple[int, int]]:
    """The latest first."""
    sql = f"""SELECT o.id, rival FROM {_CONFLICTS.format(bank=":bank")}
              ORDER BY o.changed_at DESC, o.id, rival LIMIT :limit OFFSET :offset"""
    return [(one, other) for one, other in await db.rows(sql, bank=bank, limit=limit, offset=offset)]


async def reasons_contested(db: Session, bank: int, beliefs: Sequence[int]) -> dict[int, str]:
    """Why each belief last became contested."""
    sql = """SELECT wanted, reason FROM unnest(CAST(:ids AS bigint[])) wanted, LATERAL (
                 SELECT reason FROM history WHERE bank = :bank AND observation = wanted AND event = 'contested'
                 ORDER BY number DESC LIMIT 1) latest"""
    return dict(await db.rows(sql, bank=bank, ids=beliefs))


@dataclass(frozen=True, slots=True)
class StoredFinding:
    check: str
    state: str
    message: str
    fix: str | None
    found_at: datetime


async def findings(db: Session, bank: int) -> list[StoredFinding]:
    """Those that `attention` counts, failures first."""
    sql = """SELECT check_name, state, message, fix, found_at FROM findings
             WHERE bank = :bank AND state <> 'ok' AND check_name <> 'conflicts' ORDER BY state, check_name"""
    return await db.all(StoredFinding, sql, bank=bank)


@dataclass(frozen=True, slots=True)
class Totals:
    current_beliefs: int
    superseded_beliefs: int
    documents: int
    entities: int
    mental_models: int


async def totals(db: Session, bank: int) -> Totals:
    """Unlike `banks.count`, it reads no memory."""
    rows = await db.rows(
        """SELECT count(*) FILTER (WHERE status IN ('active', 'contested')),
                  count(*) FILTER (WHERE status = 'superseded'),
                  (SELECT count(*) FROM documents WHERE bank = :bank),
                  (SELECT count(*) FROM entities WHERE bank = :bank),
                  (SELECT count(*) FROM mental_models WHERE bank = :bank)
           FROM observations WHERE bank = :bank""",
        bank=bank,
    )
    return Totals(*rows[0])


async def first_said(db: Session, bank: int) -> datetime | None:
    first: datetime | None = await db.value("SELECT min(said_at) FROM memories WHERE bank = :bank", bank=bank)
    return first


async def activity(db: Session, bank: int, start: datetime, step: timedelta, steps: int) -> list[int]:
    """How many memories were said in each step of time."""
    return await db.column(
        """SELECT (SELECT count(*) FROM memories WHERE bank = :bank AND said_at >= since AND said_at < until)
           FROM unnest(CAST(:starts AS timestamptz[]), CAST(:stops AS timestamptz[])) period(since, until)""",
        bank=bank,
        starts=[start + step * n for n in range(steps)],
        stops=[start + step * (n + 1) for n in range(steps)],
    )


async def last_changed(db: Session, bank: int, limit: int) -> list[int]:
    sql = "SELECT id FROM observations WHERE bank = :bank ORDER BY changed_at DESC LIMIT :limit"
    return await db.column(sql, bank=bank, limit=limit)


@dataclass(frozen=True, slots=True)
class DocumentVersion:
    version: int
    first_memory: int
    size: int  # in memories
    stored_at: datetime


async def document_versions(db: Session, bank: int, document: int) -> list[DocumentVersion]:
    """Newest first."""
    ids = documents.span(document)
    sql = """SELECT version, min(id), count(*), min(stored_at) FROM memories
             WHERE bank = :bank AND id >= :first AND id < :stop GROUP BY 1 ORDER BY 1 DESC"""
    return await db.all(DocumentVersion, sql, bank=bank, first=ids.start, stop=ids.stop)


async def version_page(
    db: Session, bank: int, version: DocumentVersion, limit: int, offset: int
) -> list[Memory]:
    """A version's memories follow one another, so its size bounds the page."""
    return await db.all(
        Memory,
        f"""SELECT {memories.COLUMNS} FROM memories m WHERE bank = :bank AND id >= :first
            ORDER BY id LIMIT :limit OFFSET :offset""",
        bank=bank,
        first=version.first_memory,
        limit=max(0, min(limit, version.size - offset)),
        offset=offset,
    )

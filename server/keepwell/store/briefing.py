"""All that a brief shows of one bank, in one statement whose cost does not grow with the bank."""

from dataclasses import dataclass, fields
from datetime import datetime

from keepwell.store.database import Session
from keepwell.store.records import Bank, columns
from keepwell.store.tables import FILED_AS_CONSTRAINT, STANDS
from keepwell.vocabulary import Kind, Status

# The beliefs that changed last, and the memories that came last, are what "lately" means.
RECENT_BELIEFS = 120
RECENT_MEMORIES = 24
MAX_STANDING = 500
MAX_CONFLICTS = 12
MAX_SALIENT = 12
NOTE_LENGTH = 600


@dataclass(frozen=True, slots=True)
class Belief:
    id: int
    text: str
    kind: Kind
    status: Status
    proof_count: int
    inferred: bool
    pinned: bool
    day: str
    is_doubted: bool
    others: list[tuple[int, str, str]] | None  # the id, text and day of its successor, or of its rivals


@dataclass(frozen=True, slots=True)
class Note:
    """A memory that was saved on purpose and supports no belief, such as an event or a status."""

    id: int
    text: str
    day: str


@dataclass(frozen=True, slots=True)
class Summary:
    """A mental model's latest version."""

    id: int
    name: str
    text: str | None
    has_evidence: bool | None


@dataclass(frozen=True, slots=True)
class Briefing:
    bank: Bank
    standing: list[Belief]  # constraints and pinned beliefs
    contested: list[Belief]
    changed: list[Belief]
    salient: list[Belief]
    notes: list[Note]
    models: list[Summary]
    directives: list[str]
    findings: list[str]
    failed_jobs: int
    llm_error: str | None
    refreshing: bool


def _beliefs(source: str) -> str:
    return f"""(
        SELECT json_agg(json_build_array(
            id, text, kind, status, proof_count, inferred, pinned,
            CAST(last_said_at AS date),
            EXISTS (SELECT FROM doubts WHERE belief_bank = b.id AND belief = o.id AND NOT dismissed OFFSET 0),
            CASE WHEN status IN ('superseded', 'contested') THEN (
                SELECT json_agg(json_build_array(other, r.text, CAST(r.last_said_at AS date)))
                FROM unnest(o.superseded_by || o.contested_by[1:3]) other,
                     LATERAL (SELECT * FROM observations WHERE bank = b.id AND id = other OFFSET 0) r) END))
        FROM ({source}) o)"""


# After the pinned, what a caller filed as a constraint comes before what merely reads like one. Of equals the
# oldest come first: they are the ones that have left the agent's context.
_STANDING = f"""
    SELECT whole.* FROM (
        SELECT id FROM (
            (SELECT 0 tier, id, proof_count, last_said_at FROM observations WHERE bank = b.id AND {STANDS} AND pinned
             ORDER BY last_said_at LIMIT :lines)
            UNION ALL
            (SELECT 1, filed.id, proof_count, last_said_at FROM (
                 SELECT id FROM memories WHERE bank = b.id AND {FILED_AS_CONSTRAINT} ORDER BY serial OFFSET 0) m,
                 LATERAL (SELECT observation FROM evidence WHERE bank = b.id AND memory = m.id OFFSET 0) e,
                 LATERAL (SELECT * FROM observations WHERE bank = b.id AND id = e.observation OFFSET 0) filed
             WHERE {STANDS} LIMIT :lines)
            UNION ALL
            (SELECT 2, * FROM (
                 SELECT id, proof_count, last_said_at FROM observations
                 WHERE bank = b.id AND {STANDS} AND NOT pinned ORDER BY last_said_at LIMIT {MAX_STANDING}) oldest
             ORDER BY proof_count DESC, last_said_at LIMIT :lines)) tiers
        GROUP BY id, proof_count, last_said_at
        ORDER BY min(tier), proof_count DESC, last_said_at LIMIT :lines) chosen,
        LATERAL (SELECT * FROM observations WHERE bank = b.id AND id = chosen.id OFFSET 0) whole"""
_CONTESTED = f"""
    SELECT * FROM observations WHERE bank = b.id AND status = 'contested'
    ORDER BY changed_at DESC LIMIT {2 * MAX_CONFLICTS}"""
_RECENT = f"""
    SELECT id, text, kind, status, proof_count, inferred, pinned, last_said_at, changed_at,
           superseded_by, contested_by
    FROM observations WHERE bank = b.id ORDER BY changed_at DESC LIMIT {RECENT_BELIEFS}"""
_CHANGED = """
    SELECT * FROM recent WHERE status <> 'contested' AND coalesce(changed_at > :since, status = 'superseded')
    ORDER BY status = 'active', changed_at DESC, id DESC LIMIT :lines"""
_SALIENT = f"""
    SELECT * FROM recent WHERE status = 'active' AND kind <> 'constraint' AND NOT pinned
    AND coalesce(changed_at <= :since, true)
    ORDER BY proof_count + CAST(kind IN ('decision', 'failure', 'preference') AS int) DESC, last_said_at DESC
    LIMIT {MAX_SALIENT}"""

_BRIEFING = f"""
    SELECT {columns(Bank, "b")}, parts.* FROM banks b, LATERAL (
        WITH recent AS MATERIALIZED ({_RECENT})
        SELECT {_beliefs(_STANDING)}, {_beliefs(_CONTESTED)}, {_beliefs(_CHANGED)}, {_beliefs(_SALIENT)},
            (SELECT json_agg(json_build_array(id, left(text, {NOTE_LENGTH}), CAST(said_at AS date)))
             FROM (SELECT * FROM memories WHERE bank = b.id ORDER BY serial DESC LIMIT {RECENT_MEMORIES}) m
             WHERE origin = 'retained' AND version IS NULL AND retired_at IS NULL
             AND coalesce(stored_at > :since, true)
             AND NOT EXISTS (SELECT FROM evidence WHERE bank = b.id AND memory = m.id OFFSET 0)),
            (SELECT json_agg(json_build_array(id, name, v.text, v.memories <> '{{}}') ORDER BY id)
             FROM mental_models d LEFT JOIN LATERAL (
                 SELECT text, memories FROM mental_model_versions WHERE bank = b.id AND model = d.id
                 ORDER BY version DESC LIMIT 1) v ON true
             WHERE d.bank = b.id),
            ARRAY(SELECT content FROM directives WHERE bank = b.id AND is_active AND tags = '{{}}'
                  ORDER BY priority DESC, id),
            ARRAY(SELECT concat_ws(' Fix: ', message, fix) FROM findings
                  WHERE bank = b.id AND state IN ('failure', 'warning') ORDER BY state, check_name),
            (SELECT count(*) FROM jobs WHERE bank = b.id AND failed),
            (SELECT last_error FROM llm_usage WHERE bank = b.id AND day = current_date),
            EXISTS (SELECT FROM jobs WHERE bank = b.id AND kind = 'refresh')) parts
    WHERE lower(b.name) = lower(:name)"""


async def read(db: Session, name: str, since: datetime | None, lines: int) -> Briefing | None:
    """`lines` bounds the standing beliefs and the changes."""
    rows = await db.rows(_BRIEFING, name=name, since=since, lines=lines)
    if not rows:
        return None
    width = len(fields(Bank))
    standing, contested, changed, salient, notes, models = (part or [] for part in rows[0][width : width + 6])
    return Briefing(
        Bank(*rows[0][:width]),
        [Belief(*row) for row in standing],
        [Belief(*row) for row in contested],
        [Belief(*row) for row in changed],
        [Belief(*row) for row in salient],
        [Note(*row) for row in notes],
        [Summary(*row) for row in models],
        *rows[0][width + 6 :],
    )

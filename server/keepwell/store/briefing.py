"""All that a brief shows of one bank, in one statement whose cost does not grow with the bank."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Date,
    FromClause,
    Integer,
    ScalarSelect,
    and_,
    bindparam,
    case,
    cast,
    exists,
    func,
    null,
    select,
    true,
    union_all,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from keepwell.store import tables
from keepwell.store.banks import HAS_NAME
from keepwell.store.database import Precompiled, Session
from keepwell.store.expressions import (
    BANK,
    IDS,
    Condition,
    Query,
    among,
    array_of,
    columns,
    constant,
    count_of,
    each,
    has_row,
    lookup,
    rows_of,
    value_of,
)
from keepwell.store.records import Bank
from keepwell.store.tables import (
    IS_CONTESTED,
    Time,
    banks,
    directives,
    doubts,
    evidence,
    findings,
    jobs,
    llm_usage,
    memories,
    mental_model_versions,
    mental_models,
    observations,
)
from keepwell.vocabulary import Kind, Status

# The beliefs that changed last, and the memories that came last, are what "lately" means.
RECENT_BELIEFS = 120
RECENT_MEMORIES = 24
MAX_STANDING = 500
MAX_TODOS = 100
# However many rules there are, the few that were stated last are given. They are sought among the newest.
FRESH_RULES, NEWEST_RULES = 5, 60
MAX_CONFLICTS = 12
MAX_SALIENT = 12
NOTE_LENGTH = 600
SHORT_NOTE = 400  # characters
MAX_RIVALS = 3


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
class Sibling:
    """One of the claims of a short note."""

    memory: int
    belief: int
    wording: str
    quote: str
    is_context: bool  # It holds, is in no doubt, and is of no kind that has a section of its own.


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
    todos: list[Belief]  # the open ones, the newest first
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
    has_handoffs: bool


_NAMED = select(*columns(Bank, banks)).where(HAS_NAME).cte("named")
_BANK = select(_NAMED.c.id).correlate(None).scalar_subquery()
_SINCE = bindparam("since", type_=Time)
_LINES = bindparam("lines", type_=Integer)
_IN_BANK = observations.c.bank == _BANK


def _as_lists(*values: ColumnElement[Any]) -> ColumnElement[Any]:
    """All rows as one JSON value, with a list for each."""
    return func.json_agg(func.json_build_array(*values))


def _day(moment: ColumnElement[Any], utc_offset: ColumnElement[Any]) -> ColumnElement[Any]:
    """The day that it was for the speaker."""
    zone = func.make_interval(*[constant(0)] * 5, utc_offset)  # the sixth argument is minutes
    return cast(func.timezone(zone, moment), Date)


def _beliefs(query: Query) -> ScalarSelect[Any]:
    """The observations that the query finds, each as the fields of a `Belief`."""
    found = query.subquery()
    rivals = found.c.contested_by[constant(1) : constant(MAX_RIVALS)]
    wanted = each(id=func.array_remove(func.array_prepend(found.c.superseded_by, rivals), null()))
    other = lookup(observations, _IN_BANK, observations.c.id == wanted.c.id)
    others = select(
        _as_lists(other.c.id, other.c.text, _day(other.c.last_said_at, other.c.utc_offset))
    ).select_from(wanted, other)
    return select(
        _as_lists(
            found.c.id,
            found.c.text,
            found.c.kind,
            found.c.status,
            found.c.proof_count,
            found.c.inferred,
            found.c.pinned,
            _day(found.c.last_said_at, found.c.utc_offset),
            has_row(
                doubts, doubts.c.belief_bank == _BANK, doubts.c.belief == found.c.id, ~doubts.c.dismissed
            ),
            case((among(found.c.status, ["superseded", "contested"]), others.scalar_subquery())),
        )
    ).scalar_subquery()


def _standing() -> Query:
    """Pinned beliefs, the rules stated last, those filed as constraints, and those that merely read like one.

    Of equals the oldest come first, because they are the ones that have left the agent's context.
    """
    standing = select(observations.c.id, observations.c.proof_count, observations.c.last_said_at).where(
        _IN_BANK, tables.STANDS
    )
    oldest_first = standing.order_by(observations.c.last_said_at)
    pinned = oldest_first.where(observations.c.pinned).limit(_LINES)

    notes = select(memories.c.id).where(memories.c.bank == _BANK, tables.FILED_AS_CONSTRAINT)
    note = notes.order_by(memories.c.serial).offset(constant(0)).subquery()
    support = lookup(evidence, evidence.c.bank == _BANK, evidence.c.memory == note.c.id)
    # The other conditions are tested after the lookup, or they would lead it to their partial index.
    belief = (
        rows_of(observations, _IN_BANK, observations.c.id == support.c.observation)
        .add_columns(tables.STANDS.label("stands"))
        .offset(constant(0))
        .lateral()
    )
    filed = (
        select(belief.c.id, belief.c.proof_count, belief.c.last_said_at)
        .select_from(note, support, belief)
        .where(belief.c.stands)
        .limit(_LINES)
    )

    oldest = oldest_first.where(~observations.c.pinned).limit(constant(MAX_STANDING)).subquery()
    inferred = select(oldest).order_by(oldest.c.proof_count.desc(), oldest.c.last_said_at).limit(_LINES)

    tiers = union_all(
        pinned.add_columns(constant(0).label("rank")),
        _fresh(standing),
        filed.add_columns(constant(FRESH_RULES + 1)),
        inferred.add_columns(constant(FRESH_RULES + 2)),
    ).subquery()
    chosen = (
        select(tiers.c.id)
        .group_by(tiers.c.id, tiers.c.proof_count, tiers.c.last_said_at)
        .order_by(func.min(tiers.c.rank), tiers.c.proof_count.desc(), tiers.c.last_said_at)
        .limit(_LINES)
        .subquery()
    )
    whole = lookup(observations, _IN_BANK, observations.c.id == chosen.c.id)
    return select(whole).select_from(chosen, whole)


def _fresh(standing: Query) -> Query:
    """The rules that were stated last, other than in an imported file, ranked from 1."""
    newest_first = standing.where(~observations.c.pinned).order_by(observations.c.last_said_at.desc())
    rule = newest_first.limit(constant(NEWEST_RULES)).subquery()
    was_stated = has_row(
        memories,
        memories.c.bank == _BANK,
        memories.c.id == evidence.c.memory,
        memories.c.origin != "imported",
    )
    order = rule.c.last_said_at.desc(), rule.c.id.desc()
    return (
        select(rule, func.row_number().over(order_by=order))
        .where(has_row(evidence, evidence.c.bank == _BANK, evidence.c.observation == rule.c.id, was_stated))
        .order_by(*order)
        .limit(constant(FRESH_RULES))
    )


def _is_knowledge(recent: FromClause) -> Condition:
    """A guess, a to-do and a state that lasts for days are not worth a new conversation's tokens."""
    return and_(~among(recent.c.kind, ["take", "todo"]), ~recent.c.passing)


def _changed(recent: FromClause) -> Query:
    is_real_change = and_(recent.c.status == "superseded", _is_knowledge(recent))
    is_news = func.coalesce(recent.c.changed_at > _SINCE, is_real_change)
    order = (recent.c.status == "active", recent.c.changed_at.desc(), recent.c.id.desc())
    return select(recent).where(recent.c.status != "contested", is_news).order_by(*order).limit(_LINES)


def _salient(recent: FromClause) -> Query:
    is_old = func.coalesce(recent.c.changed_at <= _SINCE, true())
    weight = recent.c.proof_count + cast(among(recent.c.kind, ["decision", "failure", "preference"]), Integer)
    return (
        select(recent)
        .where(recent.c.status == "active", recent.c.kind != "constraint", ~recent.c.pinned, is_old)
        .where(_is_knowledge(recent))
        .order_by(weight.desc(), recent.c.last_said_at.desc())
        .limit(constant(MAX_SALIENT))
    )


def _notes() -> ScalarSelect[Any]:
    newest_first = select(memories).where(memories.c.bank == _BANK).order_by(memories.c.serial.desc())
    note = newest_first.limit(constant(RECENT_MEMORIES)).subquery()
    return value_of(
        _as_lists(note.c.id, func.left(note.c.text, NOTE_LENGTH), _day(note.c.said_at, note.c.utc_offset)),
        note,
        note.c.origin == "retained",
        note.c.kind != "handoff",
        note.c.version.is_(None),
        note.c.retired_at.is_(None),
        func.coalesce(note.c.stored_at > _SINCE, true()),
        ~has_row(evidence, evidence.c.bank == _BANK, evidence.c.memory == note.c.id),
    )


def _summaries() -> ScalarSelect[Any]:
    models, versions = mental_models, mental_model_versions
    own = rows_of(versions, versions.c.bank == _BANK, versions.c.model == models.c.id)
    latest = own.order_by(versions.c.version.desc()).limit(constant(1)).lateral()
    summary = func.json_build_array(
        models.c.id, models.c.name, latest.c.text, latest.c.memories != constant("{}")
    )
    return (
        select(func.json_agg(aggregate_order_by(summary, models.c.id)))
        .select_from(models.outerjoin(latest, true()))
        .where(models.c.bank == _BANK)
        .scalar_subquery()
    )


def _briefing() -> Query:
    shown = [column for column in observations.c if column.name != "embedding"]
    last_changed = select(*shown).where(_IN_BANK).order_by(observations.c.changed_at.desc())
    recent = last_changed.limit(constant(RECENT_BELIEFS)).cte("recent")
    todos = select(*shown).where(_IN_BANK, tables.IS_OPEN_TODO).order_by(observations.c.last_said_at.desc())
    rules = select(directives.c.content).where(
        directives.c.bank == _BANK, directives.c.is_active, directives.c.tags == constant("{}")
    )
    troubles = select(func.concat_ws(" Fix: ", findings.c.message, findings.c.fix)).where(
        findings.c.bank == _BANK, among(findings.c.state, ["failure", "warning"])
    )
    return select(
        _NAMED,
        _beliefs(_standing()),
        _beliefs(todos.limit(constant(MAX_TODOS))),
        _beliefs(last_changed.where(IS_CONTESTED).limit(constant(2 * MAX_CONFLICTS))),
        _beliefs(_changed(recent)),
        _beliefs(_salient(recent)),
        _notes(),
        _summaries(),
        array_of(rules.order_by(directives.c.priority.desc(), directives.c.id)),
        array_of(troubles.order_by(findings.c.state, findings.c.check_name)),
        count_of(jobs, jobs.c.bank == _BANK, jobs.c.failed),
        value_of(
            llm_usage.c.last_error,
            llm_usage,
            llm_usage.c.bank == _BANK,
            llm_usage.c.day == func.current_date(),
        ),
        exists().where(jobs.c.bank == _BANK, jobs.c.kind == "refresh"),
        exists().where(memories.c.bank == _BANK, tables.IS_HANDOFF),
    )


_BRIEFING = Precompiled(_briefing())  # saves 0.42 ms


def _siblings() -> Query:
    wanted = each(id=IDS)
    said = rows_of(evidence, evidence.c.bank == BANK, evidence.c.observation == wanted.c.id, ~evidence.c.echo)
    last = said.order_by(evidence.c.memory.desc()).limit(constant(1)).lateral()
    note = lookup(memories, memories.c.bank == BANK, memories.c.id == last.c.memory)
    claim = lookup(evidence, evidence.c.bank == BANK, evidence.c.memory == note.c.id)
    belief = lookup(observations, observations.c.bank == BANK, observations.c.id == claim.c.observation)
    is_context = and_(
        note.c.role.is_(None),  # The other sentences of a turn are often about something else.
        belief.c.status == "active",
        belief.c.kind != "constraint",
        ~belief.c.pinned,
        _is_knowledge(belief),
        ~has_row(doubts, doubts.c.belief_bank == BANK, doubts.c.belief == belief.c.id, ~doubts.c.dismissed),
    )
    quote = func.substr(note.c.text, claim.c.start + 1, claim.c.stop - claim.c.start)
    return (
        select(wanted.c.id, note.c.id, belief.c.id, claim.c.wording, quote, is_context)
        .select_from(wanted, last, note, claim, belief)
        .where(func.length(note.c.text) <= SHORT_NOTE, note.c.version.is_(None) | note.c.role.is_not(None))
        .where(~claim.c.echo, claim.c.withdrawn_at.is_(None))
        .order_by(wanted.c.id, claim.c.start)
    )


_SIBLINGS = _siblings()


async def siblings(db: Session, bank: int, beliefs: Collection[int]) -> dict[int, list[Sibling]]:
    """For each belief that was last said in a short note or turn, all the claims of that, in order."""
    found: dict[int, list[Sibling]] = {}
    for number, *row in await db.rows(_SIBLINGS, bank=bank, ids=list(beliefs)) if beliefs else []:
        found.setdefault(number, []).append(Sibling(*row))
    return {number: own for number, own in found.items() if any(each.belief == number for each in own)}


async def read(db: Session, name: str, since: datetime | None, lines: int) -> Briefing | None:
    """`lines` bounds the standing beliefs and the changes."""
    rows = await db.rows(_BRIEFING, bank=name, since=since, lines=lines)
    if not rows:
        return None
    width = len(fields(Bank))
    parts = [part or [] for part in rows[0][width : width + 7]]
    standing, todos, contested, changed, salient, notes, models = parts
    return Briefing(
        Bank(*rows[0][:width]),
        [Belief(*row) for row in standing],
        [Belief(*row) for row in todos],
        [Belief(*row) for row in contested],
        [Belief(*row) for row in changed],
        [Belief(*row) for row in salient],
        [Note(*row) for row in notes],
        [Summary(*row) for row in models],
        *rows[0][width + 7 :],
    )

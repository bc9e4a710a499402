"""Queries for doctor and maintenance: what is missing from a bank or left over in it, findings and reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Integer,
    ScalarSelect,
    Text,
    and_,
    bindparam,
    case,
    column,
    except_,
    exists,
    func,
    literal,
    or_,
    select,
    table,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from keepwell.store import tables
from keepwell.store.database import Session, row_of
from keepwell.store.expressions import Query, among, array_of, columns, constant, count_of, each, value_of
from keepwell.store.tables import (
    IS_CURRENT,
    aliases,
    banks,
    entities,
    evidence,
    findings,
    jobs,
    llm_usage,
    memories,
    mental_models,
    mentions,
    observations,
    requests,
    vectors,
)


def _in_bank(value: Column[Any], bank: int) -> Query:
    return select(value).where(value.table.c.bank == bank)


def _queued(bank: int, kind: str) -> Query:
    return select(func.unnest(jobs.c.records)).where(jobs.c.bank == bank, jobs.c.kind == kind)


async def unembedded(db: Session, bank: int) -> list[int]:
    """Memories that have no vector, and no job that would give them one."""
    return sorted(
        await db.column(
            except_(_in_bank(memories.c.id, bank), _in_bank(vectors.c.memory, bank), _queued(bank, "embed"))
        )
    )


async def unembedded_observations(db: Session, bank: int) -> int:
    return int(
        await db.value(
            select(func.count()).where(observations.c.bank == bank, observations.c.embedding.is_(None))
        )
    )


async def vectors_missing(db: Session, bank: int) -> int:
    """Of memories and observations, queued or not."""
    missing = count_of(memories, memories.c.bank == bank) - count_of(vectors, vectors.c.bank == bank)
    return int(await db.value(select(missing))) + await unembedded_observations(db, bank)


async def unjudged(db: Session, bank: int, since_serial: int) -> list[int]:
    """Memories that support no belief, and that no job is going to judge."""
    recent = _in_bank(memories.c.id, bank).where(IS_CURRENT, memories.c.serial >= since_serial)
    return sorted(await db.column(except_(recent, _in_bank(evidence.c.memory, bank), _queued(bank, "judge"))))


async def contested(db: Session, bank: int) -> int:
    return int(await db.value(select(func.count()).where(observations.c.bank == bank, tables.IS_CONTESTED)))


@dataclass(frozen=True)
class Orphans:
    entities: list[int]  # that no memory mentions
    observations: list[int]  # that hold with no evidence
    miscounted: bool  # the bank's totals, which keyword search weighs by, are not those of its memories

    def __len__(self) -> int:
        return len(self.entities) + len(self.observations) + self.miscounted


async def orphans(db: Session, bank: int) -> Orphans:
    unmentioned = except_(_in_bank(entities.c.id, bank), _in_bank(mentions.c.entity, bank))
    unsupported = except_(
        _in_bank(observations.c.id, bank).where(tables.HOLDS), _in_bank(evidence.c.observation, bank)
    )
    recorded = select(banks.c.memory_count, banks.c.term_count).where(banks.c.id == bank)
    return await db.one(
        Orphans,
        select(array_of(unmentioned), array_of(unsupported), except_(recorded, _totals(bank)).exists()),
    )


def _totals(bank: int) -> Query:
    return select(func.count(), func.coalesce(func.sum(memories.c.length), 0)).where(
        memories.c.bank == bank, IS_CURRENT
    )


async def totals(db: Session, bank: int) -> tuple[int, int]:
    """How many current memories there are, and how many terms they have."""
    [(count, terms)] = await db.rows(_totals(bank))
    return count, terms


async def drop_entities(db: Session, bank: int, ids: Sequence[int]) -> None:
    await db.run(entities.delete().where(entities.c.bank == bank, among(entities.c.id, ids)))


async def new_aliases(db: Session, bank: int, since_number: int) -> set[str]:
    """The keys of the entities that were numbered `since_number` or later."""
    return set(await db.column(_in_bank(aliases.c.key, bank).where(aliases.c.entity >= since_number)))


async def texts_after(db: Session, bank: int, after: int, limit: int) -> dict[int, str]:
    """A page of current memories, by id."""
    query = select(memories.c.id, memories.c.text).where(
        memories.c.bank == bank, memories.c.id > after, IS_CURRENT
    )
    return dict(await db.rows(query.order_by(memories.c.id).limit(limit)))


async def unchecked_models(db: Session, bank: int, age: timedelta) -> int:
    """Mental models that no job is going to refresh, though they are old or the evidence has changed."""
    last_stored = (
        _in_bank(memories.c.stored_at, bank)
        .order_by(memories.c.serial.desc())
        .limit(constant(1))
        .scalar_subquery()
    )
    last_changed = value_of(func.max(observations.c.changed_at), observations, observations.c.bank == bank)
    checked = mental_models.c.checked_at
    query = select(func.count()).where(
        mental_models.c.bank == bank,
        ~exists().where(jobs.c.bank == bank, jobs.c.kind == "refresh"),
        or_(checked.is_(None), checked < func.greatest(func.now() - age, last_stored, last_changed)),
    )
    return int(await db.value(query))


@dataclass(frozen=True)
class Report:
    started_at: datetime
    finished_at: datetime
    steps: dict[str, int | None]  # how many things each step dealt with; None if it failed


async def save_report(db: Session, bank: int, report: Report) -> None:
    """Does nothing if the bank has been deleted."""
    given = row_of(report)
    values = [literal(value, tables.reports.c[name].type) for name, value in given.items()]
    row = select(banks.c.id, *values).where(banks.c.id == bank)
    await db.run(insert(tables.reports).from_select(["bank", *given], row))


async def reports(db: Session, bank: int, limit: int, offset: int = 0) -> tuple[list[Report], int]:
    """Newest first, and how many there are in all."""
    query = select(*columns(Report, tables.reports)).where(tables.reports.c.bank == bank)
    return await db.page(Report, query.order_by(tables.reports.c.started_at.desc()), limit, offset)


def _maintained_at(bank: ColumnElement[Any]) -> ScalarSelect[Any]:
    return value_of(func.max(tables.reports.c.started_at), tables.reports, tables.reports.c.bank == bank)


async def due(db: Session, interval: timedelta) -> list[int]:
    """The banks that have been neither maintained nor created within `interval`, longest first."""
    last = func.coalesce(_maintained_at(banks.c.id), banks.c.created_at)
    return await db.column(select(banks.c.id).where(last <= func.now() - interval).order_by(last))


async def prune_requests(db: Session, bank: int, unnamed: timedelta, named: timedelta) -> int:
    """A request is named if its caller gave it an operation id."""
    kept_for = case((requests.c.key == requests.c.digest, unnamed), else_=named)
    return await db.run(
        requests.delete().where(requests.c.bank == bank, requests.c.stored_at < func.now() - kept_for)
    )


async def prune_reports(db: Session, bank: int, age: timedelta) -> int:
    report = tables.reports.c
    return await db.run(
        tables.reports.delete().where(report.bank == bank, report.started_at < func.now() - age)
    )


async def missed_reads(db: Session, age: timedelta) -> list[str]:
    """The names read within `age` that still have no bank, or an empty one. Latest first."""
    read = tables.missed_reads.c
    is_filled = exists().where(func.lower(banks.c.name) == read.name, banks.c.memory_count > 0)
    return await db.column(
        select(read.name).where(read.read_at > func.now() - age, ~is_filled).order_by(read.read_at.desc())
    )


async def prune_missed_reads(db: Session, kept: Sequence[str]) -> None:
    await db.run(tables.missed_reads.delete().where(~among(tables.missed_reads.c.name, kept)))


async def save_findings(db: Session, bank: int, found: Sequence[Mapping[str, str | None]]) -> None:
    """Replace the bank's findings. One that has not changed keeps its time."""
    checks = [finding["check"] for finding in found]
    await db.run(findings.delete().where(findings.c.bank == bank, ~among(findings.c.check_name, checks)))
    values = [bindparam(name, type_=Text) for name in ("check", "state", "message", "fix")]
    row = select(banks.c.id, *values).where(banks.c.id == bank)
    new = insert(findings).from_select(["bank", "check_name", "state", "message", "fix"], row)
    changes = {
        "state": new.excluded.state,
        "message": new.excluded.message,
        "fix": new.excluded.fix,
        "found_at": func.now(),
    }
    differs = or_(findings.c.state != new.excluded.state, findings.c.message != new.excluded.message)
    await db.run_each(
        new.on_conflict_do_update(index_elements=list(findings.primary_key), set_=changes, where=differs),
        found,
    )


async def with_failures(db: Session) -> list[int]:
    return await db.column(select(findings.c.bank).distinct().where(findings.c.state == "failure"))


@dataclass(frozen=True)
class Engine:
    postgres: str
    pgvector: str
    read_only: bool
    durable: bool  # a commit is on disk before it is acknowledged


async def engine(db: Session) -> Engine:
    setting = func.current_setting
    extensions = table("pg_extension", column("extname"), column("extversion"))
    query = select(
        func.split_part(setting("server_version"), " ", 1),
        value_of(extensions.c.extversion, extensions, extensions.c.extname == constant("vector")),
        setting("transaction_read_only") == "on",
        and_(setting("fsync") == "on", setting("synchronous_commit") != "off"),
    )
    return await db.one(Engine, query)


@dataclass(frozen=True)
class Condition:
    bank: int
    maintained_at: datetime | None
    failures: int  # among its findings
    llm_tokens: int  # today
    llm_failures: int  # today


async def conditions(db: Session, ids: Sequence[int]) -> list[Condition]:
    wanted = each(id=literal(ids, ARRAY(Integer)))
    is_today = and_(llm_usage.c.bank == wanted.c.id, llm_usage.c.day == func.current_date())
    query = select(
        wanted.c.id,
        _maintained_at(wanted.c.id),
        count_of(findings, findings.c.bank == wanted.c.id, findings.c.state == "failure"),
        func.coalesce(llm_usage.c.input_tokens + llm_usage.c.output_tokens, 0),
        func.coalesce(llm_usage.c.failures, 0),
    )
    return await db.all(Condition, query.select_from(wanted.outerjoin(llm_usage, is_today)))

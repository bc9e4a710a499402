"""Queries on mental models and their versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import (
    and_,
    func,
    select,
    true,
)

from keepwell.store.database import Session, row_of
from keepwell.store.expressions import (
    BANK,
    Condition,
    Query,
    columns,
    constant,
    rows_of,
    upsert,
    value_of,
)
from keepwell.store.tables import jobs, mental_model_versions, mental_models

Mode = Literal["extractive", "llm"]

VERSIONS_KEPT = 100


@dataclass(frozen=True, slots=True)
class Definition:
    id: int
    name: str
    handle: str | None
    question: str
    tags: list[str]
    max_tokens: int


@dataclass(frozen=True, slots=True)
class MentalModel(Definition):
    """With its latest version, if it has one."""

    created_at: datetime
    checked_at: datetime | None
    version: int | None
    text: str | None
    mode: Mode | None
    memories: list[int] | None
    fingerprint: str | None
    written_at: datetime | None
    refresh_failed: bool | None  # None if no refresh is waiting

    @property
    def stale(self) -> bool:
        return self.text is None or self.refresh_failed is not None


@dataclass(frozen=True, slots=True)
class Version:
    version: int
    text: str
    mode: Mode
    created_at: datetime


def _models() -> Query:
    own = rows_of(
        mental_model_versions,
        mental_model_versions.c.bank == BANK,
        mental_model_versions.c.model == mental_models.c.id,
    )
    latest = own.order_by(mental_model_versions.c.version.desc()).limit(constant(1)).lateral()
    return (
        select(
            *columns(Definition, mental_models),
            mental_models.c.created_at,
            mental_models.c.checked_at,
            latest.c.version,
            latest.c.text,
            latest.c.mode,
            latest.c.memories,
            latest.c.fingerprint,
            latest.c.created_at,
            value_of(func.bool_and(jobs.c.failed), jobs, jobs.c.bank == BANK, jobs.c.kind == "refresh"),
        )
        .select_from(mental_models.outerjoin(latest, true()))
        .where(mental_models.c.bank == BANK)
    )


_MODELS = _models()
_EVERY = _MODELS.order_by(mental_models.c.id)


def _is_model(bank: int, model: int) -> Condition:
    return and_(mental_models.c.bank == bank, mental_models.c.id == model)


def _is_version_of(bank: int, model: int) -> Condition:
    return and_(mental_model_versions.c.bank == bank, mental_model_versions.c.model == model)


async def every(db: Session, bank: int) -> list[MentalModel]:
    return await db.all(MentalModel, _EVERY, bank=bank)


async def get(db: Session, bank: int, model: int) -> MentalModel | None:
    return await db.first(MentalModel, _MODELS.where(mental_models.c.id == model), bank=bank)


async def named(db: Session, bank: int, name: str) -> MentalModel | None:
    """By the id that its creator chose, or else by its name in any case."""
    has_handle = mental_models.c.handle == name
    has_name = func.lower(mental_models.c.name) == func.lower(name)
    query = _MODELS.where(has_handle | has_name).order_by(has_handle.desc().nulls_last())
    return await db.first(MentalModel, query, bank=bank)


async def save(db: Session, bank: int, definition: Definition) -> None:
    await db.run(
        upsert(mental_models, "name", "question", "tags", "max_tokens"), **row_of(definition, bank=bank)
    )


async def delete(db: Session, bank: int, model: int) -> bool:
    return bool(await db.run(mental_models.delete().where(_is_model(bank, model))))


async def versions(db: Session, bank: int, model: int) -> list[Version]:
    """Newest first."""
    query = select(*columns(Version, mental_model_versions)).where(_is_version_of(bank, model))
    return await db.all(Version, query.order_by(mental_model_versions.c.version.desc()))


async def add_version(
    db: Session, bank: int, model: int, text: str, mode: Mode, memories: Sequence[int], fingerprint: str
) -> None:
    counted = mental_models.update().where(_is_model(bank, model)).values(version=mental_models.c.version + 1)
    version = await db.value(counted.returning(mental_models.c.version))
    row = {"text": text, "mode": mode, "memories": memories, "fingerprint": fingerprint}
    await db.insert(mental_model_versions, [row | {"bank": bank, "model": model, "version": version}])
    await drop_versions(db, bank, model, up_to=version - VERSIONS_KEPT)


async def drop_versions(db: Session, bank: int, model: int, up_to: int) -> None:
    await db.run(
        mental_model_versions.delete().where(
            _is_version_of(bank, model), mental_model_versions.c.version <= up_to
        )
    )


async def mark_checked(db: Session, bank: int, model: int, at: datetime) -> None:
    latest = func.greatest(mental_models.c.checked_at, at)
    await db.run(mental_models.update().where(_is_model(bank, model)).values(checked_at=latest))


async def drop_failed_refreshes(db: Session, bank: int) -> None:
    await db.run(jobs.delete().where(jobs.c.bank == bank, jobs.c.kind == "refresh", jobs.c.failed))

"""Checks on what all banks share: the database, the models and the names that are being read."""

import asyncio
import shutil
from collections.abc import Awaitable, Sequence
from datetime import timedelta

from keepwell.beliefs.judge import Judge
from keepwell.caller import Caller
from keepwell.exceptions import Conflict, KeepwellError
from keepwell.lookup import similar_banks
from keepwell.maintenance.doctor.findings import Finding, refused
from keepwell.maintenance.embedding import refuse_other_space, space_of
from keepwell.models.embedder import Embedder
from keepwell.models.reranker import Reranker
from keepwell.settings import Settings
from keepwell.store import banks, memories, schema, upkeep, vectors
from keepwell.store.database import Database
from keepwell.store.records import Bank
from keepwell.text.plurals import count

LOW_DISK_BYTES = 256 * 2**20  # 16 of PostgreSQL's log segments
MODEL_SECONDS = 30
# A pair that only the entailment model can rule on.
PROBE = ("The team uses Python for the billing service.", "The billing service is written in Python.")
SAMPLED_BANKS = 3
# One model gives a text the same vector to within rounding, and another model gives nothing near it.
SAME_COSINE = 0.95
MISSED_READS_MATTER = timedelta(days=7)
MAX_MISSED_READS = 200


async def check_database(settings: Settings, database: Database) -> Finding:
    async with database.read() as db:
        engine = await upkeep.engine(db)
    if engine.read_only:
        fix = "Point KEEPWELL_DATABASE_URL at the primary, or turn default_transaction_read_only off."
        return Finding("database", "failure", "The database is read-only, so nothing can be retained.", fix)
    if not engine.durable:
        message = "The database acknowledges writes before they are on disk, so a crash may lose some."
        return Finding("database", "warning", message, "Turn fsync and synchronous_commit on.")
    free = None if settings.database_url else shutil.disk_usage(settings.data_dir).free
    if free is not None and free < LOW_DISK_BYTES:
        message = f"The database's disk has {free // 2**20} MiB free."
        return Finding("database", "warning", message, "Free some space: writes are refused when it is full.")
    place = "external" if settings.database_url else "embedded"
    return Finding(
        "database", "ok", f"PostgreSQL {engine.postgres} with pgvector {engine.pgvector}, {place}."
    )


def check_schema(revision: str | None) -> Finding:
    try:
        schema.refuse_newer(revision)
    except KeepwellError as error:
        return refused("schema", error)
    latest = schema.revisions()[-1]
    if revision != latest:
        message = f"The database has schema {revision}, and this release uses {latest}."
        return Finding("schema", "warning", message, "Run `keepwell serve`, which migrates it.")
    return Finding("schema", "ok", f"Schema {revision}, the latest.")


async def check_embedder(embedder: Embedder) -> Finding:
    described = f"{embedder.name}, {embedder.dimensions} dimensions."
    return await _tried("embedder", embedder.embed(PROBE[:1]), described)


async def check_entailment(settings: Settings, judge: Judge) -> Finding:
    model = settings.entailment_model
    finding = await _tried("entailment_model", judge.compare(*PROBE), f"{model}.")
    if finding.state == "ok" and not await judge.is_trained():
        message = (
            f"{model} is not the model that the judge was trained on, so the judge retires and merges no belief. "
            "Recall still shows later notes, and `replaces` and `revise` still work."
        )
        return Finding("entailment_model", "warning", message, "Unset KEEPWELL_ENTAILMENT_MODEL.")
    return finding


async def check_reranker(settings: Settings, reranker: Reranker) -> Finding:
    return await _tried("rerank_model", reranker.load(), f"{settings.rerank_model}.")


async def _tried(check: str, use: Awaitable[object], described: str) -> Finding:
    try:
        await asyncio.wait_for(use, MODEL_SECONDS)
    except TimeoutError:
        message = f"It was still loading after {MODEL_SECONDS} s."
        return Finding(
            check, "unknown", message, "Let `keepwell serve` finish its download, then check again."
        )
    except KeepwellError as error:
        return refused(check, error)
    return Finding(check, "ok", described)


async def check_vector_match(database: Database, embedder: Embedder, among: Sequence[Bank]) -> Finding:
    """By name, and then by embedding a few memories again: a folder or an endpoint can change under a name."""
    try:
        async with database.read() as db:
            await refuse_other_space(db, space_of(embedder))
    except Conflict as error:
        return refused("vector_match", error)
    for bank in sorted(among, key=lambda bank: -bank.memory_count)[:SAMPLED_BANKS]:
        async with database.read() as db:
            stored = await vectors.get(db, bank.id, await vectors.sample(db, bank.id, 2))
            found = await memories.get(db, bank.id, list(stored))
        fresh = await embedder.embed([memory.with_heading for memory in found])
        pairs = zip((stored[memory.id] for memory in found), fresh, strict=True)
        if any(old.shape != new.shape or old @ new < SAME_COSINE for old, new in pairs):
            message = f"{embedder.name} no longer gives the vectors that are stored under its name."
            fix = "Put the earlier model back, or run `keepwell reembed --again`."
            return Finding("vector_match", "failure", message, fix)
    return Finding("vector_match", "ok", "The stored vectors are this embedder's.")


async def check_wrong_bank(database: Database, caller: Caller, only: str | None) -> list[Finding]:
    """Somebody reads a name that holds nothing, beside a full bank with nearly that name."""
    async with database.read() as db:
        names = (await upkeep.missed_reads(db, MISSED_READS_MATTER))[:MAX_MISSED_READS]
        full = [bank for bank in await banks.every(db) if bank.memory_count and caller.sees(bank.name)]
    found = []
    for name in filter(caller.sees, names):
        similar = await asyncio.to_thread(similar_banks, name, full)
        if similar and (only is None or only.lower() in (name, similar[0].name.lower())):
            meant, holds = similar[0].name, count(similar[0].memory_count, "memory")
            message = f"'{name}' is being read and is empty, while '{meant}' has {holds}."
            fix = f"Point that client at /mcp/{meant}/."
            found.append(Finding("wrong_bank", "warning", message, fix, name))
    return found or [Finding("wrong_bank", "ok", "No empty bank is being read in place of a full one.")]

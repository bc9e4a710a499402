"""Opening and closing everything that a Keepwell process needs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from functools import partial

from keepwell.exceptions import Unavailable
from keepwell.llm.client import connect
from keepwell.maintenance import worker
from keepwell.maintenance.embedding import join_space, space_of
from keepwell.maintenance.schedule import keep_schedule
from keepwell.models.embedder import Embedder, LocalEmbedder
from keepwell.models.entailment import Entailment
from keepwell.models.language_model import Llm, LlmConfig
from keepwell.models.remote_embedder import RemoteEmbedder
from keepwell.models.reranker import Reranker
from keepwell.postgres import EmbeddedPostgres
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.store import schema
from keepwell.store.database import Database
from keepwell.store.urls import Url, parse_url

logger = logging.getLogger(__name__)


@asynccontextmanager
async def reach_database(settings: Settings) -> AsyncIterator[tuple[Url, EmbeddedPostgres | None]]:
    """Where the database is. The embedded one runs for as long as the block lasts."""
    if settings.database_url:
        yield parse_url(settings.database_url), None
        return
    postgres = EmbeddedPostgres(settings.data_dir)
    starting = asyncio.ensure_future(asyncio.to_thread(postgres.start))
    try:
        yield parse_url(await asyncio.shield(starting)), postgres
    finally:
        await asyncio.gather(starting, return_exceptions=True)  # a thread cannot be cancelled
        await asyncio.to_thread(postgres.stop)


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database]:
    """The external or the embedded database, migrated."""
    async with reach_database(settings) as (url, postgres):
        await schema.migrate(url, partial(_back_up, settings, postgres) if postgres else None)
        database = Database(url, postgres.ensure_running if postgres else None)
        try:
            yield database
        finally:
            await database.close()


def _back_up(settings: Settings, postgres: EmbeddedPostgres, revision: str) -> None:
    folder = settings.data_dir / "backups"
    folder.mkdir(mode=0o700, exist_ok=True)
    target = folder / f"schema-{revision}-{datetime.now(UTC):%Y%m%d-%H%M%S}.dump"
    logger.info("Backing up to %s before migrating", target)
    postgres.backup(target)


@asynccontextmanager
async def open_services(settings: Settings, *, work: bool = True) -> AsyncIterator[Services]:
    """With `work`, jobs and maintenance run in the background for as long as the block lasts."""
    async with AsyncExitStack() as stack:
        llm = open_llm(settings)
        if llm:
            stack.push_async_callback(llm.close)
        loading = asyncio.create_task(open_embedder(settings, stack))
        stack.push_async_callback(_stop, loading)
        database = await stack.enter_async_context(open_database(settings))
        embedder = await loading
        await join_space(database, space_of(embedder))
        services = assemble(settings, database, embedder, llm)
        if work:
            stack.push_async_callback(_stop, asyncio.create_task(_preload(services.entailment)))
            stack.push_async_callback(_stop, asyncio.create_task(worker.work(services)))
            stack.push_async_callback(_stop, asyncio.create_task(keep_schedule(services)))
        yield services


def assemble(settings: Settings, database: Database, embedder: Embedder, llm: Llm | None) -> Services:
    reranker = Reranker(settings.rerank_model, settings.model_cache)
    entailment = Entailment(settings.entailment_model, settings.model_cache)
    return Services(settings, database, embedder, reranker, entailment, llm)


def open_llm(settings: Settings) -> Llm | None:
    if not (settings.llm_provider or settings.llm_model or settings.llm_base_url):
        return None
    provider = settings.llm_provider or ("openai-compatible" if settings.llm_base_url else "")
    return connect(
        LlmConfig(
            provider,
            settings.llm_model or "",
            settings.llm_base_url,
            settings.llm_api_key,
            settings.llm_timeout,
        )
    )


async def open_embedder(settings: Settings, stack: AsyncExitStack) -> Embedder:
    if not settings.embedding_url:
        return await asyncio.to_thread(LocalEmbedder, settings.embedding_model, settings.model_cache)
    remote = await RemoteEmbedder.connect(
        settings.embedding_url, settings.embedding_model, settings.embedding_api_key
    )
    stack.push_async_callback(remote.close)
    return remote


async def _stop(task: asyncio.Task[object]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def _preload(entailment: Entailment) -> None:
    try:
        await entailment.is_adapted()
    except Unavailable as error:
        logger.warning("Beliefs will wait for their model. %s", error)

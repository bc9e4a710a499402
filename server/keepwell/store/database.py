"""Connections to PostgreSQL, and the session through which every query runs."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import fields
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import asyncpg
from pgvector.asyncpg import register_vector
from sqlalchemy import JSON, URL, NullPool, Table, event, exc, make_url, text
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from keepwell.exceptions import InvalidInput, KeepwellError, Unavailable

T = TypeVar("T")
Url = URL

POOL_SIZE = 12
POOL_WAIT_SECONDS = 20
CONNECT_SECONDS = 10
# A firewall or a failover drops a connection without a word, so one that has rested this long is tried first.
TRUSTED_SECONDS = 10
PING_SECONDS = 2
MAX_REVIVALS = 3

# Every query is written for an index that the bank leads. Statistics lag behind a bank that is filling,
# so plans are made once and without regard to them. Keepalives free the locks of a machine that vanished.
# At 100,000 memories, an ef_search of 320 keeps 97% of the exact top 10, and 120 too few.
SESSION_SETTINGS = """
    SET jit = off; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET max_parallel_workers_per_gather = 0; SET timezone = 'UTC';
    SET hnsw.ef_search = 320; SET hnsw.iterative_scan = relaxed_order;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3
"""

STATEMENTS_KEPT = 512


class Row(asyncpg.Record):  # type: ignore[misc]
    def __getattr__(self, column: str) -> Any:
        try:
            return self[column]
        except KeyError:
            raise AttributeError(column) from None


@lru_cache(maxsize=STATEMENTS_KEPT)
def _compiled(sql: str) -> tuple[str, Sequence[str]]:
    compiled = text(sql).compile(dialect=PGDialect_asyncpg())
    return compiled.string, compiled.positiontup or ()


def _bound(sql: str, values: Mapping[str, Any]) -> tuple[Any, ...]:
    statement, names = _compiled(sql)
    return statement, *(values[name] for name in names)


class Session:
    """SQLAlchemy pools the connection and compiles each statement. The driver runs it, in a third of the time."""

    def __init__(self, connection: AsyncConnection) -> None:
        self.connection = connection
        self._driver = _driver(connection)

    async def run(self, sql: str, /, **values: Any) -> int:
        """Execute a statement and count the rows that it changed."""
        changed = (await self._driver.execute(*_bound(sql, values))).rpartition(" ")[2]
        return int(changed) if changed.isdigit() else 0

    async def run_each(self, sql: str, values: Sequence[Mapping[str, Any]]) -> None:
        if values:
            await self._driver.executemany(_compiled(sql)[0], [_bound(sql, each)[1:] for each in values])

    async def rows(self, sql: str, /, **values: Any) -> Sequence[Any]:
        return list(await self._driver.fetch(*_bound(sql, values), record_class=Row))

    async def value(self, sql: str, /, **values: Any) -> Any:
        return await self._driver.fetchval(*_bound(sql, values))

    async def column(self, sql: str, /, **values: Any) -> list[Any]:
        return [row[0] for row in await self.rows(sql, **values)]

    async def all(self, record: Callable[..., T], sql: str, /, **values: Any) -> list[T]:
        return [record(*row) for row in await self.rows(sql, **values)]

    async def first(self, record: Callable[..., T], sql: str, /, **values: Any) -> T | None:
        return next(iter(await self.all(record, sql, **values)), None)

    async def insert(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            sql, as_json = _insertion(table, tuple(rows[0]))
            await self.run_each(
                sql, [{**row, **{name: json.dumps(row[name]) for name in as_json}} for row in rows]
            )


@lru_cache(maxsize=STATEMENTS_KEPT)
def _insertion(table: Table, names: tuple[str, ...]) -> tuple[str, list[str]]:
    """The statement, and the columns that hold JSON."""
    columns, values = ", ".join(f'"{name}"' for name in names), ", ".join(f":{name}" for name in names)
    as_json = [name for name in names if isinstance(table.c[name].type, JSON)]
    return f"INSERT INTO {table.name} ({columns}) VALUES ({values})", as_json


def row_of(record: Any, **more: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)} | more


def parse_url(url: str) -> URL:
    """Accept a PostgreSQL URL as providers write it."""
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
        raise InvalidInput("KEEPWELL_DATABASE_URL must look like postgresql://user:password@host/database.")
    query = {"ssl" if name == "sslmode" else name: value for name, value in parsed.query.items()}
    query.pop("channel_binding", None)
    return parsed.set(drivername="postgresql+asyncpg", query=query)


def create_engine(url: URL, application: str = "keepwell", **options: Any) -> AsyncEngine:
    connecting = {
        "timeout": CONNECT_SECONDS,
        "statement_cache_size": STATEMENTS_KEPT,
        "server_settings": {"application_name": application},
    }
    # Parameters are users' text, which must not reach a log through an error message.
    return create_async_engine(url, hide_parameters=True, connect_args=connecting, **options)


async def _prepare(connection: asyncpg.Connection) -> None:
    schema = await connection.fetchval(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
    )
    await register_vector(connection, schema=schema)
    await connection.execute(SESSION_SETTINGS)


class Database:
    """A pool of connections. `revive` restarts the embedded PostgreSQL when it cannot be reached."""

    def __init__(
        self, url: URL, revive: Callable[[], None] | None = None, application: str = "keepwell"
    ) -> None:
        self._revive = revive
        self._admit: Callable[[Session], Awaitable[None]] | None = None
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._unpooled = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._pool = create_engine(
            url,
            application,
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_timeout=POOL_WAIT_SECONDS,
            pool_use_lifo=True,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
        )
        event.listen(self._pool.sync_engine, "connect", lambda driver, _: driver.run_async(_prepare))

    async def admit_by(self, check: Callable[[Session], Awaitable[None]]) -> None:
        """Run `check` on a connection now, and on each other one before its next use."""
        self._admit = check
        async with self.read():
            pass

    def turn(self, name: str) -> asyncio.Lock:
        """Those who would wait for one database lock queue here instead, and leave the pool to others."""
        return self._turns.setdefault(name, asyncio.Lock())

    def read(self) -> AbstractAsyncContextManager[Session]:
        """A session in which each statement stands alone."""
        return self._session(self._pool)

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Session]:
        """A transaction, durable once the block has ended."""
        async with self.read() as session:
            driver = _driver(session.connection)
            try:
                await driver.execute("BEGIN")
                yield session
                outcome = await driver.execute("COMMIT")
            except KeepwellError:
                await _roll_back(driver)
                raise
            except BaseException:
                # Closing rolls back, and works even while the task is being cancelled.
                driver.terminate()
                raise
            if outcome != "COMMIT":
                raise RuntimeError("A statement failed and its error was swallowed, so nothing was stored.")

    @asynccontextmanager
    async def sole(self, task: str) -> AsyncIterator[bool]:
        """Whether, of all processes, this block alone does `task`. The right ends if the process dies."""
        async with self._session(self._unpooled) as db:
            yield await db.value("SELECT pg_try_advisory_lock(hashtextextended(:task, 0))", task=task)
            await db.run("SELECT pg_advisory_unlock_all()")  # closing would too, but a moment later

    async def close(self) -> None:
        await self._pool.dispose()

    @asynccontextmanager
    async def _session(self, engine: AsyncEngine) -> AsyncIterator[Session]:
        try:
            connection = await self._connect(engine)
            try:
                yield Session(connection)
            finally:
                await asyncio.shield(_release(connection))
        except exc.TimeoutError:
            raise DatabaseDown("Every database connection is busy. Try again in a moment.") from None
        except DRIVER_ERRORS as error:
            if not is_outage(error):
                raise
            raise DatabaseDown(
                f"The database is unavailable ({cause_of(error)}). The call is safe to repeat."
            ) from error

    async def _connect(self, engine: AsyncEngine) -> AsyncConnection:
        for _ in range(POOL_SIZE + 1):
            connection = await self._open(engine)
            try:
                if await self._is_fit(connection):
                    return connection
            except BaseException:
                await asyncio.shield(_release(connection, broken=True))
                raise
            await asyncio.shield(_release(connection, broken=True))
        raise ConnectionError("it closes every connection")

    async def _open(self, engine: AsyncEngine) -> AsyncConnection:
        revivals = 0
        while True:
            try:
                return await engine.connect()
            except (OSError, *DRIVER_ERRORS) as error:
                if self._revive is None or (revivals := revivals + 1) > MAX_REVIVALS:
                    raise ConnectionError(cause_of(error)) from error
            try:
                await asyncio.to_thread(self._revive)
            except KeepwellError as error:
                raise DatabaseDown(str(error)) from error

    async def _is_fit(self, connection: AsyncConnection) -> bool:
        driver, now = _driver(connection), time.monotonic()
        rested = now - connection.info.get("used_at", now)
        if driver.is_closed() or (rested > TRUSTED_SECONDS and not await _answers(driver)):
            return False
        connection.info["used_at"] = now
        if self._admit and connection.info.get("admitted_by") is not self._admit:
            await self._admit(Session(connection))
            connection.info["admitted_by"] = self._admit
        return True


def _driver(connection: AsyncConnection) -> asyncpg.Connection:
    assert connection.sync_connection is not None
    return connection.sync_connection.connection.driver_connection


async def _answers(driver: asyncpg.Connection) -> bool:
    try:
        await driver.execute("SELECT", timeout=PING_SECONDS)
    except (OSError, *DRIVER_ERRORS):
        driver.terminate()
        return False
    return True


async def _roll_back(driver: asyncpg.Connection) -> None:
    """A refusal is an everyday thing, and not worth a connection."""
    try:
        await driver.execute("ROLLBACK")
    except BaseException:
        driver.terminate()
        raise


async def _release(connection: AsyncConnection, *, broken: bool = False) -> None:
    if broken or connection.invalidated or _driver(connection).is_closed():
        await connection.invalidate()
    await connection.close()


DRIVER_ERRORS = (
    exc.DBAPIError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    ConnectionError,
)

# SQLSTATEs that mean "not now": connection, a standby, deadlock, resources (a full disk), shutdown, I/O.
OUTAGES = ("08", "25006", "40", "53", "57", "58")


class DatabaseDown(Unavailable):
    """Through no fault of the call, or the job, that met it."""


def is_outage(error: BaseException) -> bool:
    if isinstance(error, ValueError):  # an argument that the driver cannot encode
        return False
    lost = isinstance(error, ConnectionError | asyncpg.InterfaceError | asyncpg.InternalClientError)
    return lost or getattr(error, "connection_invalidated", False) or sqlstate(error).startswith(OUTAGES)


def sqlstate(error: BaseException) -> str:
    return getattr(getattr(error, "orig", error), "sqlstate", None) or ""


def cause_of(error: BaseException) -> str:
    """The first line only: the DETAIL after it may quote a row."""
    cause = getattr(error, "orig", error)
    return str(cause).partition("\n")[0].rpartition("'>: ")[2].rstrip(".") or type(cause).__name__

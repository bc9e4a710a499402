"""Connections to PostgreSQL, the session through which every query runs, and what counts as an outage."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import asyncpg
from pgvector.asyncpg import register_vector
from sqlalchemy import (
    URL,
    CompoundSelect,
    CursorResult,
    Executable,
    NullPool,
    Table,
    event,
    exc,
    func,
    select,
    text,
)
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from keepwell.exceptions import KeepwellError, Unavailable
from keepwell.store.expressions import Query
from keepwell.store.urls import driver_arguments

T = TypeVar("T")

POOL_SIZE = 12
LONG_WRITES = 3  # at once; each keeps one connection, and at times needs a second
POOL_WAIT_SECONDS = 20
PING_SECONDS = 2
MAX_REVIVALS = 3
STATEMENTS_KEPT = 512

# Every query is written for an index that the bank leads. Statistics lag behind a bank that is filling,
# so each statement is planned once, whatever its parameters. Keepalives free the locks of a machine that vanished.
SESSION_SETTINGS = """
    SET jit = off; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET max_parallel_workers_per_gather = 0; SET timezone = 'UTC';
    SET hnsw.iterative_scan = relaxed_order;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3
"""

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
    """The database cannot serve just now, through no fault of the call or the job that found it so."""


class Precompiled:
    """A query that every recall or brief runs, turned into SQL text once so that the driver can run it directly.

    Each use notes the processor time that this saves, as measured on a bank of 4,000 memories.
    Its rows can be indexed and unpacked, but have no attributes.
    """

    def __init__(self, query: Query | CompoundSelect[*tuple[Any, ...]]) -> None:
        compiled = query.compile(dialect=PGDialect_asyncpg())
        self.query = query
        self.sql = compiled.string
        self._names = compiled.positiontup or ()
        self._fixed = {name: value for name, value in compiled.params.items() if value is not None}

    def arguments(self, values: Mapping[str, Any]) -> list[Any]:
        given = {**self._fixed, **values}
        return [given[name] for name in self._names]


# Text is for what SQLAlchemy Core has no words for, such as TRUNCATE.
Statement = Executable | Precompiled | str


class Session:
    """One connection. Each method takes a statement, and the values of its named parameters."""

    def __init__(self, connection: AsyncConnection) -> None:
        self.connection = connection
        self.is_transaction = False
        self.has_failed = False

    async def run(self, statement: Statement, /, **values: Any) -> int:
        """Execute a statement and count the rows that it changed."""
        result = await self._execute(statement, values)
        return result.rowcount

    async def run_each(self, statement: Statement, values: Sequence[Mapping[str, Any]]) -> None:
        if values:
            await self._execute(statement, values)

    async def insert(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
        await self.run_each(_insertion(table), rows)

    async def rows(self, statement: Statement, /, **values: Any) -> Sequence[Any]:
        # A transaction is begun by SQLAlchemy's first statement, so nothing in one may go past SQLAlchemy.
        if isinstance(statement, Precompiled) and not self.is_transaction:
            return list(await self._driver.fetch(statement.sql, *statement.arguments(values)))
        result = await self._execute(statement, values)
        return result.all()

    async def value(self, statement: Statement, /, **values: Any) -> Any:
        rows = await self.rows(statement, **values)
        return rows[0][0] if rows else None

    async def column(self, statement: Statement, /, **values: Any) -> list[Any]:
        return [row[0] for row in await self.rows(statement, **values)]

    async def all(self, record: Callable[..., T], statement: Statement, /, **values: Any) -> list[T]:
        return [record(*row) for row in await self.rows(statement, **values)]

    async def first(self, record: Callable[..., T], statement: Statement, /, **values: Any) -> T | None:
        rows = await self.rows(statement, **values)
        return record(*rows[0]) if rows else None

    async def one(self, record: Callable[..., T], statement: Statement, /, **values: Any) -> T:
        [row] = await self.rows(statement, **values)
        return record(*row)

    async def page(
        self,
        record: Callable[..., T],
        query: Query,
        limit: int,
        offset: int,
        total: int | None = None,
        /,
        **values: Any,
    ) -> tuple[list[T], int]:
        """One page of a query's rows, and how many it has in all. They are counted unless `total` is known."""
        found = await self.all(record, query.limit(limit).offset(offset), **values)
        if total is None and 0 < len(found) < limit:
            total = offset + len(found)
        elif total is None:
            total = await self.value(
                select(func.count()).select_from(query.order_by(None).subquery()), **values
            )
        return found, total

    async def listen(self, channel: str, heard: Callable[[], None]) -> None:
        """Call `heard` at each NOTIFY on the channel, and when this connection is lost."""
        self._driver.add_termination_listener(lambda _: heard())
        await self._driver.add_listener(channel, lambda *_: heard())

    @property
    def _driver(self) -> asyncpg.Connection:
        assert self.connection.sync_connection is not None
        return self.connection.sync_connection.connection.driver_connection

    async def _execute(
        self, statement: Statement, values: Mapping[str, Any] | Sequence[Mapping[str, Any]]
    ) -> CursorResult[Any]:
        if isinstance(statement, Precompiled):
            statement = statement.query
        elif isinstance(statement, str):
            statement = text(statement)
        try:
            return await self.connection.execute(statement, values)
        except exc.DBAPIError:
            self.has_failed = True
            raise


@cache
def _insertion(table: Table) -> Executable:
    return table.insert()


def row_of(record: Any, **more: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)} | more


class _Driver(asyncpg.Connection):  # type: ignore[misc]
    """Gives the pool's pre-ping, which is SQLAlchemy's only use of `fetchrow`, the time limit that it lacks.

    A firewall or a failover can drop a connection without a word, and the ping would then wait for minutes.
    """

    async def fetchrow(self, query: str) -> Any:
        try:
            return await super().fetchrow(query, timeout=PING_SECONDS)
        except TimeoutError:
            self.terminate()
            raise asyncpg.InterfaceError("connection is closed") from None


def create_engine(url: URL, **options: Any) -> AsyncEngine:
    connecting = {
        "connection_class": _Driver,
        "prepared_statement_cache_size": STATEMENTS_KEPT,
        "max_cacheable_statement_size": 0,  # no limit, or the brief's long statement would be planned every time
    }
    return create_async_engine(
        "postgresql+asyncpg://",
        connect_args=connecting | driver_arguments(url),
        hide_parameters=True,  # they are users' text, which must not reach a log through an error message
        **options,
    )


async def _prepare(connection: asyncpg.Connection) -> None:
    schema = await connection.fetchval(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
    )
    await register_vector(connection, schema=schema)
    await connection.execute(SESSION_SETTINGS)


class Database:
    """A pool of connections. `revive` restarts the embedded PostgreSQL when it cannot be reached."""

    def __init__(self, url: URL, revive: Callable[[], None] | None = None) -> None:
        self._revive = revive
        self._admit: Callable[[Session], Awaitable[None]] | None = None
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.long_writes = asyncio.Semaphore(LONG_WRITES)
        self._unpooled = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._pool = create_engine(
            url,
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_timeout=POOL_WAIT_SECONDS,
            pool_use_lifo=True,
            pool_pre_ping=True,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
        )
        for engine in (self._pool, self._unpooled):
            event.listen(engine.sync_engine, "connect", lambda driver, _: driver.run_async(_prepare))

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

    def write(self) -> AbstractAsyncContextManager[Session]:
        """A transaction, durable once the block has ended."""
        return self._transaction(isolation_level="READ COMMITTED")

    def snapshot(self) -> AbstractAsyncContextManager[Session]:
        """A session that sees the store as it was at one moment, and holds up no writer."""
        return self._transaction(isolation_level="REPEATABLE READ", postgresql_readonly=True)

    def apart(self) -> AbstractAsyncContextManager[Session]:
        """Like `read`, on a connection outside the pool. Its locks and its listening end with the block."""
        return self._session(self._unpooled)

    @asynccontextmanager
    async def sole(self, task: str) -> AsyncIterator[bool]:
        """Whether, of all processes, this block alone does `task`. The right ends if the process dies."""
        async with self.apart() as db:
            yield await db.value(select(func.pg_try_advisory_lock(func.hashtextextended(task, 0))))
            await db.run(select(func.pg_advisory_unlock_all()))  # closing would too, but a moment later

    async def close(self) -> None:
        await self._pool.dispose()

    @asynccontextmanager
    async def _transaction(self, **options: Any) -> AsyncIterator[Session]:
        async with self.read() as db:
            await db.connection.execution_options(**options)
            db.is_transaction = True
            async with db.connection.begin():
                yield db
                # PostgreSQL answers the COMMIT of a failed transaction with a rollback, and no error.
                if db.has_failed:
                    raise RuntimeError(
                        "A statement failed and its error was swallowed, so nothing was stored."
                    )

    @asynccontextmanager
    async def _session(self, engine: AsyncEngine) -> AsyncIterator[Session]:
        try:
            connection = await self._connect(engine)
            try:
                await self._check_admission(connection)
                yield Session(connection)
            finally:
                await asyncio.shield(connection.close())
        except exc.TimeoutError:
            raise DatabaseDown("Every database connection is busy. Try again in a moment.") from None
        except DRIVER_ERRORS as error:
            if not _is_outage(error):
                raise
            raise DatabaseDown(
                f"The database is unavailable ({cause_of(error)}). The call is safe to repeat."
            ) from error

    async def _connect(self, engine: AsyncEngine) -> AsyncConnection:
        revivals = 0
        while True:
            try:
                return await engine.connect()
            except (OSError, *DRIVER_ERRORS) as error:
                if self._revive is None or revivals == MAX_REVIVALS:
                    raise ConnectionError(cause_of(error)) from error
            revivals += 1
            try:
                await asyncio.to_thread(self._revive)
            except KeepwellError as error:
                raise DatabaseDown(str(error)) from error

    async def _check_admission(self, connection: AsyncConnection) -> None:
        admit = self._admit
        if admit is None or connection.info.get("admitted_by") is admit:
            return
        try:
            await admit(Session(connection))
        except BaseException:
            await connection.invalidate()  # which gives up any lock that the check took
            raise
        await connection.commit()
        connection.info["admitted_by"] = admit


def _is_outage(error: BaseException) -> bool:
    """Tells a database that cannot serve just now from a query that is wrong."""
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

"""Health checks and Prometheus metrics. They are answered however busy the server is."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from keepwell import __version__
from keepwell.exceptions import Unavailable
from keepwell.maintenance import progress
from keepwell.services import Services
from keepwell.web.requests import Json, services_of

# From a recall in a small bank to a reflect that waits for an LLM.
BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

READY_SECONDS = 4  # under the 5 that a command waits for an answer


class Metrics:
    """Each application has a registry of its own, as one process may run several."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.under_way = Gauge("keepwell_calls_under_way", "Calls being served.", registry=registry)
        self._calls = Counter("keepwell_calls", "Calls answered.", ["operation", "status"], registry=registry)
        self._seconds = Histogram(
            "keepwell_call_seconds", "Time to answer.", ["operation"], buckets=BUCKETS, registry=registry
        )

    def observe(self, operation: str, status: int, seconds: float) -> None:
        self._calls.labels(operation, status).inc()
        self._seconds.labels(operation).observe(seconds)

    async def metrics(self, request: Request) -> Response:
        services = services_of(request)
        # The process's figures add up every bank's calls, so a key for some banks is not shown them.
        shown = list(self._registry.collect()) if services.caller.banks is None else []
        up = False
        with suppress(Unavailable):
            shown += _families(await progress.figures(services))
            up = True
        shown.append(GaugeMetricFamily("keepwell_database_up", "Whether the database answers.", up))
        return Response(generate_latest(_Collected(shown)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _Collected:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _families(figures: progress.Figures) -> Iterator[Metric]:
    banks, queues, conditions = figures.banks, figures.queues, figures.conditions
    names = {bank.id: bank.name for bank in banks}
    yield _gauge("memories", "Current memories.", ["bank"], (([b.name], b.memory_count) for b in banks))
    by_kind = [([names[queue.bank], queue.kind], queue) for queue in queues]
    labels = ["bank", "kind"]
    yield _gauge("jobs_pending", "Jobs waiting or running.", labels, ((k, q.pending) for k, q in by_kind))
    yield _gauge("jobs_failed", "Jobs that were given up.", labels, ((k, q.failed) for k, q in by_kind))
    overdue = ((k, q.overdue.total_seconds()) for k, q in by_kind)
    yield _gauge("jobs_overdue_seconds", "How long the oldest due job has waited.", labels, overdue)
    maintained = (([names[c.bank]], c.maintained_at.timestamp()) for c in conditions if c.maintained_at)
    yield _gauge("maintained_timestamp_seconds", "When maintenance last ran.", ["bank"], maintained)
    failures = (([names[c.bank]], c.failures) for c in conditions)
    yield _gauge("doctor_failures", "Checks that failed when doctor last ran.", ["bank"], failures)
    tokens = (([names[c.bank]], c.llm_tokens) for c in conditions)
    yield _gauge("llm_tokens_today", "Tokens that the LLM has used this UTC day.", ["bank"], tokens)
    failed_calls = (([names[c.bank]], c.llm_failures) for c in conditions)
    yield _gauge("llm_failures_today", "Calls to the LLM that failed this UTC day.", ["bank"], failed_calls)


def _gauge(name: str, about: str, labels: list[str], samples: Iterable[tuple[list[str], float]]) -> Metric:
    family = GaugeMetricFamily(f"keepwell_{name}", about, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family


async def live(_: Request) -> Response:
    """Restarting this process would not mend its database, so that is not asked."""
    return Json({"status": "alive", "version": __version__})


async def ready(request: Request) -> Response:
    services: Services = request.app.state.services
    identity = {"version": __version__, "store": services.settings.store_id}
    try:
        async with asyncio.timeout(READY_SECONDS):
            await progress.ping_database(services)
    except (Unavailable, TimeoutError):
        # The cause may name the database's host and user, and anybody may ask.
        detail = "The database cannot be used. Run `keepwell doctor` to see why."
        return Json({"status": "unavailable", "detail": detail, **identity}, 503, {"Retry-After": "1"})
    return Json({"status": "healthy", **identity})


routes = [Route("/health", ready), Route("/health/ready", ready), Route("/health/live", live)]

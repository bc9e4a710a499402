"""Checks on one bank. Their messages name no other bank and quote no memory, as `brief` repeats them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from keepwell.answers import day
from keepwell.maintenance.doctor.findings import State
from keepwell.maintenance.scan import records_with_secrets
from keepwell.models.defaults import EMBEDDING_MODEL
from keepwell.policy import policy_of
from keepwell.search.related_words import foreign_share
from keepwell.settings import Settings
from keepwell.store import bank_indexes, candidates, inference, jobs, memories, overview, upkeep
from keepwell.store.database import Session
from keepwell.store.filters import EVERYTHING
from keepwell.store.records import Bank
from keepwell.text.plurals import count

# A worker polls every second, and takes over a dead one's job after 15.
STUCK_AFTER = timedelta(minutes=2)
BEHIND_AFTER = timedelta(hours=1)
# A laptop is closed over a weekend, so one missed run is no news.
MISSED_RUNS = 3
UNSCHEDULED_FOR = timedelta(days=30)
LANGUAGE_SAMPLE = 200  # the latest memories
FEWEST_FOR_LANGUAGE = 5
LARGELY = 0.4


@dataclass(frozen=True)
class Problem:
    state: State
    message: str
    fix: str


@dataclass(frozen=True)
class Subject:
    db: Session
    bank: Bank
    settings: Settings

    def command(self, name: str) -> str:
        return f"`keepwell {name} --bank {self.bank.name}`"


async def _embedding_coverage(subject: Subject) -> Problem | None:
    memories = len(await upkeep.unembedded(subject.db, subject.bank.id))
    beliefs = await upkeep.unembedded_observations(subject.db, subject.bank.id)
    fix = f"Run {subject.command('maintain')}."
    if memories or beliefs:
        missing = f"{count(memories, 'memory')} and {count(beliefs, 'observation')}"
        return Problem("failure", f"{missing} have no vector, and cannot be found by meaning.", fix)
    if subject.bank.indexed and not await bank_indexes.are_usable(subject.db, subject.bank.id):
        return Problem("warning", "An index of this bank is missing or unusable, so it is slow.", fix)
    return None


async def _jobs(subject: Subject) -> Problem | None:
    queues = await jobs.queues(subject.db, [subject.bank.id])
    failed = [queue for queue in queues if queue.failed]
    if failed:
        listed = " and ".join(count(queue.failed, f"{queue.kind} job") for queue in failed)
        fix = f"Mend the cause, then run {subject.command('maintain')} to retry."
        return Problem("failure", f"{listed} failed: {failed[0].error}", fix)
    waited = max((queue.overdue for queue in queues), default=timedelta())
    waiting = f"{count(sum(queue.pending for queue in queues), 'job')} waiting, for up to {_span(waited)}"
    if waited > STUCK_AFTER and not await jobs.has_worker(subject.db):
        fix = "Run `keepwell serve` without KEEPWELL_WORKER=false, or `keepwell worker` beside it."
        return Problem("failure", f"{waiting}, and no worker is running.", fix)
    if waited > BEHIND_AFTER:
        fix = (
            "If `pending_operations` is falling, wait or add a `keepwell worker`. If not, restart the worker."
        )
        return Problem("warning", f"{waiting}.", fix)
    troubled = [queue for queue in queues if queue.error]
    if troubled:
        message = f"A job ({troubled[0].kind}) failed and will be tried again: {troubled[0].error}"
        return Problem("warning", message, "Mend the cause, unless it passes.")
    return None


def _span(time: timedelta) -> str:
    minutes = int(time.total_seconds() // 60)
    if minutes < 120:
        return count(minutes, "minute")
    return count(minutes // 60, "hour") if time.days < 2 else count(time.days, "day")


async def _maintenance(subject: Subject) -> Problem | None:
    last = next(iter((await upkeep.reports(subject.db, subject.bank.id, 1))[0]), None)
    broken = [step for step, done in last.steps.items() if done is None] if last else []
    if last and broken:
        message = f"Maintenance on {day(last.started_at)} could not finish: {', '.join(broken)}."
        return Problem("warning", message, f"See the server's log, then run {subject.command('maintain')}.")
    allowed = MISSED_RUNS * timedelta(hours=subject.settings.maintenance_hours) or UNSCHEDULED_FOR
    if datetime.now(UTC) - (last.started_at if last else subject.bank.created_at) > max(allowed, STUCK_AFTER):
        message = f"Maintenance last ran on {day(last.started_at)}." if last else "Maintenance has never run."
        fix = f"Run {subject.command('maintain')}, and keep a worker running with KEEPWELL_MAINTENANCE_HOURS over 0."
        return Problem("warning", message, fix)
    return None


async def _llm(subject: Subject) -> Problem | None:
    *_, last_error = await inference.usage(subject.db, subject.bank.id)
    if subject.settings.llm_model and last_error:
        fix = f"Check the KEEPWELL_LLM_* settings and the provider, then run {subject.command('maintain')}."
        return Problem("failure", f"The last call to the LLM failed: {last_error}", fix)
    return None


async def _extraction_coverage(subject: Subject) -> Problem | None:
    unread = len(await inference.unread(subject.db, subject.bank.id)) if subject.settings.llm_model else 0
    if unread:
        message = f"The LLM has not read {unread} of {count(subject.bank.memory_count, 'memory')}."
        return Problem("warning", message, f"Run {subject.command('enrich')}.")
    return None


async def _language(subject: Subject) -> Problem | None:
    if subject.settings.embedding_model != EMBEDDING_MODEL:
        return None
    latest = await candidates.latest(subject.db, subject.bank.id, EVERYTHING, LANGUAGE_SAMPLE)
    texts = [memory.text for memory in await memories.get(subject.db, subject.bank.id, latest)]
    if len(texts) < FEWEST_FOR_LANGUAGE or foreign_share(texts) < LARGELY:
        return None
    message = "Much of the bank is not in English, and the English embedder hardly finds it by meaning."
    fix = (
        "Stop the server, run `keepwell reembed --model multilingual`, "
        "and start it with KEEPWELL_EMBEDDING_MODEL=multilingual."
    )
    return Problem("warning", message, fix)


async def _mental_models(subject: Subject) -> Problem | None:
    for queue in await jobs.queues(subject.db, [subject.bank.id]):
        if queue.kind == "refresh" and (queue.error or queue.overdue > STUCK_AFTER):
            models = count((await overview.counts(subject.db, subject.bank.id)).mental_models, "mental model")
            cause = f"failed: {queue.error}" if queue.error else f"has waited {_span(queue.overdue)}."
            return Problem(
                "warning",
                f"{models} may be stale. The refresh {cause}",
                f"Run {subject.command('maintain')}.",
            )
    return None


async def _conflicts(subject: Subject) -> Problem | None:
    contested = await upkeep.contested(subject.db, subject.bank.id)
    if contested:
        fix = f"See them with {subject.command('brief')}, and confirm or retract one side with `keepwell revise`."
        return Problem("warning", f"{count(contested, 'belief')} in open conflict.", fix)
    return None


async def _orphans(subject: Subject) -> Problem | None:
    found = await upkeep.orphans(subject.db, subject.bank.id)
    if found:
        parts = (
            found.entities and f"{count(len(found.entities), 'entity')} that no memory mentions",
            found.observations and f"{count(len(found.observations), 'belief')} with no evidence",
            found.miscounted and "totals that are not those of its memories",
        )
        listed = ", ".join(part for part in parts if isinstance(part, str))
        return Problem("warning", f"The bank has {listed}.", f"Run {subject.command('maintain')}.")
    return None


async def _secrets(subject: Subject) -> Problem | None:
    records = (
        await records_with_secrets(subject.db, subject.bank)
        if policy_of(subject.bank).keeps_secrets_out
        else 0
    )
    if records:
        message = f"Secrets are stored unmasked in {count(records, 'record')}."
        return Problem("warning", message, f"Run {subject.command('scan')} to mask them, and revoke them.")
    return None


@dataclass(frozen=True)
class BankCheck:
    name: str
    run: Callable[[Subject], Awaitable[Problem | None]]
    all_well: str


BANK_CHECKS = (
    BankCheck("embedding_coverage", _embedding_coverage, "Everything has a vector, or is queued for one."),
    BankCheck("jobs", _jobs, "No job has failed or is stuck."),
    BankCheck("maintenance", _maintenance, "Maintenance is not overdue."),
    BankCheck("llm", _llm, "The last call to the LLM worked."),
    BankCheck(
        "extraction_coverage", _extraction_coverage, "No memory has been left unread by an LLM in use."
    ),
    BankCheck("language", _language, "No bank is largely in a language that the embedder does not read."),
    BankCheck("mental_models", _mental_models, "No mental model is stale."),
    BankCheck("conflicts", _conflicts, "There are no open conflicts."),
    BankCheck("orphans", _orphans, "There are no orphans."),
    BankCheck("secrets", _secrets, "No bank holds a secret against its policy."),
)

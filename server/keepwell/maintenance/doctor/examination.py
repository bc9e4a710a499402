"""Running the checks. One that cannot run is "unknown", and never stops the others."""

import logging
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime

from keepwell.beliefs.judge import Judge
from keepwell.caller import Caller
from keepwell.exceptions import KeepwellError
from keepwell.maintenance.doctor import store_checks
from keepwell.maintenance.doctor.bank_checks import BANK_CHECKS, BankCheck, Subject
from keepwell.maintenance.doctor.findings import AREAS, Diagnosis, Finding, Health, refused
from keepwell.models.embedder import Embedder
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.store import banks, inference, marks, schema, upkeep
from keepwell.store.database import Database, DatabaseDown
from keepwell.store.records import Bank

logger = logging.getLogger(__name__)

CHECK_DATABASE = "Check that PostgreSQL is running, has disk space, and is where KEEPWELL_DATABASE_URL says."
LAST_RUN_MARK = "maintenance:doctor"
MODEL_CHECKS = ("embedder", "entailment_model", "rerank_model", "vector_match")
# What is stored for `brief`. It sees conflicts, stale models and the LLM's state for itself, as they are now,
# and a job that is merely being retried is old news by the time that it is read.
BRIEFED = {
    ("embedding_coverage", "failure"),
    ("embedding_coverage", "warning"),
    ("jobs", "failure"),
    ("maintenance", "warning"),
    ("extraction_coverage", "warning"),
    ("orphans", "warning"),
    ("secrets", "warning"),
}


async def examine(services: Services, only: str | None = None) -> Diagnosis:
    """Check a running server, with the bank named `only` or else every bank that the caller sees."""
    settings, embedder = services.settings, services.embedder
    found = [
        await store_checks.check_embedder(embedder),
        await store_checks.check_entailment(settings, Judge(services.entailment)),
        await store_checks.check_reranker(settings, services.reranker),
        *await examine_store(settings, services.database, embedder, services.caller, only),
    ]
    await record_run(services.database, services.caller, only, found)
    return diagnosis(found)


async def record_run(database: Database, caller: Caller, only: str | None, found: Sequence[Finding]) -> None:
    """Keep the time of this run, and what it found of the models, with each bank that it covered."""
    troubles = [asdict(each) for each in found if each.check in MODEL_CHECKS and each.state != "ok"]
    run = {"at": datetime.now(UTC).isoformat(), "findings": troubles}
    with suppress(KeepwellError):  # the findings already say what is wrong with the database
        async with database.read() as db:
            for bank in _covered(await banks.every(db), caller, only):
                await marks.save(db, bank.id, {LAST_RUN_MARK: run})


async def health_of(services: Services, bank: Bank) -> Health:
    """Check the bank and the database now. Models can take long to load, so their findings are the last run's."""
    async with services.database.read() as db:
        run = await marks.get(db, bank.id, LAST_RUN_MARK)
    found = [Finding(**each) for each in run["findings"]] if run else []
    found += await examine_store(services.settings, services.database, None, services.caller, bank.name)
    troubles = _in_order(finding for finding in found if finding.state != "ok")
    return Health(datetime.fromisoformat(run["at"]) if run else None, troubles)


def _covered(every: Iterable[Bank], caller: Caller, only: str | None) -> list[Bank]:
    seen = [bank for bank in every if caller.sees(bank.name)]
    return [bank for bank in seen if only is None or bank.name.lower() == only.lower()]


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(AREAS).index(finding.check))


def diagnosis(findings: Iterable[Finding]) -> Diagnosis:
    found = list(findings)
    unknown = "Not checked, as it needs something above."
    found += [
        Finding(check, "unknown", unknown, "Mend that, then check again.")
        for check in AREAS.keys() - {finding.check for finding in found}
    ]
    return Diagnosis(datetime.now(UTC), _in_order(found))


async def examine_store(
    settings: Settings, database: Database, embedder: Embedder | None, caller: Caller, only: str | None
) -> list[Finding]:
    try:
        found = [await store_checks.check_database(settings, database)]
        async with database.read() as db:
            found.append(store_checks.check_schema(await schema.current_revision(db)))
            if found[-1].state != "ok":
                return found
            among = _covered(await banks.every(db), caller, only)
    except DatabaseDown as error:
        return [Finding("database", "failure", refused("database", error).message, CHECK_DATABASE)]
    except KeepwellError as error:  # the store has gone over to another model since this process started
        return [refused("vector_match", error)]
    if embedder:
        found += await _guarded("vector_match", store_checks.check_vector_match(database, embedder, among))
    found += await _guarded("wrong_bank", store_checks.check_wrong_bank(database, caller, only))
    for bank in among:
        found += await examine_bank(settings, database, bank)
    found += await _guarded("llm", _llm_in_general(settings, database, among))
    troubled = {finding.check for finding in found}
    return found + [
        Finding(check.name, "ok", check.all_well) for check in BANK_CHECKS if check.name not in troubled
    ]


async def examine_bank(settings: Settings, database: Database, bank: Bank) -> list[Finding]:
    """What is wrong with one bank, which is also stored for `brief`."""
    found = []
    for check in BANK_CHECKS:
        found += await _guarded(check.name, _run(check, settings, database, bank), bank.name)
    try:
        async with database.read() as db:
            await upkeep.save_findings(
                db, bank.id, [asdict(f) for f in found if (f.check, f.state) in BRIEFED]
            )
    except DatabaseDown as error:  # a full disk is when doctor is wanted most
        logger.warning("Doctor's findings were not stored. %s", error)
    return found


async def _run(check: BankCheck, settings: Settings, database: Database, bank: Bank) -> list[Finding]:
    async with database.read() as db:
        problem = await check.run(Subject(db, bank, settings))
    return [Finding(check.name, problem.state, problem.message, problem.fix, bank.name)] if problem else []


async def _llm_in_general(settings: Settings, database: Database, among: Sequence[Bank]) -> list[Finding]:
    if not settings.llm_model:
        return [Finding("llm", "ok", "None is configured, and none is needed.")]
    async with database.read() as db:
        if await inference.tokens_today(db) >= settings.llm_daily_tokens:
            fix = "Wait for the next UTC day, or raise KEEPWELL_LLM_DAILY_TOKENS."
            return [Finding("llm", "warning", "The LLM has used up today's tokens.", fix)]
        if any([(await inference.usage(db, bank.id))[1].calls for bank in among]):
            return []
    return [
        Finding("llm", "unknown", "The LLM has not been called yet.", "Retain something, then check again.")
    ]


async def _guarded(
    check: str, run: Awaitable[Finding | list[Finding]], bank: str | None = None
) -> list[Finding]:
    try:
        found = await run
    except KeepwellError as error:
        cause = str(error)
    except Exception as error:  # doctor is for stores that are broken in ways that nobody foresaw
        logger.exception("The %s check could not run", check)
        cause = f"{type(error).__name__}; the log has the details."
    else:
        return found if isinstance(found, list) else [found]
    return [
        Finding(check, "unknown", f"It could not be checked: {cause}", "Mend that, then check again.", bank)
    ]

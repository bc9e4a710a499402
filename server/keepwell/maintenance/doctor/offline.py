"""Doctor with no server: each thing that a start opens is opened alone, so that all failures are told."""

from contextlib import AsyncExitStack

from keepwell.beliefs.judge import Judge
from keepwell.caller import LOCAL
from keepwell.exceptions import KeepwellError
from keepwell.maintenance.doctor import store_checks
from keepwell.maintenance.doctor.examination import diagnosis, examine_store, record_run
from keepwell.maintenance.doctor.findings import Diagnosis, Finding, refused
from keepwell.maintenance.runtime import open_database, open_embedder, open_llm, reach_database
from keepwell.models.embedder import Embedder
from keepwell.models.entailment import Entailment
from keepwell.models.reranker import Reranker
from keepwell.settings import Settings
from keepwell.store import schema


async def examine_offline(settings: Settings, only: str | None = None) -> Diagnosis:
    async with AsyncExitStack() as stack:
        embedder = None
        try:
            embedder = await open_embedder(settings, stack)
            found = [await store_checks.check_embedder(embedder)]
        except KeepwellError as error:
            found = [refused("embedder", error)]
        judge = Judge(Entailment(settings.entailment_model, settings.model_cache))
        found += [
            await store_checks.check_entailment(settings, judge),
            await store_checks.check_reranker(
                settings, Reranker(settings.rerank_model, settings.model_cache)
            ),
        ]
        found += await _store(settings, embedder, only, found)
    try:
        llm = open_llm(settings)
        if llm:
            await llm.close()
    except KeepwellError as error:
        found = [finding for finding in found if finding.check != "llm"] + [refused("llm", error)]
    return diagnosis(found)


async def _store(
    settings: Settings, embedder: Embedder | None, only: str | None, of_models: list[Finding]
) -> list[Finding]:
    """An empty database is set up, as by any command. One of another release is left as it is."""
    try:
        async with reach_database(settings) as (url, _):
            revision = await schema.revision_at(url)
            if revision not in (None, schema.revisions()[-1]):
                return [Finding("database", "ok", "It answers."), store_checks.check_schema(revision)]
            async with open_database(settings) as database:
                found = await examine_store(settings, database, embedder, LOCAL, only)
                await record_run(database, LOCAL, only, of_models + found)
                return found
    except KeepwellError as error:
        return [refused("database", error)]

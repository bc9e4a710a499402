"""Routes on whole banks: their settings, statistics, links and audit log."""

from dataclasses import asdict
from typing import Any, ClassVar

from keepwell.arguments import Arguments, Label, QueryText
from keepwell.operations import banks, keys, links
from keepwell.operations.banks import Configuration, configure, templates
from keepwell.policy import policy_of
from keepwell.store.records import Bank
from keepwell.text.bank_names import check_bank_name
from keepwell.web.requests import Paging
from keepwell.web.rest import shapes
from keepwell.web.rest.routing import BANK, BANKS, Call, Endpoints

endpoints = Endpoints()

# The client requires a disposition. Keepwell has none, which is this one.
NEUTRAL = {"skepticism": 3, "literalism": 3, "empathy": 3}


class BankBody(Configuration):
    harmless: ClassVar = {
        "disposition": (NEUTRAL,),
        **{f"disposition_{trait}": (3,) for trait in NEUTRAL},
        **{
            f"enable_{part}": (True,)
            for part in ("observations", "text_search", "temporal_retrieval", "graph_retrieval", "reranking")
        },
    }

    # Keepwell has one mission, which guides both retain and reflect.
    reflect_mission: QueryText | None = None
    retain_mission: QueryText | None = None
    background: QueryText | None = None

    def with_one_mission(self) -> Configuration:
        parts = dict.fromkeys(
            filter(None, (self.mission, self.reflect_mission, self.retain_mission, self.background))
        )
        return self.model_copy(update={"mission": "\n".join(parts) or None})


class BankQuery(Paging):
    q: Label = ""


class Rename(Arguments):
    bank_id: Label


def profile(bank: Bank) -> dict[str, Any]:
    return {
        "bank_id": bank.name,
        "name": bank.title or bank.name,
        "mission": bank.mission,
        "disposition": NEUTRAL,
        "policy": policy_of(bank),
        "fact_count": bank.memory_count,
        "created_at": bank.created_at,
        "last_write_at": bank.written_at,
    }


@endpoints.on("GET", BANKS, BankQuery, gives=shapes.BankList)
async def list_banks(call: Call, query: BankQuery) -> Any:
    """List the banks."""
    shown, total = await banks.page_of_banks(call.services, query.q, query.limit, query.offset)
    return {
        "banks": list(map(profile, shown)),
        "total": total,
        "limit": query.limit,
        "offset": query.offset,
    }


@endpoints.on("GET", "/v1/default/templates", gives=shapes.Templates)
async def list_templates(_call: Call, _: Arguments) -> Any:
    """The templates that `template` may name when a bank is created."""
    return {"templates": templates()}


@endpoints.on("PUT", BANK, BankBody, gives=shapes.BankSaved)
@endpoints.on("PATCH", BANK, BankBody, gives=shapes.BankSaved)
async def put_bank(call: Call, body: BankBody) -> Any:
    """Create a bank, or change what is given of one."""
    bank, created, masker = await configure(call.services, call.bank, body.with_one_mission())
    return profile(bank) | {"created": created} | masker.notice


@endpoints.on("GET", BANK, gives=shapes.BankProfile)
@endpoints.on("GET", BANK + "/profile", gives=shapes.BankProfile)
async def get_bank(call: Call, _: Arguments) -> Any:
    """Show a bank's name, mission and policy."""
    return profile(await banks.get_bank(call.services, call.bank))


@endpoints.on("POST", BANK + "/rename", Rename, needs="admin", gives=shapes.BankRenamed)
async def rename_bank(call: Call, body: Rename) -> Any:
    """Give a bank another id."""
    await banks.rename(call.services, call.bank, body.bank_id)
    return {"success": True, "bank_id": body.bank_id}


@endpoints.on("DELETE", BANK, needs="admin", gives=shapes.BankDeleted)
async def delete_bank(call: Call, _: Arguments) -> Any:
    """Erase a bank and all that it holds."""
    return {"success": True, "deleted_count": await banks.delete(call.services, call.bank)}


@endpoints.on("GET", BANK + "/stats", gives=shapes.BankStats)
async def bank_stats(call: Call, _: Arguments) -> Any:
    """Count what a bank holds. `pending_operations` is 0 when all its background work is done."""
    found = await banks.stats(call.services, call.bank)
    counts = found.counts
    return {
        "bank_id": found.bank.name if found.bank else call.bank,
        "total_nodes": sum(counts.memories_by_type.values()),
        "nodes_by_fact_type": counts.memories_by_type,
        "total_observations": sum(counts.observations_by_status.values()),
        "observations_by_status": counts.observations_by_status,
        "total_documents": counts.documents,
        "total_entities": counts.entities,
        "total_mental_models": counts.mental_models,
        "total_links": counts.mentions,
        "links_by_link_type": {"entity": counts.mentions},
        "links_by_fact_type": {},
        "links_breakdown": {},
        "pending_operations": counts.pending_jobs,
        "failed_operations": counts.failed_jobs,
        "last_memory_write_at": found.bank and found.bank.written_at,
        "llm": {
            "configured": call.services.llm is not None,
            "daily_token_cap": call.services.settings.llm_daily_tokens,
            "today": asdict(found.llm_today),
            "total": asdict(found.llm_total),
            "last_error": found.llm_error,
        },
        "note": found.note,
    }


class ConfigChange(Arguments):
    updates: BankBody = BankBody()


def _config(bank: Bank) -> dict[str, Any]:
    missions = dict.fromkeys(("reflect_mission", "retain_mission"), bank.mission or None)
    return {"bank_id": bank.name, "config": missions, "overrides": missions if bank.mission else {}}


@endpoints.on("GET", BANK + "/config", gives=shapes.BankConfig)
async def get_bank_config(call: Call, _: Arguments) -> Any:
    """Show a bank's one mission, under both of the names that clients know."""
    return _config(await banks.get_bank(call.services, call.bank))


@endpoints.on("PATCH", BANK + "/config", ConfigChange, gives=shapes.BankConfig)
async def change_bank_config(call: Call, body: ConfigChange) -> Any:
    """Change a bank, as PUT on it does."""
    bank, _, masker = await configure(call.services, call.bank, body.updates.with_one_mission())
    return _config(bank) | masker.notice


@endpoints.on("GET", BANK + "/links", gives=shapes.Links)
async def list_links(call: Call, _: Arguments) -> Any:
    """List the banks that this one also reads."""
    return {"links": [bank.name for bank in await links.linked_to(call.services, call.bank)]}


@endpoints.on("PUT", BANK + "/links/{other}", gives=shapes.Links)
async def link_bank(call: Call, arguments: Arguments) -> Any:
    """Have this bank read another. Either is created if need be."""
    await links.link(call.services, call.bank, check_bank_name(call.path["other"]))
    return await list_links(call, arguments)


@endpoints.on("DELETE", BANK + "/links/{other}", gives=shapes.Links)
async def unlink_bank(call: Call, arguments: Arguments) -> Any:
    """Stop this bank from reading another."""
    await links.unlink(call.services, call.bank, check_bank_name(call.path["other"]))
    return await list_links(call, arguments)


@endpoints.on("GET", BANK + "/audit", Paging, needs="admin", gives=shapes.Items[shapes.AuditEntry])
async def audit_log(call: Call, paging: Paging) -> Any:
    """List who wrote to or erased from this bank, newest first."""
    entries = await keys.audit_log(call.services.database, call.bank, paging.limit, paging.offset)
    return {"items": list(map(asdict, entries))}

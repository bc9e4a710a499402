"""A bank's settings, where Hindsight's clients look for them."""

from typing import Any

from keepwell.arguments import Arguments
from keepwell.lookup import require
from keepwell.operations.configure import configure
from keepwell.store.records import Bank
from keepwell.web.rest.banks import BankBody
from keepwell.web.rest.routing import BANK, Call, Endpoints

endpoints = Endpoints()


class ConfigChange(Arguments):
    updates: BankBody = BankBody()


def _shown(bank: Bank) -> dict[str, Any]:
    missions = dict.fromkeys(("reflect_mission", "retain_mission"), bank.mission or None)
    return {"bank_id": bank.name, "config": missions, "overrides": missions if bank.mission else {}}


@endpoints.on("GET", BANK + "/config")
async def get_bank_config(call: Call, _: Arguments) -> Any:
    """Show a bank's one mission, under both of the names that clients know."""
    async with call.services.database.read() as db:
        return _shown(await require(call.services, db, call.bank))


@endpoints.on("PATCH", BANK + "/config", ConfigChange)
async def change_bank_config(call: Call, body: ConfigChange) -> Any:
    """Change a bank, as PUT on it does."""
    bank, _, masker = await configure(call.services, call.bank, body.updates.with_one_mission())
    return _shown(bank) | masker.notice

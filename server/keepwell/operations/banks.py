"""Finding, creating, renaming and deleting banks."""

from dataclasses import replace

from keepwell.exceptions import Conflict
from keepwell.lookup import require
from keepwell.services import Services
from keepwell.store import banks, keys, vectors
from keepwell.store.records import Bank
from keepwell.text.bank_names import check_bank_name


async def list_banks(services: Services) -> list[Bank]:
    async with services.database.read() as db:
        return [bank for bank in await banks.every(db) if services.caller.sees(bank.name)]


async def get_bank(services: Services, name: str) -> Bank:
    async with services.database.read() as db:
        return await require(services, db, name)


async def rename(services: Services, name: str, new_name: str) -> None:
    services.caller.require("admin", check_bank_name(new_name))
    async with services.writing(name, "rename") as writer:
        writer.subject = new_name
        bank, taken = writer.bank, await banks.find(writer.db, new_name)
        if taken and taken.id != bank.id:
            raise Conflict(f"A bank named '{taken.name}' already exists. Choose another name.")
        await banks.update(writer.db, replace(bank, name=new_name))
        await keys.follow_rename(writer.db, name, new_name)


async def delete(services: Services, name: str) -> int:
    """Erase a bank with all that it holds, and count the memories that went."""
    async with services.writing(name, "delete bank") as writer:
        await banks.delete(writer.db, writer.bank.id)
    if writer.bank.indexed:
        async with services.database.read() as db:
            await vectors.drop_index(db, writer.bank.id)
    return writer.bank.memory_count

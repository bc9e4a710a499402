"""Linked banks: one bank also reads others, as far as the caller's key reaches. Links are not followed further."""

from dataclasses import replace

from keepwell.exceptions import InvalidInput, NotFound
from keepwell.lookup import linked_banks
from keepwell.services import Services
from keepwell.store import banks
from keepwell.store.ids import parse_id
from keepwell.store.records import Bank

MAX_LINKS = 8


async def linked_to(services: Services, name: str) -> list[Bank]:
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        return await linked_banks(services, db, bank) if bank else []


async def link(services: Services, name: str, other: str) -> None:
    """Either bank is created if need be."""
    if name.lower() == other.lower():
        raise InvalidInput("A bank cannot be linked to itself.")
    async with services.writing(other, "link", create=True) as target:
        pass
    async with services.writing(name, "link", create=True) as writer:
        links = [
            number
            for number in writer.bank.links
            if number != target.bank.id and await banks.get(writer.db, number)
        ]
        if len(links) >= MAX_LINKS:
            raise InvalidInput(f"A bank can be linked to {MAX_LINKS} others at most. Unlink one first.")
        await banks.update(writer.db, replace(writer.bank, links=[*links, target.bank.id]))


async def unlink(services: Services, name: str, other: str) -> None:
    async with services.writing(name, "unlink") as writer:
        gone = {
            bank.id
            for bank in await linked_banks(services, writer.db, writer.bank)
            if bank.name.lower() == other.lower()
        }
        if not gone:
            raise NotFound(f"Bank '{name}' is not linked to '{other}'.")
        await banks.update(
            writer.db, replace(writer.bank, links=[n for n in writer.bank.links if n not in gone])
        )


async def chosen_bank(services: Services, name: str, wanted: str | None) -> str:
    """The bank that a retain's `bank` argument picks."""
    if wanted is None or wanted.lower() == name.lower():
        return name
    linked = [bank.name for bank in await linked_to(services, name)]
    if wanted.lower() not in map(str.lower, linked):
        choices = f"It is linked to: {', '.join(linked)}." if linked else "It has no links: leave `bank` out."
        raise InvalidInput(f"`bank`: '{name}' is not linked to {wanted[:128]!r}. {choices}")
    return wanted


async def home_of(services: Services, name: str, record: str) -> str:
    """The bank that holds the record with this id: a linked one, or else this one."""
    reference = parse_id(record)
    linked = await linked_to(services, name) if reference else []
    return next((bank.name for bank in linked if reference and bank.tag == reference.tag), name)

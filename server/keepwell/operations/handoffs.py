"""Writing handoffs: one is made for a captured conversation, and each retires those that it replaces."""

from collections.abc import Sequence
from dataclasses import replace

from keepwell.exceptions import InvalidInput
from keepwell.operations import indexing
from keepwell.operations.entities import unlink_entities
from keepwell.operations.intake import Intake, Item
from keepwell.operations.recap import recap
from keepwell.search.handoffs import place_of, replaces
from keepwell.store import memories
from keepwell.store.banks import Writer
from keepwell.store.ids import not_found, number_of
from keepwell.store.records import Memory, Trait, document_bounds, memory_id, neighbour, position_of

# Of a long conversation, only this many memories are read from its start and from its end.
OPENING_READ = 10
ENDING_READ = 300


async def record(writer: Writer, intake: Intake) -> list[Memory]:
    """Bring the handoffs up to date with a write. Gives those that were made, which have no vector yet."""
    conversations: dict[str, Memory] = {}
    for item, own in intake.by_item:
        if item.kind == "handoff":
            await retire(writer, await _named(writer, item.replaces))
            await _replace_earlier(writer, own[0])
        elif item.document_id and _wants_handoff(item, own[-1]):
            conversations[item.document_id] = own[-1]
    made = [await _make(writer, name, last) for name, last in conversations.items()]
    return [handoff for handoff in made if handoff]


async def retire(writer: Writer, ended: Sequence[Memory]) -> None:
    """They stay as history, for `read`, `as_of` and the export."""
    ended = [each for each in ended if not each.retired_at]
    if ended:
        await memories.retire(writer, ended, writer.now)
        await unlink_entities(writer, ended)


def _wants_handoff(item: Item, last: Memory) -> bool:
    """A hook names its agent, and says so if that agent has just retained a handoff of its own."""
    return last.origin == "captured" and "agent" in item.metadata and not item.metadata.get("handed_off")


async def _named(writer: Writer, records: Sequence[str]) -> list[Memory]:
    named: dict[int, Memory] = {}
    for each in records:
        if number_of(writer.bank, "mem", each) is None and number_of(writer.bank, "obs", each) is None:
            raise not_found(writer.bank, each)
        found = await memories.get(writer.db, writer.bank.id, [number_of(writer.bank, "mem", each) or 0])
        if not found or found[0].kind != "handoff":
            raise InvalidInput(
                f"A handoff replaces only handoffs, and {each} is none. Retain that change as a note of its own."
            )
        named[found[0].id] = found[0]
    return list(named.values())


async def _replace_earlier(writer: Writer, new: Memory) -> None:
    standing = await memories.handoffs(writer.db, writer.bank.id)
    others = [each for each in standing if each.id != new.id]
    is_late = len(others) < len(standing) and any(replaces(each, new) for each in others)
    await retire(writer, [new] if is_late else [each for each in others if replaces(new, each)])


async def _make(writer: Writer, conversation: str, last: Memory) -> Memory | None:
    db, bank = writer.db, writer.bank.id
    first, length = document_bounds(last.id)[0], position_of(last.id) + 1
    positions = sorted({*range(min(OPENING_READ, length)), *range(max(length - ENDING_READ, 0), length)})
    parts = await memories.get(db, bank, [neighbour(first, position) for position in positions])
    parts = [part for part in parts if not part.retired_at]
    found = recap(parts, _paths(parts))
    if found is None:
        return None
    place = place_of(last)
    known = {"project": place.project, "branch": place.branch, "agent": place.agent}
    metadata = {name: value for name, value in known.items() if value}
    draft = replace(
        last,
        id=memory_id(writer.number()),
        serial=writer.serial(),
        version=None,
        type="experience",
        kind="handoff",
        said_at=found.said_at,
        traits=Trait.KIND_GIVEN,
        speaker=None,
        role=None,
        text=found.text,
        source=None,
        heading=None,
        metadata=metadata | {"conversation": conversation, "began": parts[0].said_at.isoformat()},
    )
    others = await memories.handoffs(db, bank)
    if any(replaces(each, draft) for each in others):
        return None
    replaced = [each for each in others if replaces(draft, each)]
    # One is made after every answer. The conversation's earlier one holds only quotes, and is not kept.
    drafts = [e for e in replaced if e.origin == "captured" and place_of(e).conversation == conversation]
    if drafts:
        await unlink_entities(writer, drafts)
        await memories.erase(writer, drafts)
    await retire(writer, [each for each in replaced if each not in drafts])
    handoff, terms = indexing.analyse(draft, draft.said_at)
    await indexing.store(writer, [(handoff, terms)])
    await memories.link(db, bank, "derived", [(handoff.id, part.id) for part in found.quoted])
    return handoff


def _paths(parts: Sequence[Memory]) -> list[str]:
    """The paths that the conversation changed, in the order in which it first did."""
    given = (part.metadata.get("paths") for part in parts)
    paths = (path for each in given if isinstance(each, list) for path in each if isinstance(path, str))
    return list(dict.fromkeys(" ".join(path.split()) for path in paths))

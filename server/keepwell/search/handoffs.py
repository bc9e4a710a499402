"""Which handoffs count, and which of them a conversation should start with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from keepwell.store import memories
from keepwell.store.database import Session
from keepwell.store.records import Memory


@dataclass(frozen=True)
class Place:
    """Where work is done. A handoff has these in its metadata, as far as its writer knew them."""

    project: str | None = None
    branch: str | None = None
    agent: str | None = None
    conversation: str | None = None


ANYWHERE = Place()


def place_of(memory: Memory) -> Place:
    given = (memory.metadata.get(name) for name in ("project", "branch", "agent", "conversation"))
    return Place(*(value if isinstance(value, str) and value else None for value in given))


def replaces(new: Memory, old: Memory) -> bool:
    """A handoff replaces those of its branch that its writer could have seen.

    So conversations that ran at the same time keep one each, and so do different agents.
    """
    here, there = place_of(new), place_of(old)
    is_same_branch = here.branch == there.branch or (there.branch is None and old.origin != "captured")
    is_same_work = _agree(here.project, there.project) and _agree(here.agent, there.agent)
    if not (is_same_branch and is_same_work and set(new.tags) == set(old.tags)):
        return False
    if here.conversation and here.conversation == there.conversation:
        return new.serial > old.serial
    return (_began(new), new.serial) > (old.said_at, old.serial)


def _agree(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other


def _began(handoff: Memory) -> datetime:
    """When the conversation that it was quoted from began."""
    try:
        return min(datetime.fromisoformat(handoff.metadata["began"]).astimezone(UTC), handoff.said_at)
    except (KeyError, TypeError, ValueError, OverflowError):
        return handoff.said_at


async def current(db: Session, bank: int, here: Place = ANYWHERE) -> list[Memory]:
    """The handoffs that count, the most useful for work in this place first."""
    found = await memories.handoffs(db, bank)
    # A merge of banks brings handoffs together that no write has compared.
    by_branch: defaultdict[str | None, list[Memory]] = defaultdict(list)
    for each in found:
        by_branch[place_of(each).branch].append(each)
    found = [old for old in found if not any(replaces(new, old) for new in by_branch[place_of(old).branch])]
    return _ordered([each for each in found if _agree(here.project, place_of(each).project)], here)


def is_for(handoff: Memory, branch: str | None) -> bool:
    return place_of(handoff).branch in (branch, None)


def leading_branch(found: Sequence[Memory], here: Place) -> str | None:
    """The caller's if that has a handoff, or else that of the newest."""
    branches = [place_of(each).branch for each in sorted(found, key=lambda each: each.said_at, reverse=True)]
    return here.branch if here.branch and here.branch in branches else next(filter(None, branches), None)


def _ordered(found: Sequence[Memory], here: Place) -> list[Memory]:
    """On the leading branch, what an agent wrote comes before what was quoted."""
    branch = leading_branch(found, here)

    def rank(handoff: Memory) -> tuple[bool, bool, bool]:
        if not is_for(handoff, branch):
            return True, True, True
        is_anothers = here.conversation is None or place_of(handoff).conversation != here.conversation
        return False, handoff.origin == "captured", is_anothers

    return sorted(found, key=rank)

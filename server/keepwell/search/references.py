"""Commits and tickets that a query names by hash or by number. They are looked up, and lead the results."""

import re
from collections.abc import Sequence

from keepwell.beliefs.later import LaterFinder
from keepwell.search.listing import results_for
from keepwell.search.results import CERTAIN, Result
from keepwell.store import listing
from keepwell.store.database import Session
from keepwell.store.filters import Filter
from keepwell.store.records import Bank, Memory
from keepwell.vocabulary import COMMIT

SHORTEST_HASH = 7
MOST_REFERENCES = 4
MOST_READ = 200

_HASH = re.compile(rf"(?<![\w-])[0-9a-f]{{{SHORTEST_HASH},64}}(?![\w-])", re.IGNORECASE)
_NUMBER = re.compile(r"(?:#|\b(?:PR|MR|pull request|merge request|issue) ?#?)(\d{1,9})\b", re.IGNORECASE)


def references_in(text: str) -> list[str]:
    """Hashes in lower case, and numbers as `#123`."""
    found = [*map(str.lower, _HASH.findall(text)), *(f"#{number}" for number in _NUMBER.findall(text))]
    return list(dict.fromkeys(found))


async def referred_to(
    db: Session, banks: Sequence[Bank], only: Filter, references: list[str]
) -> list[Result]:
    """The commit with such a hash, and then the memories that cite one of the references."""
    references = references[:MOST_REFERENCES]
    starts = [each if each.startswith("#") else each[:SHORTEST_HASH] for each in references]
    finder = LaterFinder(db, banks, only)
    results = []
    for bank in banks:
        citing = []
        for memory in await listing.citing(db, bank.id, only, starts, MOST_READ):
            cited = [reference for reference in references if _cites(memory, reference)]
            if cited:
                citing.append((memory, CERTAIN, f"exact: {', '.join(cited)}"))
        results += await results_for(finder, bank, citing)
    return sorted(results, key=lambda result: not any(_is_commit(result.memory, each) for each in references))


def _is_commit(memory: Memory, reference: str) -> bool:
    """Whether it is the commit with this hash, or the one whose subject or merge gives this number."""
    if COMMIT not in memory.metadata:
        return False
    subject = memory.text.partition(". ")[0]
    return any(_agree(each, reference) for each in references_in(f"{memory.context} {subject}"))


def _cites(memory: Memory, reference: str) -> bool:
    # A plain number or word can look like a hash, so it counts only as a commit's own.
    if reference.isdigit() or reference.isalpha():
        return _agree(str(memory.metadata.get(COMMIT, "#")), reference)
    return any(_agree(each, reference) for each in references_in(f"{memory.context or ''} {memory.text}"))


def _agree(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return longer == shorter or (
        len(shorter) >= SHORTEST_HASH and shorter[0] != "#" and longer.startswith(shorter)
    )

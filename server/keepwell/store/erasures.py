"""Queries for erasing: where words are, what goes with a memory, and the hashes that are left."""

from collections.abc import AsyncIterator, Collection, Sequence

from sqlalchemy import (
    BigInteger,
    LargeBinary,
    Table,
    Text,
    all_,
    any_,
    cast,
    exists,
    func,
    literal,
    or_,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from keepwell.store import rows
from keepwell.store.bank_indexes import FOLDED, WORDED, own, words_in, words_of_row
from keepwell.store.database import Session
from keepwell.store.expressions import BANK, Condition
from keepwell.store.expressions import columns as columns_of
from keepwell.store.records import Bank, Memory
from keepwell.store.tables import erasures, memories, mental_model_versions, metadata, requests
from keepwell.text.erasing import Words

MAX_SOUGHT = 50  # With more sentences to look for and no index, reading every row is quicker.
AT_ONCE = 8  # With many more sentences in one statement, the planner would leave the index alone.
SOME = 100
WORDS_SOUGHT = 6  # of each sentence; the longest, which tend to be the rarest


async def add(db: Session, bank: int, digests: Collection[bytes]) -> None:
    given = select(literal(bank), func.unnest(literal(list(digests), ARRAY(LargeBinary))))
    await db.run(insert(erasures).from_select(["bank", "digest"], given).on_conflict_do_nothing())


async def remove(db: Session, bank: int, digests: Collection[bytes]) -> None:
    await rows.remove(db, "erasures", bank, "digest", digests)


async def among(db: Session, bank: int, digests: Collection[bytes]) -> set[bytes]:
    return set(await rows.grouped(db, "erasures", bank, "digest", digests))


_HAS_ANY = select(exists().where(erasures.c.bank == BANK))


async def has_any(db: Session, bank: int) -> bool:
    return bool(await db.value(_HAS_ANY, bank=bank))


async def rows_with(
    db: Session, name: str, bank: Bank, columns: Sequence[str], sentences: Collection[Words]
) -> AsyncIterator[list[rows.Row]]:
    """Pages of at least the rows that have one of these sentences in one of the columns. A row may come twice."""
    table = metadata.tables[name]
    plain = list(map(_plain, sentences))
    searches: list[list[Condition]] = [[]]
    if all(map(_longest, plain)) and bank.indexed and name in WORDED:
        groups = [plain[start : start + AT_ONCE] for start in range(0, len(plain), AT_ONCE)]
        searches = [
            [own(table, bank), _has_all(name, each), _has_longest(table, columns, each)] for each in groups
        ]
    elif all(map(_longest, plain)) and len(set(map(_longest, plain))) <= MAX_SOUGHT:
        searches = [[_has_longest(table, columns, plain)]]
    for conditions in searches:
        async for page in rows.pages(db, name, bank.id, where=conditions):
            yield page


async def some_memories_with(db: Session, bank: Bank, sentence: Words) -> list[Memory]:
    """Of a bank that has its own indexes, up to `SOME` memories that have all of a sentence's words."""
    words = _plain(sentence)
    if not words:
        return []
    has_all = words_of_row("memories").contains(words_in(literal(words, ARRAY(Text))))
    found = (
        select(*columns_of(Memory, memories))
        .where(own(memories, bank), has_all)
        .cte()
        .prefix_with("MATERIALIZED")
    )
    return await db.all(Memory, select(found).limit(SOME))


def _plain(sentence: Words) -> list[str]:
    return [word for word in sentence if word.isascii() and word.isalnum()]


def _longest(words: list[str]) -> str:
    """Folding the case turns "ß" into "ss" and a ligature into "f" and a letter, which the database would not find."""
    return max(" ".join(words).replace("ss", " ").replace("f", " ").split(), key=len, default="")


def _has_longest(table: Table, columns: Sequence[str], sentences: list[list[str]]) -> Condition:
    patterns = literal(list({f"%{_longest(words)}%" for words in sentences}), ARRAY(Text))
    return or_(
        *(func.lower(cast(table.c[column], Text).collate("C")).like(any_(patterns)) for column in columns)
    )


def _has_all(name: str, sentences: list[list[str]]) -> Condition:
    """Whether a row may have all the words of one of the sentences, which the bank's index can tell."""
    wanted = [[FOLDED], *(sorted(words, key=len)[-WORDS_SOUGHT:] for words in sentences)]
    return or_(*(words_of_row(name).contains(words_in(literal(words, ARRAY(Text)))) for words in wanted))


async def drop_model_versions(db: Session, bank: int, memories: Collection[int]) -> None:
    """Those whose writer was shown one of these memories."""
    versions = mental_model_versions
    shown = versions.c.memories.overlap(literal(list(memories), ARRAY(BigInteger)))
    await db.run(versions.delete().where(versions.c.bank == bank, shown))


async def release_requests(db: Session, bank: Bank, gone: Collection[int], changed: Collection[int]) -> None:
    """A request with an operation id is still known as a retry. Without one, the same words are a new retain."""
    gone_ids = literal(list(gone), ARRAY(BigInteger))
    touched = requests.c.memories.overlap(literal([*gone, *changed], ARRAY(BigInteger)))
    theirs = (own(requests, bank), touched)
    await db.run(requests.delete().where(*theirs, requests.c.key == requests.c.digest))
    memory = func.unnest(requests.c.memories).column_valued("memory")
    left = func.array(select(memory).where(memory != all_(gone_ids)).correlate(requests).scalar_subquery())
    await db.run(requests.update().where(*theirs).values(memories=left))

"""The keyword lane, which lets only the rarer terms nominate, against BM25 of every memory."""

from datetime import UTC, datetime

import numpy as np
import pytest

from keepwell.search.keyword import Keywords
from keepwell.search.query import read_query
from keepwell.store.postings import ENTRY, Posting
from keepwell.store.records import Bank, memory_id

NOW = datetime.now(UTC)
LENGTH = 12


def posting(chance, size, share):
    numbers = np.unique(chance.integers(1, size, round(size * share) + 1))
    entries = np.zeros(len(numbers), ENTRY)
    entries["memory"] = numbers * memory_id(1)
    entries["count"] = chance.geometric(0.95, len(numbers))
    entries["length"] = LENGTH // 2 + numbers % LENGTH
    return Posting(len(entries), entries.tobytes())


@pytest.mark.parametrize(("size", "least"), [(10_000, 1), (1_000_000, 0.95)])
def test_the_best_ten_by_bm25_are_nominated(size, least):
    chance = np.random.default_rng(size)
    bank = Bank(1, "", "", b"", "", "", {}, [], size, size, size, size * LENGTH, False, NOW, NOW)
    kept = []
    for _ in range(40):
        shares = 10 ** chance.uniform(-3.5, -1.2, chance.integers(2, 7))
        found = {f"term{n}": posting(chance, size, share) for n, share in enumerate(shares)}
        keywords = Keywords(read_query("anything", NOW), found, bank)
        holders = np.unique(np.concatenate([each.ids for each in found.values()]))
        best = np.sort(keywords.by_term(holders).sum(axis=0))[-10:]
        nominated = np.sort(keywords.by_term(keywords.nominate(50, None)).sum(axis=0))[-10:]
        kept.append(np.mean(nominated >= best[0]))
    assert np.mean(kept) >= least

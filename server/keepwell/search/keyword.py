"""The keyword lane: BM25 of a memory, of the turns around it and of its document."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from keepwell.search.query import Query
from keepwell.store.postings import Posting
from keepwell.store.records import Bank, document_bounds

Ids = NDArray[np.int64]
Scores = NDArray[np.float64]

# The usual BM25 constants, with less length normalization than for web pages: memories are short.
K1 = 1.2
B = 0.5
WINDOW = (-2, 1)  # the turns that set the scene for one, relative to it
DOCUMENT_K1 = 3.0
# Rarer terms nominate memories until this many entries are spent. The common ones only add to scores.
NOMINATING_ENTRIES = 6000
# Or this many for each of a large bank's memories. Of a million, 6000 entries keep only 75% of BM25's top 10.
NOMINATING_SHARE = 0.04


class _Term:
    def __init__(self, posting: Posting, bank: Bank) -> None:
        self.ids = posting.ids
        self.idf = idf(posting.holders, bank)
        self.find = posting.find
        self._entries = posting.entries
        self._mean_length = max(bank.term_count, 1) / max(bank.memory_count, 1)

    def bm25(self, places: NDArray[np.intp] | slice) -> Scores:
        count, length = self._entries["count"][places], self._entries["length"][places]
        scores: Scores = self.idf * count * (K1 + 1) / (count + K1 * (1 - B + B * length / self._mean_length))
        return scores

    def bm25_of(self, ids: Ids) -> Scores:
        places, holds = self.find(ids)
        return np.where(holds, self.bm25(places), 0)

    def places_of(self, ids: Ids) -> NDArray[np.intp]:
        places, holds = self.find(ids)
        return places[holds]

    def between(self, first: Ids, last: Ids, k1: float) -> Scores:
        """BM25 of the memories from `first` to `last` as one text, each holder counting once."""
        holders = self.ids.searchsorted(last, "right") - self.ids.searchsorted(first)
        scores: Scores = self.idf * holders * (k1 + 1) / (holders + k1)
        return scores


def idf(holders: int, bank: Bank) -> float:
    return math.log(1 + (max(bank.memory_count - holders, 0) + 0.5) / (holders + 0.5))


class Keywords:
    """The query's terms that the bank has, rarest first."""

    def __init__(self, query: Query, postings: Mapping[str, Posting] | None, bank: Bank) -> None:
        """`postings` is None if the lane is off."""
        self.is_searched = postings is not None
        postings = postings or {}
        self.terms = sorted(postings, key=lambda term: postings[term].holders)
        self._terms = [_Term(postings[term], bank) for term in self.terms]
        self.idfs = np.array([term.idf for term in self._terms])
        self._allowance = max(NOMINATING_ENTRIES, NOMINATING_SHARE * bank.memory_count)
        self.unknown_idf = idf(1, bank)
        unknown = sum(term not in postings for term in query.terms)
        # What a memory with every term would score, were the unknown ones as rare as a term can be.
        self.ideal = max(float(self.idfs.sum()) + unknown * self.unknown_idf, 1e-9)

    def nominate(self, limit: int, among: Ids | None) -> Ids:
        """The best memories by their own words and their neighbours', best first."""
        ids: list[Ids] = []
        scores, spent = [], 0
        for term in self._terms:
            places = slice(None) if among is None else term.places_of(among)
            spent += len(term.ids[places])
            if ids and spent > self._allowance:
                break
            ids.append(term.ids[places])
            scores.append(term.bm25(places))
        if not ids:
            return np.empty(0, np.int64)
        holders, owner = np.unique(np.concatenate(ids), return_inverse=True)
        own = np.bincount(owner, np.concatenate(scores), len(holders)).astype(float)
        for term in self._terms[len(ids) :]:
            own += term.bm25_of(holders)
        adjacent = np.diff(holders) == 1
        total = own.copy()
        total[1:] += adjacent * own[:-1] / 2
        total[:-1] += adjacent * own[1:] / 2
        return holders[np.lexsort((-holders, -total))[:limit]]

    def by_term(self, ids: Ids) -> Scores:
        """BM25 with a row for each term and a column for each memory."""
        return np.array([term.bm25_of(ids) for term in self._terms]).reshape(len(self._terms), len(ids))

    def of_window(self, ids: Ids) -> Scores:
        return self._between(ids + WINDOW[0], ids + WINDOW[1], K1)

    def of_document(self, ids: Ids) -> Scores:
        first, last = document_bounds(ids)
        return self._between(first, last, DOCUMENT_K1)

    def _between(self, first: Ids, last: Ids, k1: float) -> Scores:
        return sum((term.between(first, last, k1) for term in self._terms), np.zeros(len(first)))

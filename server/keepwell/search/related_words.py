"""How close in meaning a memory's words are to a query's, so that "pets" counts for "puppy".

`server/training/word_vectors.py` writes the table. It is English, and serves with any embedder.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keepwell.text.terms import terms

TABLE_FILE = Path(__file__).with_name("word_vectors.npz")
UNIT = 48  # the length of a vector in the table, whose small whole numbers compress well
UNRELATED = 0.25  # any text has some word this close
ENGLISH_FROM = 0.7  # the share of a text's words that are known
PUNCTUATION = ".,;:!?()\"'*"
CODE = re.compile(r"[\d_/\\.`=<>{}@#-]")


@cache
def _table() -> tuple[dict[str, int], NDArray[np.int8]]:
    """The row of each term, and the vectors. Row 0 is all zeros, and stands for every unknown term."""
    with np.load(TABLE_FILE) as stored:
        known = stored["terms"].tobytes().decode().split()
        return {term: row for row, term in enumerate(known, 1)}, stored["vectors"]


@lru_cache(maxsize=1024)
def _rows_of(text: str) -> NDArray[np.int32]:
    """The same memories lead again and again while somebody works on one subject."""
    rows, _ = _table()
    return np.array([0, *{rows.get(term, 0) for term in terms(text)}], np.int32)


def closeness(asked: Sequence[str], texts: Sequence[str]) -> NDArray[np.float64]:
    """A row for each term that is asked and a column for each text: how close the text's closest term is."""
    if not asked or not texts:
        return np.zeros((len(asked), len(texts)))
    rows, vectors = _table()
    held = [_rows_of(text) for text in texts]
    starts = np.cumsum([0, *map(len, held[:-1])])
    asked_vectors = vectors[[rows.get(term, 0) for term in asked]].astype(np.float32)
    distinct, places = np.unique(np.concatenate(held), return_inverse=True)
    held_vectors = vectors[distinct].astype(np.float32)
    # A product this small is quicker without the linear algebra library's threads.
    cosines = np.einsum("ad,hd->ah", asked_vectors, held_vectors) / UNIT**2
    closest = np.maximum.reduceat(cosines[:, places], starts, axis=1).astype(float)
    return np.asarray((closest - UNRELATED).clip(0) / (1 - UNRELATED))


def foreign_share(texts: Sequence[str]) -> float:
    """The share of the texts that are not in English, as judged by how many of their words the table lacks.

    Names and code belong to no language, so words with a capital, a digit or a symbol in them are left out.
    """
    rows, _ = _table()
    foreign = 0
    for text in texts:
        words = [word.strip(PUNCTUATION) for word in text.split()]
        plain = [word for word in words if word == word.lower() and not CODE.search(word)]
        found = [terms(word) for word in plain if len(word) > 2 or not word.isascii()]
        known = sum(all(term in rows for term in own) for own in found)
        foreign += known < ENGLISH_FROM * len(found)
    return foreign / len(texts)

"""Write the table of word vectors that recall uses to find related words: `python -m training.word_vectors`.

The words are the default embedder's own vocabulary and the words of the training timelines. Each is embedded
by itself, and the vectors are centred and rounded to small whole numbers.
"""

import asyncio
import json
import re
from collections import Counter

import numpy as np

from keepwell.models.cache import cache_entry
from keepwell.models.defaults import EMBEDDING_MODEL, default_cache
from keepwell.models.embedder import LocalEmbedder
from keepwell.models.network import TOKENIZER_FILE
from keepwell.search.related_words import TABLE_FILE, UNIT
from keepwell.text.terms import terms
from training.timelines import read_timelines

WORD = re.compile(r"[a-z]{2,}")


def spellings() -> dict[str, str]:
    """Each term with its commonest word. The vocabulary is in order of frequency."""
    tokenizer = cache_entry("embedding", EMBEDDING_MODEL, default_cache()) / TOKENIZER_FILE
    vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    notes = [note["text"] for timeline in read_timelines("train").values() for note in timeline]
    used = Counter(word for note in notes for word in WORD.findall(note.lower()))
    words = [*filter(WORD.fullmatch, vocabulary), *(word for word, _ in used.most_common())]
    found: dict[str, str] = {}
    for word in words:
        for term in terms(word):
            found.setdefault(term, word)
    return found


def main() -> None:
    embedder = LocalEmbedder(EMBEDDING_MODEL, default_cache())
    words = spellings()
    vectors = asyncio.run(embedder.embed(list(words.values())))
    vectors -= vectors.mean(axis=0)
    vectors *= UNIT / np.linalg.norm(vectors, axis=1, keepdims=True)
    table = np.vstack([np.zeros(embedder.dimensions), vectors]).round().astype(np.int8)
    np.savez_compressed(TABLE_FILE, terms=np.frombuffer(" ".join(words).encode(), np.uint8), vectors=table)
    print(f"Wrote {len(words):,} terms to {TABLE_FILE}")


if __name__ == "__main__":
    main()

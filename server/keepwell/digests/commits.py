"""Chooses the commits worth keeping. A message is kept whole, as its subject and its reason need each other."""

import re

from keepwell.digests.cues import CHOOSES, CHORES, CUES, MECHANICAL, MENDS, MERGED_REQUEST, TRAILER
from keepwell.text.sentences import sentence_spans
from keepwell.vocabulary import Kind

LONGEST_SUBJECT = 200
LONGEST_PASSAGE = 700  # characters of body; with the subject, that still makes one memory
MOST_PASSAGES = 4
FEWEST_SUBJECT_WORDS = 3
FEWEST_REASON_WORDS = 8


def commit_statements(message: str) -> list[tuple[str, Kind]]:
    """Nothing for a chore; otherwise the message, in passages that each open with its subject."""
    if MECHANICAL.match(message):
        return []
    subject, _, body = TRAILER.sub("", MERGED_REQUEST.sub("", message)).strip().partition("\n")
    subject = " ".join(subject.split())[:LONGEST_SUBJECT]
    is_slight = len(subject.split()) < FEWEST_SUBJECT_WORDS or CHORES.match(subject)
    if is_slight and len(body.split()) < FEWEST_REASON_WORDS:
        return []
    texts = [f"{_closed(subject)} {passage}".strip() for passage in _passages(body)]
    return [(text, _kind(text)) for text in texts]


def _passages(body: str) -> list[str]:
    passages = [""]
    for start, end in sentence_spans(body):
        sentence = _closed(" ".join(body[start:end].split())[:LONGEST_PASSAGE])
        if passages[-1] and len(passages[-1]) + len(sentence) > LONGEST_PASSAGE:
            passages.append("")
        passages[-1] = f"{passages[-1]} {sentence}".strip()
    return passages[:MOST_PASSAGES]


def _closed(sentence: str) -> str:
    return f"{sentence}." if re.search(r"[\w`)\"']\Z", sentence) else sentence


def _kind(text: str) -> Kind:
    if MENDS.match(text):
        return "failure"
    return "decision" if CHOOSES.search(text) or CUES["decided"].search(text) else "event"

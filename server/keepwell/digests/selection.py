"""Chooses the sentences of a conversation that are worth keeping, with a linear model.

`python -m training.digests` fits the weights.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from keepwell.digests.cues import (
    BREAK,
    CODE_SPAN,
    CUES,
    IDENTIFIER,
    INJECTED,
    LEADING,
    NOT_PROSE,
    OUTPUT_LINE,
    REPLIES,
)
from keepwell.text.lexicon import STOP_WORDS
from keepwell.text.sentences import sentence_spans
from keepwell.text.terms import terms
from keepwell.vocabulary import Kind, Vector

FEWEST_WORDS = 3
LONGEST_CLAIM = 500  # characters
LENGTHS = (5, 8, 12, 18, 26)  # in words
LEAST_PROSE = 0.6  # the share of letters and spaces below which a line is code or data
ECHO = 0.4  # the share of its terms that a sentence shares with a turn that says it again
NEARBY = 2000  # characters of the turns on either side that are looked at
MOST_SENTENCES = 80  # of one turn; more is a pasted document, of which the two ends are the speaker's own


@dataclass(frozen=True)
class ChatTurn:
    role: str
    text: str


@dataclass(frozen=True)
class Sentence:
    turn: int
    role: str
    text: str
    cues: frozenset[str]


def sentences_of(conversation: Sequence[ChatTurn]) -> list[Sentence]:
    """What the user and the assistant said in prose, in order."""
    return [
        sentence
        for index, turn in enumerate(conversation)
        if turn.role in ("user", "assistant")
        for sentence in _of_turn(conversation, index)
    ]


def _of_turn(conversation: Sequence[ChatTurn], index: int) -> Iterator[Sentence]:
    turn = conversation[index]
    before = conversation[index - 1].text[-NEARBY:] if index else ""
    after = conversation[index + 1] if index + 1 < len(conversation) else ChatTurn("", "")
    terms_before = set(terms(before))
    terms_after = set(terms(after.text[:NEARBY]))
    setting = _setting(before, after)
    texts = _prose(turn.text)
    wordings = [_wording(text) for text in texts]
    for place, text in enumerate(texts):
        if _could_be_kept(text):
            own = set(terms(text))
            position = {
                "opens_turn": place == 0,
                "closes_turn": place == len(texts) - 1,
                "echo": len(own & terms_before) > ECHO * len(own),
                "echoed": len(own & terms_after) > ECHO * len(own),
            }
            cues = wordings[place] | setting | _holding(position)
            cues |= {f"after_{cue}" for cue in wordings[place - 1] & LEADING if place}
            cues |= {f"proposal_{reply}" for reply in setting & REPLIES.keys() if "proposal" in cues}
            yield Sentence(index, turn.role, text, frozenset(cues))


def _prose(text: str) -> list[str]:
    """In a chat nobody wraps lines, so each ends a sentence."""
    for pattern in (INJECTED, NOT_PROSE, OUTPUT_LINE):
        text = pattern.sub("\n", text)
    found = [
        " ".join(line[start:end].replace("**", "").split())
        for line in BREAK.split(text)
        for start, end in sentence_spans(line)
    ]
    half = MOST_SENTENCES // 2
    return found[:half] + found[half:][-half:]


def _could_be_kept(text: str) -> bool:
    if len(text) > LONGEST_CLAIM or len(text.split()) < FEWEST_WORDS or text.endswith(("?", "？")):
        return False
    words = CODE_SPAN.sub("code", text)
    return sum(letter.isalpha() or letter == " " for letter in words) >= LEAST_PROSE * len(words)


def _wording(text: str) -> set[str]:
    plain = CODE_SPAN.sub("code", text[:LONGEST_CLAIM]).replace("’", "'")
    words = re.findall(r"\w+", plain.lower().replace("'", ""))
    shape = {f"over_{length}_words": len(words) > length for length in LENGTHS} | {
        "identifier": bool(IDENTIFIER.search(text[:LONGEST_CLAIM])),
        "figure": any(map(str.isdigit, plain)),
        "introduces": text.endswith(":"),
        "clauses": bool(re.search(r"[,;:—] ", plain)),
    }
    cues = _holding(shape) | {name for name, wording in CUES.items() if wording.search(plain)}
    cues |= {f"word_{word}" for word in words if word in STOP_WORDS}
    return cues | {f"first_{word if word in STOP_WORDS else 'content'}" for word in words[:1]}


def _setting(before: str, after: ChatTurn) -> set[str]:
    """What the turns on either side show of this one."""
    opening = after.text.lstrip()[:200].replace("’", "'")
    replies = {name: after.role == "user" and bool(reply.match(opening)) for name, reply in REPLIES.items()}
    return _holding(replies) | _holding(
        {
            "answers_question": "?" in before[-200:],
            "answers_proposal": bool(CUES["proposal"].search(before[-400:])),
            "acknowledged": after.role == "assistant" and bool(CUES["assent"].match(opening)),
        }
    )


def _holding(cues: dict[str, bool]) -> set[str]:
    return {name for name, holds in cues.items() if holds}


KINDS: tuple[Kind, ...] = ("decision", "constraint", "preference", "failure", "fact")
WEIGHTS_FILE = "weights.json"
# Set so that precision and the share of decisions and constraints kept come out about equal in
# cross-validation. A missed decision or constraint costs more than a missed fact.
KEEP_FROM = 0.68
KEEP_BINDING_FROM = 0.42


@dataclass(frozen=True)
class Selector:
    """`weights` has a row for each feature. Its columns are the log-odds of keeping, then those of each kind."""

    cues: Sequence[str]
    weights: Vector

    def choose(self, sentences: Sequence[Sentence], embeddings: Vector | None) -> list[Kind | None]:
        """Each sentence's kind, or None if it is not worth keeping."""
        scores = features(self.cues, sentences, embeddings) @ self.weights
        worth, kinds = 1 / (1 + np.exp(-scores[:, 0])), softmax(scores[:, 1:])
        binding = kinds[:, KINDS.index("decision")] + kinds[:, KINDS.index("constraint")]
        kept = worth >= KEEP_FROM + (KEEP_BINDING_FROM - KEEP_FROM) * binding
        return [KINDS[kind] if keep else None for keep, kind in zip(kept, kinds.argmax(axis=1), strict=True)]


def features(cues: Sequence[str], sentences: Sequence[Sentence], embeddings: Vector | None) -> Vector:
    """The same columns for the user's sentences and for the assistant's, who mean different things by a word."""
    shown = np.array([[True, *(cue in s.cues for cue in cues)] for s in sentences], np.float32)
    columns = shown if embeddings is None else np.hstack([shown, embeddings])
    by_user = np.array([[sentence.role == "user"] for sentence in sentences], np.float32)
    return np.hstack([columns * by_user, columns * (1 - by_user)])


def softmax(scores: Vector) -> Vector:
    odds: Vector = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


@cache
def selector_for(embedder: str | None) -> Selector | None:
    """The model fitted to this embedder's vectors. `None` names the one that reads cues alone."""
    for fitted in json.loads(files("keepwell.digests").joinpath(WEIGHTS_FILE).read_text()):
        if fitted["embedder"] == embedder:
            return Selector(fitted["cues"], np.array(fitted["weights"], np.float32).T)
    return None

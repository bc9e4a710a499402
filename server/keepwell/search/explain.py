"""Saying why a memory was found, from the signals that scored it."""

import re
from typing import Any

import numpy as np

from keepwell.search import weights
from keepwell.search.ranking import Ranking
from keepwell.search.signals import Signals
from keepwell.secrets.masking import masked_answer
from keepwell.store.ids import public_id
from keepwell.text.terms import is_identifier, terms

# The part of the score to which each signal is credited; the others describe the memory alone.
PARTS = {
    "semantic": ("cosine", "cosine_alone", "claim", "claim_alone", "common", "follows"),
    "keyword": (
        "keyword",
        "coverage",
        "identifier",
        "lacks_identifier",
        "related",
        "related_alone",
        "coverage_alone",
        "first_to_say",
    ),
    "graph": ("speaker", "speaks_of_self", "subject", "alias", "hop", "bridge"),
    "temporal": ("dated", "in_period", "said_near"),
    "context": ("cosine_around", "window", "document", "answers", "document_best", "cosine_earlier"),
}
NOTABLE_COSINE = 0.2
NOTABLE_LIFT = 0.1
NOTABLE_RERANK = 0.5
NOTABLE_RELATED = 0.2
MAX_WORDS = 4
MAX_WORD = 60
_WORD = re.compile(r"\w(?:[^\s,;?!()\"]*\w)?")


def trace(ranking: Ranking) -> list[dict[str, Any]]:
    """Every candidate with its signals, the relevant ones first."""
    relevant = dict.fromkeys(ranking.order.tolist())
    rest = [place for place in range(len(ranking.ids)) if place not in relevant]
    traced = []
    for place in [*relevant, *rest]:
        lanes = _contributions(ranking.signals, place)
        if place in ranking.reranked:
            lanes["rerank"] = ranking.reranked[place]
        signals = {name: round(float(values[place]), 4) for name, values in ranking.signals.values.items()}
        traced.append(
            {
                "id": public_id(ranking.bank, "mem", int(ranking.ids[place])),
                "relevant": place in relevant,
                "odds": round(float(ranking.odds[place]), 3),
                "lanes": lanes,
                "signals": {name: value for name, value in signals.items() if value},
            }
        )
    return traced


def _contributions(signals: Signals, place: int) -> dict[str, float]:
    weighed = {name: weights.WEIGHTS[name] * float(values[place]) for name, values in signals.values.items()}
    return {part: round(sum(weighed.get(name, 0) for name in names), 3) for part, names in PARTS.items()}


class Explainer:
    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self._values = np.stack(list(ranking.signals.values.values()), axis=1)
        self._spelling: dict[str, str] = {}  # of each term, as the query writes it
        for word in _WORD.findall(ranking.query.text)[:200]:
            spelled = terms(word)
            for term in spelled:
                is_whole_word = len(spelled) == 1 or is_identifier(term)
                self._spelling.setdefault(term, word[:MAX_WORD] if is_whole_word else term)

    def why(self, place: int) -> str:
        ranking = self._ranking
        value = dict(zip(ranking.signals.values, self._values[place].tolist(), strict=True))
        step = ranking.signals.via.get(int(ranking.ids[place]))
        link = masked_answer(ranking.bank, step.name) if step and step.name else "cause"
        is_lifted = (
            value["cosine_around"] > value["cosine"] + NOTABLE_LIFT
            or value["window"] > value["keyword"] + 3 * NOTABLE_LIFT
        )
        words = self._matched_words(place)
        reasons = {
            words: words,
            "lacks the identifier asked for": value["lacks_identifier"],
            f"meaning {value['cosine']:.2f}": value["cosine"] >= NOTABLE_COSINE,
            "related words": value["related"] >= NOTABLE_RELATED,
            "a standing rule or preference": place in ranking.rules,
            "about an entity named": value["alias"],
            "said by the person named": value["speaker"],
            f"linked by {link}": step,
            "in the period": value.get("in_period"),
            "gives a time": value.get("dated"),
            "favoured by the reranker": ranking.reranked.get(place, 0) > NOTABLE_RERANK,
            "answers a matching question": value["answers"] > 0.5,
            "next to a match": is_lifted and value["answers"] <= 0.5,
        }
        return "; ".join(reason for reason, applies in reasons.items() if applies) or "in a matching document"

    def _matched_words(self, place: int) -> str:
        scores = self._ranking.signals.matched[:, place].tolist()
        known = self._ranking.candidates.keywords.terms
        matched = [term for term, score in zip(known, scores, strict=True) if score]
        if not matched:
            return ""
        exact = [term for term in matched if is_identifier(term)]
        words = [self._spelling.get(term, term.lstrip("=")) for term in (exact or matched)[:MAX_WORDS]]
        listed = masked_answer(self._ranking.bank, ", ".join(dict.fromkeys(words)))
        return f"exact: {listed}" if exact else f"keywords: {listed}"

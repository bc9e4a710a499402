"""Weighing the signals into one order, and deciding what is relevant at all."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from keepwell.search import weights
from keepwell.search.keyword import Ids, Scores
from keepwell.search.lanes import Candidates
from keepwell.search.query import Query
from keepwell.search.shortlist import Shortlist, measure_shortlist
from keepwell.search.signals import Signals
from keepwell.store.records import Bank

# Ranking compares candidates with each other. Relevance is absolute: a memory's support is its cosine, plus
# more the more of the query's words it has. A word or two in common is chance, hence the square.
COVERAGE_WORTH = 0.5
CLAIM_DISCOUNT = 0.05  # its nearest claim may stand in for it, but the best of several is nearer by chance
PERIOD_WORTH = 0.1
ALIAS_WORTH = 0.3
SUBJECT_WORTH = 0.2  # about what a name that was left out of the query's vector would have added to it
# The best support that an off-topic question finds by chance grows with the bank. This line follows its
# 87th percentile in banks of 8, 30 and 160 of the benchmark's notes; the ceiling spares large banks' answers.
CHANCE_BASE, CHANCE_PER_LOG = 0.16, 0.035
CHANCE_FLOOR, CHANCE_CEILING = 0.24, 0.35
RELATED = 0.2  # enough for the other results, once one has cleared that
MARGIN = 8.0  # in log-odds: what is thousands of times less likely than the best is left out
SMALL_TALK = 3  # terms, the speaker's name among them
STRONG_HOP = 0.25
BEHIND = 0.05  # in log-odds
MOST_RULES = 2
RULES_AFTER = 4  # of the best matches


@dataclass(frozen=True)
class Ranking:
    """One bank's candidates for a query. A candidate's place is its index in each of the arrays."""

    bank: Bank
    query: Query
    candidates: Candidates
    signals: Signals
    shortlist: Shortlist
    odds: Scores  # the log-odds that each candidate answers the query
    order: NDArray[np.intp]  # the places of the relevant candidates, best first
    rules: list[int]  # the places of the standing rules and preferences that bear on the query
    reranked: dict[int, float] = field(default_factory=dict)  # the reranker's part of the odds, by place

    @property
    def ids(self) -> Ids:
        return self.signals.ids

    def cosine(self, place: int) -> float:
        return float(self.signals.values["cosine"][place])

    def is_exact(self, place: int) -> bool:
        """It has an identifier that was asked for, or all of the query's words."""
        values = self.signals.values
        return bool(values["identifier"][place] or values["coverage"][place] > 0.99)

    def is_only_context(self, place: int) -> bool:
        """It was found only for being next to a match."""
        return not self.signals.values["keyword"][place] and self.cosine(place) < RELATED

    def with_rules_ahead(self) -> "Ranking":
        """A rule that bears on the query follows the few best matches, however many others outrank it."""
        others = [place for place in self.order.tolist() if place not in self.rules]
        if not self.rules or len(others) <= RULES_AFTER:
            return self
        least = (self.odds[others[RULES_AFTER - 1]] + self.odds[others[RULES_AFTER]]) / 2
        odds = self.odds.copy()
        odds[self.rules] = np.maximum(odds[self.rules], least)
        return self._with_odds(odds)

    def _with_odds(self, odds: Scores) -> "Ranking":
        return replace(self, odds=odds, order=self.order[np.argsort(-odds[self.order], kind="stable")])

    def shifted(self, shifts: dict[int, float]) -> "Ranking":
        """The ranking with the reranker's part added to the odds of these places."""
        odds = self.odds.copy()
        odds[list(shifts)] += list(shifts.values())
        return replace(self._with_odds(odds), reranked=shifts)


def odds_of(signals: Signals) -> Scores:
    odds = np.full(len(signals.ids), weights.BIAS)
    for name, values in signals.values.items():
        odds += weights.WEIGHTS[name] * values
    return odds


def leading(found: Candidates, signals: Signals, count: int) -> list[int]:
    """The memories to read in full: the best by the signals so far, and those that gave the nearest rules."""
    best = signals.ids[_in_order(found, odds_of(signals))[:count]]
    rules = signals.ids[np.isin(signals.ids, found.rules)]
    return list(dict.fromkeys([*best.tolist(), *rules.tolist()]))


def rank(bank: Bank, query: Query, found: Candidates, signals: Signals, shortlist: Shortlist) -> Ranking:
    more = measure_shortlist(query, found, signals, shortlist, odds_of(signals))
    signals = replace(signals, values=signals.values | more)
    odds, chance = _behind_seeds(signals, odds_of(signals)), _chance(bank.memory_count)
    rules = signals.ids.searchsorted(_bearing_rules(query, shortlist, chance)).tolist()
    kept = _relevant(query, found, signals, chance)
    if kept.any():
        kept &= odds >= odds[kept].max() - MARGIN
    kept[rules] = True
    order = _in_order(found, odds)
    return Ranking(bank, query, found, signals, shortlist, odds, order[kept[order]], rules)


def _behind_seeds(signals: Signals, odds: Scores) -> Scores:
    """A name shared with a match lifts a memory only to just behind it, unless it has more of the query."""
    reached = signals.ids.searchsorted(list(signals.via))
    seeds = signals.ids.searchsorted([step.seed or 0 for step in signals.via.values()])
    lift = weights.WEIGHTS["hop"] * signals.values["hop"][reached] * (signals.values["bridge"][reached] == 0)
    capped = odds.copy()
    capped[reached] -= (odds[reached] - odds[seeds] + BEHIND).clip(0, lift)
    return capped


def _in_order(found: Candidates, odds: Scores) -> NDArray[np.intp]:
    """Of candidates with equal odds, the later said comes first."""
    return np.lexsort((-found.profiles["memory"], -found.profiles["said"], -odds))


def _chance(memory_count: int) -> float:
    level = CHANCE_BASE + CHANCE_PER_LOG * math.log(max(memory_count, 1))
    return min(max(level, CHANCE_FLOOR), CHANCE_CEILING)


def _bearing_rules(query: Query, shortlist: Shortlist, chance: float) -> list[int]:
    """The memories whose rule or preference is nearer the query than chance would bring it, the nearest first."""
    if query.about_the_past or query.asks_when or query.period:
        return []
    cosines = {number: shortlist.rule_cosine(number) or 0 for number in shortlist.memories}
    bearing = [number for number, cosine in cosines.items() if cosine >= chance]
    return sorted(bearing, key=lambda number: -cosines[number])[:MOST_RULES]


def _relevant(query: Query, found: Candidates, signals: Signals, chance: float) -> NDArray[np.bool_]:
    values, profiles = signals.values, found.profiles
    in_period = values.get("in_period", np.zeros(len(profiles)))
    if query.period and not query.terms:
        return in_period > 0
    # A memory that has no vector yet is judged by its words alone.
    support = np.where(
        np.isnan(profiles["cosine"]),
        values["coverage"],
        values["cosine"] + COVERAGE_WORTH * values["coverage"] ** 2,
    )
    support += (values["claim"] - CLAIM_DISCOUNT).clip(0)
    support += values["identifier"] + values["alias"] * ALIAS_WORTH + PERIOD_WORTH * in_period
    if found.ubiquitous:
        support += SUBJECT_WORTH * np.maximum(values["subject"], values["speaker"])
    if support.max(initial=0) < chance:
        return np.zeros(len(support), bool)
    # A turn may answer in words that have nothing to do with the question.
    says_something = (profiles["length"] > SMALL_TALK) | (values["answers"] > 0)
    by_context = (
        profiles["has_speaker"]
        & says_something
        & ((values["cosine_around"] >= RELATED) | (values["window"] > 0))
    )
    walked = (values["hop"] > STRONG_HOP) | (values["bridge"] > 0)
    relevant: NDArray[np.bool_] = (support >= RELATED) | by_context | walked
    return relevant

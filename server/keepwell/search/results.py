"""A result, which has one shape from the search to the answer, and how results are fitted into a budget."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self

from keepwell.answers import compact_json, day, sentences
from keepwell.beliefs.later import Later, later_note
from keepwell.exceptions import InvalidInput
from keepwell.search.handoffs import place_of
from keepwell.secrets.masking import masked_answer
from keepwell.store.ids import public_id
from keepwell.store.records import Bank, Entity, Memory, Observation
from keepwell.text.plurals import count
from keepwell.text.tokens import estimate_tokens, pack
from keepwell.vocabulary import ResultType, Status

MORE = "More matched: raise limit or max_tokens."
MORE_LISTED = "More follow: repeat this with `cursor`."
MOST_RIVALS = 3
CERTAIN = 20.0  # the odds of what is listed or looked up, and so needs no ranking
EPOCH = datetime(1000, 1, 1, tzinfo=UTC) - timedelta(days=1)  # before any time that a memory can have
MICROSECOND = timedelta(microseconds=1)
# Even a plain answer has odds of about one to four in the fitting sets. The score shows those odds as 0.5.
SCORE_MIDDLE, SCORE_SPREAD = -1.5, 2.0


@dataclass(frozen=True)
class Result:
    """A memory that was found, with the beliefs that rest on it."""

    bank: Bank
    memory: Memory
    odds: float  # the log-odds that it answers the query
    why: str
    belief: Observation | None = None  # the belief that made it match
    as_belief: bool = False  # it is shown in the belief's words, not in the memory's
    others: tuple[Observation, ...] = ()  # the other beliefs that rest on the memory
    focus: tuple[int, ...] = ()  # those of its beliefs that the query is about
    hint: str | None = None
    later: tuple[Later, ...] = ()
    more_passages: tuple[int, ...] = ()  # other memories of its turn or document that matched too
    names_bank: bool = False  # the bank that was asked has links, so the answer says where this is from
    # These three are read only for a caller that asks for a result's sources.
    document_id: str | None = None
    entities: tuple[Entity, ...] = ()
    evidence: tuple["Result", ...] = ()

    @property
    def beliefs(self) -> list[Observation]:
        return [belief for belief in (self.belief, *self.others) if belief]

    @property
    def memory_id(self) -> str:
        return public_id(self.bank, "mem", self.memory.id)

    @property
    def id(self) -> str:
        if self.belief and self.as_belief:
            return public_id(self.bank, "obs", self.belief.id)
        return self.memory_id

    @property
    def unmasked_text(self) -> str:
        return self.belief.text if self.belief and self.as_belief else self.memory.text

    @cached_property
    def text(self) -> str:
        return masked_answer(self.bank, self.unmasked_text)

    @cached_property
    def text_tokens(self) -> int:
        return estimate_tokens(self.text)

    @property
    def type(self) -> ResultType:
        return "observation" if self.as_belief else self.memory.type

    @property
    def said_at(self) -> datetime:
        return self.belief.said_locally if self.belief and self.as_belief else self.memory.said_locally

    @property
    def score(self) -> float:
        return round(1 / (1 + math.exp((SCORE_MIDDLE - self.odds) / SCORE_SPREAD)), 3)

    @property
    def status(self) -> Status | None:
        """A memory has a status only if that is true of all that it says."""
        if self.belief is None:
            return None
        if self.as_belief or self.belief.status == "contested" or self._has_ended:
            return self.belief.status
        return None

    @property
    def _has_ended(self) -> bool:
        return self.belief is not None and not any(belief.holds for belief in self.beliefs)

    @property
    def superseded_by(self) -> str | None:
        if self.belief and self.belief.superseded_by and self._has_ended:
            return public_id(self.bank, "obs", self.belief.superseded_by)
        return None

    @property
    def conflicts_with(self) -> list[str]:
        rivals = self.belief.contested_by[:MOST_RIVALS] if self.belief else []
        return [public_id(self.bank, "obs", rival) for rival in rivals]

    @property
    def outdated(self) -> list[str]:
        """The claims that no longer hold, in a text of which the rest does."""
        if self._has_ended:
            return []
        return [masked_answer(self.bank, belief.text) for belief in self.beliefs if not belief.holds]

    @property
    def entity_ids(self) -> dict[str, str]:
        """The ids of its entities, by name."""
        return {
            masked_answer(self.bank, each.name): public_id(self.bank, "ent", each.id)
            for each in self.entities
        }

    def compact(self) -> dict[str, Any]:
        """What every interface shows of it. Empty fields are left out."""
        fields = {
            "id": self.id,
            "text": self.text,
            "type": self.type,
            "date": day(self.said_at),
            "score": self.score,
            "why": self.why,
            "status": self.status,
            "todo": self.belief.todo if self.belief else None,
            "superseded_by": self.superseded_by,
            "conflicts_with": self.conflicts_with,
            "proof_count": self.belief.proof_count if self.belief else None,
            "outdated": self.outdated,
            "later": [later_note(each).compact() for each in self.later],
            "branch": place_of(self.memory).branch if self.memory.kind == "handoff" else None,
            "more_passages": [public_id(self.bank, "mem", memory) for memory in self.more_passages],
            "hint": self.hint,
            "bank": self.bank.name if self.names_bank else None,
        }
        return {name: value for name, value in fields.items() if value not in (None, "", [])}

    def tokens(self) -> int:
        """Its share of an answer, with the comma that follows it."""
        return estimate_tokens(compact_json(self.compact())) + 1


@dataclass(frozen=True, order=True)
class Position:
    """A result's place in a list. It stays the same whatever is retained or forgotten meanwhile."""

    said_at: datetime
    bank: str
    memory: int
    belief: int

    @classmethod
    def of(cls, result: Result) -> Self:
        belief = result.belief.id if result.belief and result.as_belief else 0
        return cls(result.memory.said_at, result.bank.tag, result.memory.id, belief)

    @classmethod
    def read(cls, cursor: str) -> Self:
        parts = re.fullmatch(r"([0-2]?[0-9a-f]{1,14})\.(\w+)\.([0-9a-f]{1,15})\.([0-9a-f]{1,15})", cursor)
        if parts is None:
            raise InvalidInput("`cursor` is not the `next_cursor` of a list. Leave it out to start again.")
        return cls(EPOCH + int(parts[1], 16) * MICROSECOND, parts[2], int(parts[3], 16), int(parts[4], 16))

    @property
    def cursor(self) -> str:
        return f"{(self.said_at - EPOCH) // MICROSECOND:x}.{self.bank}.{self.memory:x}.{self.belief:x}"


@dataclass(frozen=True)
class Found:
    """The results of a search, best first."""

    bank: Bank | None
    results: list[Result] = field(default_factory=list)
    more: bool = False  # more matched than is in `results`
    warning: str | None = None  # what kept the search from doing all that was asked
    searched: list[Bank] = field(default_factory=list)  # the banks that had anything in them
    filtered: bool = False
    trace: dict[str, Any] | None = None
    is_list: bool = False
    remedy: str | None = None  # for an empty answer

    @property
    def next_cursor(self) -> str | None:
        return Position.of(self.results[-1]).cursor if self.is_list and self.more and self.results else None

    @property
    def note(self) -> str | None:
        if self.results or self.more or not self.searched:
            more = MORE_LISTED if self.next_cursor else MORE
            return sentences(self.warning, more if self.more else None)
        passing = " that pass the filter" if self.filtered else ""
        among = count(sum(bank.memory_count for bank in self.searched), "memory")
        names = ", ".join(f"'{bank.name}'" for bank in self.searched)
        nothing = "Nothing to list" if self.is_list else f"No relevant memories{passing}"
        return sentences(self.warning, f"{nothing} among {among} in {names}.", self.remedy)

    def within(self, tokens: int, cost: Callable[[Result], int]) -> Self:
        """Keep the leading results that fit the budget."""
        fitting = pack(self.results, tokens, cost)
        return replace(self, results=fitting, more=self.more or len(fitting) < len(self.results))

    def scoring(self, least: float) -> Self:
        """Keep the results with at least this score."""
        good = [result for result in self.results if result.score >= least]
        return replace(self, results=good, more=self.more and len(good) == len(self.results))

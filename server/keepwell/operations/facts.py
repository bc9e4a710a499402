"""Asking the LLM for the facts in some memories, and keeping those that its sources bear out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from keepwell.answers import day
from keepwell.beliefs.claims import USER, Claim, speaker_of
from keepwell.llm.grounding import find_quote, invents_name, invents_number, overlap
from keepwell.llm.tasks import TEXT, BankLlm, Task, list_schema, record_schema
from keepwell.store.records import Memory
from keepwell.text.dates import Period
from keepwell.text.periods import find_period
from keepwell.text.quotes import LONGEST_QUOTE
from keepwell.vocabulary import BeliefKind

# Generous, since a reply that exceeds them is refused whole.
FACTS_PER_MEMORY = 3
CHARACTERS_PER_FURTHER_FACT = 40
MOST_ENTITIES = 16
REPLY_TOKENS = 4096
# A fact with fewer of its terms in the source may contest a belief, and never retires one. Judgement.
FAITHFUL = 0.5

INSTRUCTIONS = """\
Extract the facts that will still matter next week from the numbered memories. Skip greetings, questions and \
passing remarks. `earlier` is only there to tell you who and what is meant. For each fact give:
- memory: the number of the memory that states it.
- quote: the words of that memory that state it, copied exactly.
- text: the fact as one sentence that stands alone, in the memory's own language. Use names for pronouns \
("I" is the speaker), and dates for relative times. State a relation with both sides named. Add nothing.
- kind: `take` is an opinion, `constraint` a standing rule, `failure` something that went wrong, \
`todo` work that is still to be done.
- certain: false for hearsay or a guess.
- entities: the people, places, projects and things that it names, as the memory writes them.
- when: the time it is about, as YYYY-MM-DD, YYYY-MM or YYYY; or "".
- because: the `text` of another of your facts that is given as its cause; or "" if none is."""
FACT = record_schema(
    memory={"type": "integer"},
    quote=TEXT,
    text=TEXT,
    kind={"type": "string", "enum": list(get_args(BeliefKind))},
    certain={"type": "boolean"},
    entities=list_schema(TEXT, MOST_ENTITIES),
    when=TEXT,
    because=TEXT,
)


@dataclass(frozen=True)
class Fact:
    source: Memory
    claim: Claim
    entities: list[str]
    period: Period | None
    because: str


async def facts_in(
    llm: BankLlm, found: Sequence[Memory], earlier: Sequence[Memory]
) -> tuple[list[Fact], int]:
    """The facts that were kept, and how many were dropped."""
    data = {
        "earlier": [memory.text for memory in earlier],
        "memories": [_shown(number, memory) for number, memory in enumerate(found, 1)],
    }
    most = sum(FACTS_PER_MEMORY + len(memory.text) // CHARACTERS_PER_FURTHER_FACT for memory in found)
    task = Task(INSTRUCTIONS, record_schema(facts=list_schema(FACT, most)), REPLY_TOKENS)
    offered = (await llm.ask(task, data))["facts"]
    given = " ".join(
        f"{speaker_name(m)} {m.heading or ''} {m.context or ''} {m.text}" for m in (*earlier, *found)
    )
    checked = list(filter(None, (_checked(raw, found, given) for raw in offered)))
    distinct = {(fact.source.id, fact.claim.text): fact for fact in checked}
    return list(distinct.values()), len(offered) - len(checked)


def speaker_name(memory: Memory) -> str:
    """Who "I" is, as a fact is to name them."""
    if memory.role == "assistant" or (memory.type == "experience" and memory.role is None):
        return "The agent"
    speaker = speaker_of(memory)
    return "The user" if speaker in (None, USER) else str(speaker)


def _shown(number: int, memory: Memory) -> dict[str, Any]:
    said = f"{memory.said_locally:%A} {day(memory.said_locally)}"
    shown = {"number": number, "speaker": speaker_name(memory), "said": said, "text": memory.text}
    return shown | {
        name: value for name, value in (("heading", memory.heading), ("context", memory.context)) if value
    }


def _checked(raw: dict[str, Any], found: Sequence[Memory], given: str) -> Fact | None:
    text = " ".join(raw["text"].split())
    if not 1 <= raw["memory"] <= len(found) or not 0 < len(text) <= LONGEST_QUOTE:
        return None
    source = found[int(raw["memory"]) - 1]
    span = find_quote(raw["quote"], source.text)
    said_at = source.said_locally
    if not span or invents_name(text, given, said_at) or invents_number(text, given, said_at):
        return None
    hedged = not raw["certain"] or overlap(text, f"{speaker_name(source)} {source.text}") < FAITHFUL
    return Fact(
        source,
        Claim(*span, text, raw["kind"], hedged=hedged),
        [name.strip() for name in raw["entities"] if name.strip() and name.strip() in source.text],
        find_period(f"in {raw['when'][:10]}", said_at) if raw["when"] else None,
        " ".join(raw["because"].split()),
    )

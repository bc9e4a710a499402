"""Answering a recall: with a list if it has no query or asks for one, and otherwise with a search."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from pydantic import Field

from keepwell.arguments import Label, QueryText
from keepwell.exceptions import InvalidInput, Unavailable
from keepwell.lookup import empty_hint, linked_banks
from keepwell.search.find import ALL_LANES, ALL_TYPES, Search, find
from keepwell.search.intents import (
    LONGEST,
    MAYBE_LIST_FROM,
    Intent,
    Wording,
    intent_model,
    list_asked,
    wording_of,
)
from keepwell.search.listing import KINDS, Listing, asked_listing, list_results
from keepwell.search.query import PAST_FORM
from keepwell.search.references import references_in, referred_to
from keepwell.search.results import Found, Position, Result
from keepwell.services import Services
from keepwell.store import banks, listing
from keepwell.store.listing import Listed
from keepwell.text.plurals import count
from keepwell.text.terms import terms
from keepwell.vocabulary import COMMIT, Lane, Vector

# In log-odds, set by judgement: a short subject line that shares a few words outscores a section by about this.
RULE_WORTH = 3.0
BEHIND_COMMITS = 20  # further results among which a rule is looked for
NO_HANDOFF = "No handoff is stored. Leave out `query` to list the latest memories."


class Lookup(Search):
    query: QueryText = Field("", description="A question or keywords. Leave out to list, newest first.")
    cursor: Label | None = Field(None, description="A list's `next_cursor`.")

    @property
    def now(self) -> datetime:
        return self.query_timestamp or self.as_of or datetime.now(UTC)


@dataclass(frozen=True)
class Understood:
    wording: Wording
    chances: dict[Intent, float]
    subject: frozenset[str]  # its words that are no part of asking for a list
    embedded: dict[str, Vector] = field(default_factory=dict)  # by text, so that the search need not embed it


async def understand(services: Services, request: Lookup, *, only_lists: bool = False) -> Understood | None:
    """What the query asks for. None if it is too long to be anything but a search.

    With `only_lists` it is also None if the words alone show that it is no list, which spares an embedding.
    """
    if not request.query or len(request.query) > LONGEST:
        return None
    wording = wording_of(request.query, request.now)
    if only_lists and not list_asked(intent_model(None).chances(wording, None), MAYBE_LIST_FROM):
        return None
    model = intent_model(services.settings.embedding_model)
    subject = frozenset(wording.words) - model.vocabulary
    if model.by_dimension is None:
        return Understood(wording, model.chances(wording, None), subject)
    try:
        [vector] = await services.embedder.embed([wording.text])
    except Unavailable:  # The search says so.
        return Understood(wording, intent_model(None).chances(wording, None), subject)
    return Understood(wording, model.chances(wording, vector), subject, {wording.text: vector})


async def look_up(
    services: Services,
    name: str,
    request: Lookup,
    understood: Understood | None,
    wanted: int,
    lanes: Collection[Lane] = ALL_LANES,
    trace: bool = False,
) -> Found:
    only, types = request.filter(), request.types or ALL_TYPES
    if not request.query:
        return await _list(services, name, Listing(Listed(only), types), request.cursor, wanted)
    references = references_in(request.query)
    asked = (
        list_asked(understood.chances) if understood and not (references or request.temporal_window) else None
    )
    if request.cursor and not asked:
        raise InvalidInput("`cursor` continues a list, and this query is a search. Raise `limit` instead.")
    embedded = understood.embedded if understood else {}
    search = partial(find, services, name, request, lanes=lanes, trace=trace, embedded=embedded)
    if understood and asked:
        if understood.subject and not request.cursor:
            # "Where did we leave the key?" is worded like a question for a list, but the bank knows its subject.
            found = await search(wanted)
            if found.results and understood.subject <= set(terms(found.results[0].text)):
                return found
        chosen = asked_listing(asked, understood.wording, request.now, only, types)
        listed = await _list(services, name, chosen, request.cursor, wanted)
        if listed.results or request.cursor or not listed.searched:
            return listed
        if asked == "handoff" and not understood.subject:
            return replace(listed, remedy=NO_HANDOFF)
    found = await search(wanted)
    if found.results and COMMIT in found.results[0].memory.metadata and not PAST_FORM.search(request.query):
        found = _with_rules_ahead(await search(wanted + BEHIND_COMMITS), wanted)
    if references and found.searched and "keyword" in lanes:
        found = await _led_by(services, found, request, references, wanted)
    if not found.results and only.narrows:
        found = replace(found, remedy=await _what_passes(services, found, Listed(only)))
    return found


async def _list(services: Services, name: str, chosen: Listing, cursor: str | None, wanted: int) -> Found:
    after = Position.read(cursor) if cursor else None
    async with services.database.read() as db:
        bank = await banks.find(db, name)
        readable = [bank, *await linked_banks(services, db, bank)] if bank else []
        filled = [each for each in readable if each.memory_count or chosen.listed.only.as_of]
        if bank is None or not filled:
            await banks.note_missed_read(db, name)
            return Found(bank, warning=await empty_hint(services, db, name, bank))
        results = await list_results(db, filled, chosen, after, wanted + 1)
    return Found(
        bank,
        [replace(result, names_bank=bool(bank.links)) for result in results[:wanted]],
        more=len(results) > wanted,
        searched=filled,
        filtered=chosen.listed.only.narrows,
        is_list=True,
    )


def _with_rules_ahead(found: Found, wanted: int) -> Found:
    """A commit tells what was done once. How things are done is told by a rule or a document that holds."""
    results = [
        replace(each, odds=each.odds + RULE_WORTH) if _instructs(each) else each for each in found.results
    ]
    results.sort(key=lambda result: -result.odds)
    return replace(found, results=results[:wanted], more=found.more or len(results) > wanted)


def _instructs(result: Result) -> bool:
    if COMMIT in result.memory.metadata or result.later or result.status in ("superseded", "retracted"):
        return False
    is_rule = not {result.memory.kind, *(each.kind for each in result.beliefs)}.isdisjoint(KINDS["rule"])
    return is_rule or (result.memory.document is not None and not result.memory.is_turn)


async def _led_by(
    services: Services, found: Found, request: Lookup, references: list[str], wanted: int
) -> Found:
    async with services.database.read() as db:
        named = await referred_to(db, found.searched, request.filter(), references)
    names_bank = bool(found.bank and found.bank.links)
    types = request.types or ALL_TYPES
    leading = [replace(result, names_bank=names_bank) for result in named if result.type in types]
    shown = {result.memory_id for result in leading}
    results = leading + [result for result in found.results if result.memory_id not in shown]
    return replace(found, results=results[:wanted], more=found.more or len(results) > wanted)


async def _what_passes(services: Services, found: Found, listed: Listed) -> str | None:
    async with services.database.read() as db:
        passing = sum([await listing.total(db, bank, listed) for bank in found.searched])
    if not passing:
        return None
    return f"The filter alone matches {count(passing, 'memory')}: leave out `query` for the list."

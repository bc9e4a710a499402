"""Recall: what the bank knows, best first, within a token budget."""

from pydantic import Field

from keepwell.answers import Answer, day, sentences
from keepwell.operations.records import LaterNote, later_note
from keepwell.search.find import MORE, Found, Search, find, note_on
from keepwell.search.fusion import score
from keepwell.search.hits import Hit
from keepwell.search.packing import pack, shorten
from keepwell.secrets.masking import masked_answer
from keepwell.services import Services
from keepwell.store.ids import public_id
from keepwell.text.tokens import estimate_tokens
from keepwell.vocabulary import ResultType, Status

MAX_RESULTS = 200
CUT = "Cut to fit: read the id, or raise max_tokens."
NO_ROOM = "Raise max_tokens."
SHORTEST_CUT = 8  # tokens of text that are still worth showing


class RecallRequest(Search):
    limit: int = Field(10, ge=1, description="Most results.")
    max_tokens: int = Field(2048, ge=1, description="Bound on the whole answer.")


class Result(Answer):
    id: str
    text: str
    type: ResultType
    date: str
    score: float
    why: str
    status: Status | None = None
    superseded_by: str | None = None
    conflicts_with: list[str] = []
    proof_count: int | None = None
    outdated: list[str] = []  # claims inside the text that no longer hold
    later: list[LaterNote] = []
    hint: str | None = None
    bank: str | None = None  # where a bank has links


class Recalled(Answer):
    results: list[Result]
    note: str | None = None


async def recall(services: Services, name: str, request: RecallRequest) -> Recalled:
    found = await find(services, name, request, min(request.limit, MAX_RESULTS))
    results = [result_of(hit, found) for hit in found.hits]
    whole = Recalled(results=results, note=note_on(found, request, more=found.more))
    if whole.tokens() <= request.max_tokens:
        return whole
    if not results:
        return Recalled(
            results=[],
            note=shorten(whole.note or "", request.max_tokens - Recalled(results=[], note="-").tokens()),
        )
    note = sentences(found.note, max(MORE, CUT, key=estimate_tokens))
    room = request.max_tokens - Recalled(results=[], note=note).tokens()
    if packed := pack(results, room, Result.tokens):
        return Recalled(results=packed, note=note_on(found, request, more=True))
    if cut := _cut(results[0], room):
        return Recalled(results=cut, note=sentences(found.note, CUT))
    return Recalled(results=[], note=NO_ROOM)


def _cut(result: Result, room: int) -> list[Result]:
    tokens = room - result.model_copy(update={"text": "-"}).tokens()
    while tokens >= SHORTEST_CUT:
        cut = result.model_copy(update={"text": shorten(result.text, tokens)})
        if cut.tokens() <= room:
            return [cut]
        tokens -= cut.tokens() - room  # escaping in JSON took more
    return []


def result_of(hit: Hit, found: Found) -> Result:
    bank, belief = hit.bank, hit.belief
    shown = belief if hit.as_belief else None
    stale = [other for other in hit.beliefs if not other.holds]
    # A memory has a status only if that is true of all that it says.
    is_marked = belief is not None and belief.status != "active" and (belief.holds or stale == hit.beliefs)
    result = Result(
        id=public_id(bank, "obs", shown.id) if shown else public_id(bank, "mem", hit.memory.id),
        text=hit.text,
        type="observation" if shown else hit.memory.type,
        date=day(shown.last_said_at if shown else hit.memory.said_at),
        score=round(score(hit.odds), 3),
        why=hit.why,
        status=belief.status if belief and (shown or is_marked) else None,
        superseded_by=public_id(bank, "obs", belief.superseded_by)
        if belief and belief.superseded_by and is_marked
        else None,
        conflicts_with=[public_id(bank, "obs", rival) for rival in belief.contested_by[:3]] if belief else [],
        proof_count=belief.proof_count if belief else None,
        outdated=[] if stale == hit.beliefs and is_marked else [other.text for other in stale],
        later=[later_note(each) for each in hit.later],
        hint=hit.hint,
        bank=bank.name if found.bank and found.bank.links else None,
    )
    return masked_answer(bank, result)

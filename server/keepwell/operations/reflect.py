"""Reflect: the evidence that bears on a question, written up and cited, by an LLM if there is one."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import Field

from keepwell.answers import Answer, sentences
from keepwell.arguments import Arguments, QueryText, Tags, Timestamp
from keepwell.exceptions import InvalidInput
from keepwell.llm.schemas import check_schema
from keepwell.llm.tasks import NO_LLM, BankLlm
from keepwell.models.language_model import LlmFailed
from keepwell.operations.inferred import save_conclusion
from keepwell.reflection import directives
from keepwell.reflection.gather import Findings, Inquiry, gather
from keepwell.reflection.outline import Draft, outline
from keepwell.reflection.thinking import Searched, structure, think
from keepwell.search.find import Search
from keepwell.search.options import TagGroups, all_of
from keepwell.services import Services
from keepwell.store.directives import Directive
from keepwell.store.ids import public_id
from keepwell.store.mental_models import Mode
from keepwell.store.tag_groups import tags_wanted
from keepwell.text.plurals import count
from keepwell.text.tokens import shorten, truncate
from keepwell.vocabulary import Budget, ResultType, TagsMatch

# Clients give up on a tool after about 30 s, and the extractive answer must reach them before that.
LLM_SECONDS = 20
QUOTE_TOKENS = 24
MORE = "More was found: raise max_tokens."


class ReflectRequest(Arguments):
    query: QueryText = Field(description="The question to think about.")
    context: QueryText | None = Field(None, description="Why you ask, or what you are working on.")
    budget: Budget = Field("mid", description="How widely to gather.")
    max_tokens: int = Field(2048, ge=1, description="Bound on the whole answer.")
    tags: Tags = Field([], description="Only memories with these tags.")
    tags_match: TagsMatch = Field("any", description="`any` and `all` also admit untagged memories.")


class FullRequest(ReflectRequest):
    """With the options that only REST offers."""

    response_schema: dict[str, Any] | None = None
    fact_types: list[ResultType] = []
    tag_groups: TagGroups = []
    query_timestamp: Timestamp | None = None
    exclude_mental_models: bool = False
    exclude_mental_model_ids: list[str] = []
    apply_all_directives: bool = False

    def inquiry(self) -> Inquiry:
        asked = self.model_dump(include={"query", "budget", "tags", "tags_match", "query_timestamp"})
        without = None if self.exclude_mental_models else self.exclude_mental_model_ids
        search = Search.model_construct(**asked, types=self.fact_types, tag_groups=self.tag_groups)
        return Inquiry(search, self.context, without_models=without)

    def directive_tags(self) -> list[str] | None:
        """The tags whose directives apply, or None if all do."""
        group = all_of(self.tag_groups)
        return None if self.apply_all_directives else [*self.tags, *(tags_wanted(group) if group else ())]


class Basis(Answer):
    id: str
    quote: str


class Reflection(Answer):
    text: str
    based_on: list[Basis]
    mode: Mode = "extractive"
    saved: str | None = None  # the observation that holds its conclusion
    note: str | None = None


@dataclass(frozen=True)
class Reflected:
    """The answer, and how it came about."""

    answer: Reflection
    findings: Findings
    draft: Draft
    directives: list[Directive] = field(default_factory=list)
    searches: list[Searched] = field(default_factory=list)
    tokens: tuple[int, int] | None = None  # that the LLM read and wrote
    structured: dict[str, Any] | None = None
    structure_error: str | None = None


async def reflect(services: Services, name: str, request: ReflectRequest) -> Reflection:
    return (await reflect_fully(services, name, FullRequest.model_construct(**dict(request)))).answer


async def reflect_fully(services: Services, name: str, request: FullRequest) -> Reflected:
    deadline = time.monotonic() + min(LLM_SECONDS, services.settings.llm_timeout)
    if request.response_schema:
        _check(request.response_schema)
    findings = await gather(services, name, request.inquiry())
    bank = findings.bank
    if services.llm is None or bank is None or not (bank.memory_count or findings.points):
        why = "The bank is empty." if services.llm else NO_LLM
        error = request.response_schema and f"`response_schema` was not filled in. {why}"
        return replace(_extractive(findings, request, error or None), structure_error=error or None)
    async with services.database.read() as db:
        applied = await directives.applying(db, bank, request.directive_tags())
    llm = BankLlm(services, bank, applied)
    try:
        reflected = await _written_by_llm(services, llm, findings, request, deadline)
        reflected = replace(reflected, directives=applied)
    except LlmFailed as failure:
        reflected = _extractive(findings, request, f"Written without the LLM. {failure}")
        reflected = replace(reflected, structure_error=str(failure) if request.response_schema else None)
    return replace(reflected, tokens=(llm.input_tokens, llm.output_tokens))


def _check(schema: dict[str, Any]) -> None:
    try:
        check_schema(schema)
    except InvalidInput as error:
        raise InvalidInput(f"`response_schema`: {error}") from None


def _extractive(findings: Findings, request: FullRequest, note: str | None) -> Reflected:
    base, length = Reflection(text="", based_on=[], note=sentences(note, findings.note)), len(findings.points)

    def write(shown: int) -> Draft:
        """Under a tight budget the points matter more than what frames them."""
        return outline(findings, shown, frame=shown > 2 or shown == length)

    answer, draft = _fitted(base, write, length, request.max_tokens, findings)
    return Reflected(answer, findings, draft)


async def _written_by_llm(
    services: Services, llm: BankLlm, findings: Findings, request: FullRequest, deadline: float
) -> Reflected:
    inquiry = request.inquiry()
    thought = await think(services, llm, inquiry, findings, request.max_tokens, deadline)
    dropped = f"Left out {count(thought.dropped, 'statement')} that the evidence did not bear out."
    base = Reflection(
        text="",
        based_on=[],
        mode="llm",
        saved=await save_conclusion(services, findings, thought),
        note=sentences(findings.note if findings.points else None, dropped if thought.dropped else None),
    )
    length = len(thought.statements)
    answer, draft = _fitted(base, thought.draft, length, request.max_tokens, findings)
    reflected = Reflected(answer, findings, draft, searches=thought.searches)
    if not request.response_schema:
        return reflected
    try:
        filled = await structure(llm, inquiry, thought.draft(length), request.response_schema, deadline)
    except LlmFailed as failure:
        return replace(reflected, structure_error=str(failure))
    return replace(reflected, structured=filled)


def _fitted(
    base: Reflection, write: Callable[[int], Draft], length: int, max_tokens: int, findings: Findings
) -> tuple[Reflection, Draft]:
    """The longest draft with which the whole answer fits."""
    for shown in range(length, 0, -1) if length else [0]:
        draft = write(shown)
        note = sentences(base.note, MORE if shown < length else None)
        answer = base.model_copy(
            update={"text": draft.text, "based_on": _bases(draft, findings), "note": note}
        )
        if answer.tokens() <= max_tokens:
            return answer, draft
    text = "Raise max_tokens: no line fits." if length else draft.text
    for bare in (base, base.model_copy(update={"note": None})):
        room = max_tokens - bare.model_copy(update={"text": "-"}).tokens()
        if room > 0:
            break
    return bare.model_copy(update={"text": shorten(text, room)}), Draft(text, [])


def _bases(draft: Draft, findings: Findings) -> list[Basis]:
    bases = [Basis(id=point.id, quote=truncate(point.quote, QUOTE_TOKENS)) for point in draft.cited]
    for model in findings.models:
        assert findings.bank is not None
        id_ = public_id(findings.bank, "mm", model.id)
        if f"[{id_}]" in draft.text:
            bases.append(Basis(id=id_, quote=truncate(model.question, QUOTE_TOKENS)))
    return bases

"""Revise: the caller corrects, retracts, confirms, restores or pins. History is kept."""

from dataclasses import replace
from datetime import timedelta
from typing import Literal

from pydantic import Field

from keepwell.answers import Answer, Cited, sentences
from keepwell.arguments import Arguments, Label, QueryText
from keepwell.beliefs.changes import Cause, history_entry, update_statuses
from keepwell.beliefs.judging import judge_now, update_replaced
from keepwell.beliefs.overruling import beliefs_behind, overrule
from keepwell.beliefs.view import View, neighbourhood
from keepwell.exceptions import Conflict, InvalidInput
from keepwell.operations import handoffs, indexing, retain
from keepwell.operations.doubts import is_raised_here, separate, settle_across_link, supersede
from keepwell.operations.intake import Item, next_version
from keepwell.operations.links import home_of
from keepwell.operations.preparation import JUDGE_AT_ONCE, Request
from keepwell.operations.read import locate
from keepwell.secrets.masking import Masker
from keepwell.services import Services
from keepwell.store import documents, memories, observations
from keepwell.store.banks import Writer
from keepwell.store.filters import EVERYTHING
from keepwell.store.ids import not_found, number_of, public_id
from keepwell.store.records import Observation, Trait, memory_id
from keepwell.vocabulary import Status, TodoState

Action = Literal["correct", "retract", "confirm", "restore", "pin", "unpin", "supersede", "separate", "done"]
NOTED: dict[Action, str] = {"confirm": "confirmed", "pin": "pinned", "unpin": "unpinned"}


class ReviseRequest(Arguments):
    id: Label = Field(description="A belief or memory; for `restore`, also a replaced document.")
    action: Action = Field(
        description="`supersede`: `other` ends it. `separate`: both hold. `confirm` wins a conflict; "
        "`pin` keeps it in every brief; `done` closes a todo."
    )
    content: QueryText | None = Field(None, description="For `correct`: the right statement.")
    other: Label | None = Field(None, description="For `supersede` and `separate`. Default: the only one.")
    reason: QueryText | None = Field(None, description="Why; kept in the history.")


class Revised(Answer):
    id: str
    text: str | None = None
    status: Status | None = None
    todo: TodoState | None = None
    pinned: Literal[True] | None = None
    memory_ids: list[str] | None = None
    superseded: list[Cited] = []
    restored: list[Cited] = []
    conflicts: list[Cited] = []
    redacted: list[str] = []
    note: str | None = None


async def revise(services: Services, name: str, request: ReviseRequest) -> Revised:
    if (request.action == "correct") != (request.content is not None):
        raise InvalidInput(
            "`content` is the right statement: give it with action=correct, and with no other action."
        )
    settles_doubt = request.action in ("supersede", "separate")
    if request.other and not settles_doubt:
        raise InvalidInput("`other` goes only with action=supersede or action=separate. Leave it out.")
    home = await home_of(services, name, request.id)
    # A doubt about a linked bank's belief is kept by the bank that raised it.
    is_across = (
        settles_doubt and home != name and await is_raised_here(services, name, request.id, request.other)
    )
    async with services.writing(name if is_across else home, request.action) as writer:
        masker = Masker(writer.bank)
        request = request.model_copy(update={"reason": masker.optional(request.reason, "reason")})
        answer = await (
            _across_link(writer, home, request) if is_across else _revise(services, writer, request)
        )
        writer.subject = answer.id
    update = {"note": sentences(answer.note, masker.warning), "redacted": answer.redacted + masker.redacted}
    return answer.model_copy(update=update)


async def _revise(services: Services, writer: Writer, request: ReviseRequest) -> Revised:
    record_type, number = await locate(writer.db, writer.bank, request.id)
    found = await memories.get(writer.db, writer.bank.id, [number] if record_type == "mem" else [])
    if found and found[0].kind == "handoff" and request.action in ("done", "retract"):
        await handoffs.retire(writer, found)
        return Revised(id=public_id(writer.bank, "mem", number), note="No brief gives this handoff any more.")
    if request.action == "restore":
        if found and found[0].retired_at and found[0].document:
            return await _restore_version(services, writer, found[0].document, found[0].version)
        if record_type == "doc":
            return await _restore_version(services, writer, number, None)
    if record_type not in ("mem", "obs"):
        raise InvalidInput(f"`{request.action}` takes the id of a belief (obs_…) or of a memory (mem_…).")
    beliefs = await beliefs_behind(services, writer, request.id)
    if request.action == "done":
        beliefs = _todos_among(beliefs)
    if len(beliefs) > 1 and request.action in ("retract", "done"):
        listed = "; ".join(f"{public_id(writer.bank, 'obs', b.id)}: {b.text[:120]}" for b in beliefs[:10])
        meant = "done" if request.action == "done" else "wrong"
        raise InvalidInput(
            f"That memory holds several beliefs. Give the id of the one that is {meant}: {listed}"
        )
    if request.content is not None:
        return await _correct(services, writer, beliefs, request)
    if request.action in ("supersede", "separate"):
        decide = supersede if request.action == "supersede" else separate
        number, moved = await decide(services, writer, beliefs, request.other, request.reason)
    else:
        number = beliefs[0].id
        moved = [changed for belief in beliefs for changed in await _apply(services, writer, belief, request)]
    belief = (await observations.get(writer.db, writer.bank.id, [number]))[number]

    def cited(status: Status) -> list[Cited]:
        others = {other.id: other for other in moved if other.id != belief.id}
        return [
            Cited(id=public_id(writer.bank, "obs", o.id), text=o.text)
            for o in others.values()
            if o.status == status
        ]

    return Revised(
        id=public_id(writer.bank, "obs", belief.id),
        text=belief.text,
        status=belief.status,
        todo=belief.todo,
        pinned=belief.pinned or None,
        superseded=cited("superseded"),
        restored=cited("active"),
        conflicts=cited("contested"),
    )


def _todos_among(beliefs: list[Observation]) -> list[Observation]:
    """The open to-dos or, if there is none, one that is closed already, so that a retry succeeds."""
    todos = [belief for belief in beliefs if belief.kind == "todo"]
    if not todos:
        raise InvalidInput(
            f"Only a todo can be done, and this is of kind `{beliefs[0].kind}`. If it no longer holds, use "
            "action=retract, or retain what is true now with `replaces`."
        )
    return [todo for todo in todos if todo.holds] or todos[:1]


async def _across_link(writer: Writer, home: str, request: ReviseRequest) -> Revised:
    belief = await settle_across_link(
        writer, home, request.id, request.other, holds=request.action == "separate"
    )
    note = (
        f"It belongs to the linked bank '{home}' and still holds there. Here the newer memory now leads it. "
        f"To end it everywhere, retain the change with bank={home} and replaces={request.id}."
    )
    return Revised(
        id=request.id,
        text=belief.text,
        status=belief.status,
        note=note if request.action == "supersede" else None,
    )


async def _correct(
    services: Services, writer: Writer, beliefs: list[Observation], request: ReviseRequest
) -> Revised:
    """The right statement is retained like any other, with the tags, kind and pin of the wrong one."""
    db, bank, reason = writer.db, writer.bank, request.reason
    source = await View(db, bank, EVERYTHING).latest_memory(beliefs[0])
    item = Item(
        content=request.content or "",
        kind=source.kind if source and source.traits & Trait.KIND_GIVEN else None,
        tags=source.tags if source else [],
        replaces=[request.id],
    )
    retained = await retain.answer(
        services, writer, await retain.commit(services, writer, Request([item], reason=reason))
    )
    now = await observations.get(db, bank.id, [belief.id for belief in beliefs])
    belief = next((each for each in beliefs if now[each.id].superseded_by != each.superseded_by), beliefs[0])
    if reason:
        await _keep_reason(
            writer, belief.id, Cause(writer.now, number_of(bank, "mem", retained.memory_ids[0]), reason)
        )
    number = now[belief.id].superseded_by or belief.id
    await observations.set_kind(db, bank.id, number, belief.kind)
    successor = (await observations.get(db, bank.id, [number]))[number]
    if belief.pinned and not successor.pinned:
        await _apply(services, writer, successor, ReviseRequest(id=item.replaces[0], action="pin"))
    return Revised(
        id=public_id(bank, "obs", successor.id),
        text=successor.text,
        status=successor.status,
        pinned=belief.pinned or None,
        memory_ids=retained.memory_ids,
        superseded=retained.superseded,
        conflicts=retained.conflicts,
        redacted=retained.redacted,
        note=retained.note,
    )


async def _keep_reason(writer: Writer, belief: int, cause: Cause) -> None:
    """Where the judge had ended the belief already, the correction changed nothing that would record it."""
    db, bank = writer.db, writer.bank.id
    if (await observations.history_of(db, bank, belief))[-1].remark != cause.reason:
        derived = (await neighbourhood(db, bank, [belief])).statuses()[belief]
        change = history_entry(writer, derived, "corrected", "by the caller", cause)
        await observations.add_history(db, bank, [change])


async def _apply(
    services: Services, writer: Writer, belief: Observation, request: ReviseRequest
) -> list[Observation]:
    db, bank, action = writer.db, writer.bank, request.action
    belief = (await observations.get(db, bank.id, [belief.id]))[belief.id]
    now = max(writer.now, belief.last_said_at)
    cause = Cause(now, reason=request.reason)
    if action == "retract":
        belief = replace(belief, retracted_at=now)
    elif action == "done":
        if not belief.holds:
            return []
        # It ends like a belief with an end date, so saying it again or restoring it opens it again.
        belief = replace(belief, ends_at=max(writer.now, belief.last_said_at + timedelta(microseconds=1)))
    elif action in ("pin", "unpin"):
        belief = replace(belief, pinned=action == "pin")
    elif not belief.proof_count and not belief.inferred:
        raise Conflict(
            "Only a replaced version of a document supported this. Restore that document, or retain it again."
        )
    elif action == "restore" and belief.status == "retracted":
        belief = replace(belief, retracted_at=None)
    else:
        belief = replace(belief, retracted_at=None, affirmed_at=now)
    await observations.update(db, bank.id, [replace(belief, changed_at=writer.now)])
    if action in NOTED:
        derived = (await neighbourhood(db, bank.id, [belief.id])).statuses()[belief.id]
        await observations.add_history(
            db, bank.id, [history_entry(writer, derived, NOTED[action], "by the caller", cause)]
        )
    if belief.affirmed_at == now:
        view = View(db, bank, EVERYTHING)
        opponents = await view.get(belief.contested_by) if belief.holds else await view.successors(belief)
        await overrule(writer, opponents, belief.id, now)
    return await update_statuses(services, writer, [belief.id], cause)


async def _restore_version(services: Services, writer: Writer, number: int, version: int | None) -> Revised:
    """An earlier version, by default the last, is stored again as the newest."""
    db, bank = writer.db, writer.bank
    found = await documents.get(db, bank.id, [number])
    if not found:
        raise not_found(bank, public_id(bank, "doc", number))
    earlier = [part for part in await documents.parts(db, bank.id, number) if part.retired_at]
    if not earlier:
        raise Conflict("This document has no earlier version to restore.")
    version = version or earlier[-1].version
    document, retired = await next_version(writer, found[0], writer.now)
    copies = [
        replace(
            part,
            id=memory_id(number, document.next_position + offset),
            serial=writer.serial(),
            version=document.version,
            retired_at=None,
            stored_at=writer.now,
        )
        for offset, part in enumerate(part for part in earlier if part.version == version)
    ]
    position = document.next_position + len(copies)
    await documents.save(
        db, bank.id, [replace(document, next_position=position, last_request="", updated_at=writer.now)]
    )
    await indexing.store(writer, [indexing.analyse(copy, copy.said_locally) for copy in copies])
    await indexing.queue(writer, "embed", copies)
    if len(copies) <= JUDGE_AT_ONCE:
        await judge_now(services, writer, copies, {})
        await update_replaced(services, writer, retired)
    else:
        await indexing.queue(writer, "judge", copies + retired)
    if services.llm:
        await indexing.queue(writer, "extract", copies)
    return Revised(
        id=public_id(bank, "doc", number),
        memory_ids=[public_id(bank, "mem", copy.id) for copy in copies[:20]],
        note=f"Version {version} is current again, as version {document.version}.",
    )

"""The client for programs: the seven operations, on one bank."""

import copy
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, Self, Unpack

from keepwell.client.address import address_of
from keepwell.client.http import TIMEOUT_SECONDS, Http, bank_path, call, segment
from keepwell.client.results import Forgotten, Item, ItemOptions, Recalled, Reflection, Retained, Revised
from keepwell.text.bank_names import check_bank_name
from keepwell.vocabulary import Budget, Kind, ResultType, TagsMatch


class Client:
    """Safe to share between threads. A failure is raised as a `KeepwellError`."""

    def __init__(
        self,
        url: str | None = None,
        *,
        bank_id: str | None = None,
        api_key: str | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        address = address_of(url, api_key)
        self.url = address.url
        self.bank_id = check_bank_name(address.default_bank if bank_id is None else bank_id)
        self._http = Http(address.url, address.key, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def bank(self, bank_id: str) -> Self:
        """A client of another bank, on the same connections."""
        other = copy.copy(self)
        other.bank_id = check_bank_name(bank_id)
        return other

    def retain(self, content: str, **options: Unpack[ItemOptions]) -> Retained:
        """Save a note, a Markdown document or a conversation. It is committed when this returns."""
        return self.retain_batch([{**options, "content": content}])

    def retain_batch(self, items: Iterable[Item | str], *, operation_id: str | None = None) -> Retained:
        """Save up to 1,000 items, all or none. A repeated `operation_id` is a retry."""
        listed = [{"content": item} if isinstance(item, str) else item for item in items]
        return Retained.model_validate(self._post("/memories", items=listed, operation_id=operation_id))

    def recall(
        self,
        query: str | None = None,
        *,
        limit: int = 10,
        max_tokens: int = 2048,
        budget: Budget = "mid",
        types: Sequence[ResultType] = (),
        kinds: Sequence[Kind] = (),
        tags: Sequence[str] = (),
        tags_match: TagsMatch = "any",
        query_timestamp: datetime | str | None = None,
        as_of: datetime | str | None = None,
        after: datetime | str | None = None,
        before: datetime | str | None = None,
        cursor: str | None = None,
    ) -> Recalled:
        """What the bank knows, best first. `results` is empty when nothing is relevant.

        With no query it lists what passes the filters, newest first. Pass `next_cursor` as `cursor` to go on.
        """
        size = {"limit": limit, "max_tokens": max_tokens, "budget": budget}
        only = {"types": types, "kinds": kinds, "tags": tags, "tags_match": tags_match, "as_of": as_of}
        times = {"query_timestamp": query_timestamp, "after": after, "before": before}
        answer = self._post("/memories/recall", query=query, cursor=cursor, **times, **size, **only)
        return Recalled.model_validate(answer)

    def reflect(
        self,
        query: str,
        *,
        context: str | None = None,
        max_tokens: int = 2048,
        budget: Budget = "mid",
        tags: Sequence[str] = (),
        tags_match: TagsMatch = "any",
    ) -> Reflection:
        """An answer drawn from the bank, with the quotes that it rests on."""
        options = {"max_tokens": max_tokens, "budget": budget, "tags": tags, "tags_match": tags_match}
        return Reflection.model_validate(self._post("/reflect", query=query, context=context, **options))

    def brief(
        self, *, since: datetime | str | None = None, max_tokens: int = 2048, branch: str | None = None
    ) -> dict[str, Any]:
        """Where work stood, what matters and what changed, by section. The handoff of `branch` leads."""
        return self._get("/brief", since=since, max_tokens=max_tokens, branch=branch)

    def read(self, id: str, *, max_tokens: int | None = None, cursor: str | None = None) -> dict[str, Any]:
        """Any record by id, or a document, entity or mental model by name. Its fields depend on its type."""
        return self._get(f"/records/{segment(id)}", max_tokens=max_tokens, cursor=cursor)

    def revise(
        self,
        id: str,
        action: Literal[
            "correct", "retract", "confirm", "restore", "pin", "unpin", "supersede", "separate", "done"
        ],
        *,
        content: str | None = None,
        reason: str | None = None,
        other: str | None = None,
    ) -> Revised:
        """Change a belief's standing. Its history is kept.

        `supersede` ends the belief in favour of `other`, and `separate` says that both hold.
        `done` closes a to-do.
        """
        request = {"id": id, "action": action, "content": content, "reason": reason, "other": other}
        given = {name: value for name, value in request.items() if value is not None}
        return Revised.model_validate(self._post("/revise", **given))

    def forget(self, id: str) -> Forgotten:
        """Erase a record and all that was derived from it."""
        path = bank_path(self.bank_id, f"/memories/{segment(id)}")
        return Forgotten.model_validate(call(self._http, "DELETE", path))

    def _post(self, route: str, **body: Any) -> Any:
        return call(self._http, "POST", bank_path(self.bank_id, route), json=body)

    def _get(self, route: str, **query: Any) -> dict[str, Any]:
        return dict(call(self._http, "GET", bank_path(self.bank_id, route), params=query))

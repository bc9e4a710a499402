"""Which memories a caller asked for, as a SQL condition on the alias `m`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from keepwell.vocabulary import Kind, MemoryType, TagsMatch

_TAG_CONDITIONS: dict[TagsMatch, str] = {
    "any": "(m.tags && :tags OR m.tags = '{}')",
    "all": "(m.tags @> :tags OR m.tags = '{}')",
    "any_strict": "m.tags && :tags",
    "all_strict": "m.tags @> :tags",
    "exact": "(m.tags @> :tags AND m.tags <@ :tags)",
}


@dataclass(frozen=True)
class Filter:
    type: MemoryType | None = None
    kinds: tuple[Kind, ...] = ()
    tags: tuple[str, ...] = ()
    tags_match: TagsMatch = "any"
    as_of: datetime | None = None
    # Only memories that are evidence for a belief.
    believed: bool = False

    @property
    def narrows(self) -> bool:
        return bool(self.type or self.kinds or self.tags or self.as_of or self.believed)

    @property
    def sql(self) -> str:
        conditions = [
            "m.said_at <= :as_of AND (m.retired_at IS NULL OR m.retired_at > :as_of)"
            if self.as_of
            else "m.retired_at IS NULL",
            self.type and "m.type = :type",
            self.kinds and "m.kind = ANY(:kinds)",
            self.tags and self.tags_sql,
            self.believed
            and "EXISTS (SELECT FROM evidence e WHERE e.bank = m.bank AND e.memory = m.id OFFSET 0)",
        ]
        return " AND ".join(condition for condition in conditions if condition)

    @property
    def tags_sql(self) -> str:
        return _TAG_CONDITIONS[self.tags_match] if self.tags else "true"

    @property
    def values(self) -> dict[str, Any]:
        return {"type": self.type, "kinds": self.kinds, "tags": self.tags, "as_of": self.as_of}


EVERYTHING = Filter()


def passes(tags: Collection[str], wanted: Collection[str], match: TagsMatch) -> bool:
    """The tag filter for mental models and directives, of which a bank has few enough to filter in Python."""
    if not wanted:
        return True
    if not tags:
        return match in ("any", "all")
    if match == "exact":
        return set(tags) == set(wanted)
    return (any if match.startswith("any") else all)(tag in tags for tag in wanted)

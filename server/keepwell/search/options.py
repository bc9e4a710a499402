"""The options of a search that have parts of their own: groups of tags, and a window of time."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from keepwell.arguments import Arguments, Tags, Timestamp
from keepwell.store.tag_groups import Group, Joined, Tagged
from keepwell.text.dates import Period
from keepwell.vocabulary import TagsMatch

MAX_GROUPS = 100


class TagGroup(Arguments):
    """Exactly one of `tags`, `and`, `or` and `not`."""

    harmless: ClassVar = {"resolve": ("exact",)}

    tags: Tags = []
    match: TagsMatch = Field("any_strict", description="`exact` with no tags admits only untagged memories.")
    all_of: list["TagGroup"] = Field([], alias="and")
    any_of: list["TagGroup"] = Field([], alias="or")
    negated: "TagGroup | None" = Field(None, alias="not")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        forms = (self.tags or self.match == "exact", self.all_of, self.any_of, self.negated)
        if sum(map(bool, forms)) != 1:
            raise ValueError("a group needs exactly one of `tags`, `and`, `or` and `not`, and not empty")
        return self

    @property
    def parts(self) -> list["TagGroup"]:
        return [self.negated] if self.negated else self.all_of or self.any_of

    def group(self) -> Group:
        parts = tuple(part.group() for part in self.parts)
        if not parts:
            return Tagged(tuple(self.tags), self.match)
        return Joined("not" if self.negated else "and" if self.all_of else "or", parts)


def _count(groups: Sequence[TagGroup]) -> int:
    return sum(1 + _count(group.parts) for group in groups)


def _bounded(groups: list[TagGroup]) -> list[TagGroup]:
    if _count(groups) > MAX_GROUPS:
        raise ValueError(f"there are {_count(groups)} groups in all, and the limit is {MAX_GROUPS}")
    return groups


TagGroups = Annotated[
    list[TagGroup], AfterValidator(_bounded), Field(description="Only memories that pass every group.")
]


def all_of(groups: Sequence[TagGroup]) -> Group | None:
    return Joined("and", tuple(each.group() for each in groups)) if groups else None


class Window(Arguments):
    """Takes the place of any period that the query names. It ranks, and does not filter."""

    start: Timestamp
    end: Timestamp = Field(description="The last moment in the window.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end < self.start:
            raise ValueError("`end` must not be earlier than `start`")
        return self

    def period(self) -> Period:
        return Period(self.start, self.end + timedelta(microseconds=1))

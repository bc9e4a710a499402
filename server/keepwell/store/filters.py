"""Which memories a caller asked for, as conditions on the `memories` table."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Text, and_, any_, bindparam, or_

from keepwell.store.expressions import Condition, Conditions, array_parameter, constant, has_row
from keepwell.store.tables import IS_CURRENT, Time, evidence, memories
from keepwell.store.tag_groups import IS_IN_GROUP, Group, values_of
from keepwell.vocabulary import Kind, MemoryType, TagsMatch

_AS_OF = bindparam("as_of", type_=Time)
_TAGS = array_parameter("tags", Text)

REPLACED_SINCE = memories.c.retired_at > _AS_OF
_WAS_CURRENT = and_(memories.c.said_at <= _AS_OF, or_(IS_CURRENT, REPLACED_SINCE))
_HAS_TYPE = memories.c.type == bindparam("type")
_HAS_KIND = memories.c.kind == any_(array_parameter("kinds", Text))
_SAID_AFTER = memories.c.said_at >= bindparam("said_after", type_=Time)
_SAID_BEFORE = memories.c.said_at < bindparam("said_before", type_=Time)
_IS_AMONG = memories.c.id == any_(array_parameter("among"))
_IS_BELIEVED = has_row(evidence, evidence.c.bank == memories.c.bank, evidence.c.memory == memories.c.id)
_IS_UNTAGGED = memories.c.tags == constant("{}")
_HAS_TAGS: dict[TagsMatch, Condition] = {
    "any": or_(memories.c.tags.overlap(_TAGS), _IS_UNTAGGED),
    "all": or_(memories.c.tags.contains(_TAGS), _IS_UNTAGGED),
    "any_strict": memories.c.tags.overlap(_TAGS),
    "all_strict": memories.c.tags.contains(_TAGS),
    "exact": and_(memories.c.tags.contains(_TAGS), memories.c.tags.contained_by(_TAGS)),
}


@dataclass(frozen=True, kw_only=True)
class Filter:
    """docs/contributing.md has the steps for adding a field.

    The conditions hold parameters and no values, so a query is built once for each set of them.
    """

    type: MemoryType | None = None
    kinds: tuple[Kind, ...] = ()
    tags: tuple[str, ...] = ()
    tags_match: TagsMatch = "any"
    as_of: datetime | None = None
    # Only memories that are evidence for a belief.
    believed: bool = False
    tag_group: Group | None = None  # holds as well as `tags`
    # These two bound when a result was said. Unlike `as_of`, they hide no correction.
    after: datetime | None = None
    before: datetime | None = None
    # All that the other fields admit, once they have been found to be few. It spares a query the search for them.
    among: tuple[int, ...] | None = None

    @property
    def narrows(self) -> bool:
        """Whether it asks for anything other than all current memories."""
        return self.as_of is not None or len(self.conditions) > 1

    @property
    def may_hide_latest(self) -> bool:
        """Whether it can admit a belief's earlier memory and not its latest. A new field is taken to."""
        harmless = replace(self, kinds=(), tags=(), tags_match="any", tag_group=None, believed=False)
        return replace(harmless, as_of=None, after=None) != EVERYTHING

    @property
    def conditions(self) -> Conditions:
        conditions = [self.time_condition, *self.tag_conditions]
        if self.type:
            conditions.append(_HAS_TYPE)
        if self.kinds:
            conditions.append(_HAS_KIND)
        if self.believed:
            conditions.append(_IS_BELIEVED)
        if self.after:
            conditions.append(_SAID_AFTER)
        if self.before:
            conditions.append(_SAID_BEFORE)
        if self.among is not None:
            conditions.append(_IS_AMONG)
        return tuple(conditions)

    @property
    def time_condition(self) -> Condition:
        return _WAS_CURRENT if self.as_of else IS_CURRENT

    @property
    def tag_conditions(self) -> Conditions:
        listed = (_HAS_TAGS[self.tags_match],) if self.tags else ()
        return (*listed, IS_IN_GROUP) if self.tag_group else listed

    @property
    def values(self) -> dict[str, Any]:
        """The parameters of the conditions."""
        grouped = values_of(self.tag_group) if self.tag_group else {}
        times = {"as_of": self.as_of, "said_after": self.after, "said_before": self.before}
        return {
            "type": self.type,
            "kinds": self.kinds,
            "tags": self.tags,
            "among": self.among,
            **times,
            **grouped,
        }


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

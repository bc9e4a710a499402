"""Tag filters joined by and, or and not.

A group becomes a JSON path, which is a parameter, so one prepared statement serves groups of every shape.
The path names each tag by its place in a second parameter, and holds no user's text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Boolean, Text, bindparam, cast, func, select
from sqlalchemy.dialects.postgresql import JSONPATH

from keepwell.store.expressions import array_parameter, constant
from keepwell.store.tables import memories
from keepwell.vocabulary import TagsMatch

# As subqueries, these two are worked out once and not for each row.
_PATH = select(cast(bindparam("group_path", type_=Text), JSONPATH)).scalar_subquery()
_TAGS = select(
    func.jsonb_build_object(constant("tags"), array_parameter("group_tags", Text))
).scalar_subquery()
IS_IN_GROUP = func.jsonb_path_match(func.to_jsonb(memories.c.tags), _PATH, _TAGS, type_=Boolean)


@dataclass(frozen=True)
class Tagged:
    tags: tuple[str, ...]
    match: TagsMatch


@dataclass(frozen=True)
class Joined:
    operator: Literal["and", "or", "not"]
    parts: tuple["Joined | Tagged", ...]


Group = Joined | Tagged


def values_of(group: Group) -> dict[str, Any]:
    """The parameters of `IS_IN_GROUP`."""
    tags: list[str] = []
    return {"group_path": _path(group, tags), "group_tags": tags}


def _path(group: Group, tags: list[str]) -> str:
    """Adds to `tags` those that the path refers to."""
    if isinstance(group, Joined):
        joined = (" || " if group.operator == "or" else " && ").join(
            _path(part, tags) for part in group.parts
        )
        return f"!({joined})" if group.operator == "not" else f"({joined})"
    tests = [f"$[*] == $tags[{len(tags) + place}]" for place in range(len(group.tags))]
    tags += group.tags
    if group.match == "exact":
        tests.append(f"$.size() == {len(group.tags)}")
    test = (" || " if group.match.startswith("any") else " && ").join(tests)
    return f"(({test}) || $.size() == 0)" if group.match in ("any", "all") else f"({test})"


def tags_wanted(group: Group) -> Iterator[str]:
    """The tags that the group names outside any `not`."""
    if isinstance(group, Tagged):
        yield from group.tags
    elif group.operator != "not":
        for part in group.parts:
            yield from tags_wanted(part)

"""The tag filter, for mental models and directives. A bank has few enough of them to filter here."""

from collections.abc import Collection

from keepwell.vocabulary import TagsMatch


def passes(tags: Collection[str], wanted: Collection[str], match: TagsMatch) -> bool:
    if not wanted:
        return True
    if not tags:
        return match in ("any", "all")
    if match == "exact":
        return set(tags) == set(wanted)
    return (any if match.startswith("any") else all)(tag in tags for tag in wanted)

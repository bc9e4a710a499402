"""Where users' words are stored besides in memories, for the scan."""

from dataclasses import dataclass

from keepwell.store.ids import RecordType


@dataclass(frozen=True)
class Fields:
    """The columns of one table, by how each is masked."""

    table: str
    record: tuple[RecordType, str] | None = None  # the type of record that a row is part of, and its column
    texts: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # which must stay distinct
    tags: tuple[str, ...] = ()
    json: tuple[str, ...] = ()
    memories: tuple[str, ...] = ()  # name the memories that its text came from
    beliefs: tuple[str, ...] = ()  # likewise, by way of their evidence


FIELDS = (
    Fields("documents", ("doc", "id"), names=("name",)),
    Fields("observations", ("obs", "id"), texts=("text",), beliefs=("id",)),
    Fields(
        "history",
        ("obs", "observation"),
        texts=("text", "remark", "reason"),
        memories=("memory", "worded_by"),
        beliefs=("observation", "other"),
    ),
    Fields("rivalries", ("obs", "earlier"), texts=("reason",), beliefs=("earlier", "later")),
    Fields("mental_models", ("mm", "id"), texts=("question",), names=("name", "handle"), tags=("tags",)),
    Fields("mental_model_versions", ("mm", "model"), texts=("text",), memories=("memories",)),
    Fields("directives", ("dir", "id"), texts=("name", "content"), tags=("tags",)),
    Fields(
        "digest_items",
        ("dig", "digest"),
        texts=("text",),
        json=("details",),
        memories=("memory", "taken_from"),
    ),
    Fields("requests", names=("key",)),
    Fields("jobs", texts=("error",), names=("operation",)),
    Fields("findings", texts=("message", "fix")),
    Fields("llm_usage", texts=("last_error",)),
)

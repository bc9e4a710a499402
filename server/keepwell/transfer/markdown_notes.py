"""What a note's file says of itself: its date, title, aliases, tags, status and links."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from keepwell.arguments import MAX_LABEL_LENGTH, MAX_TAGS
from keepwell.exceptions import InvalidInput
from keepwell.text.markdown import (
    fence_spans,
    find_headings,
    front_matter,
    loose_front_matter,
    matches_outside,
)
from keepwell.text.timestamps import parse_timestamp, time_or_none
from keepwell.transfer.note import Note, composed, note_of

# Fields of front matter, the best first.
TIME_FIELDS = ("updated", "modified", "lastmod", "date", "created")
TAG_FIELDS = ("tags", "tag", "categories")
MAX_LINKS = 30  # in a note's metadata
HEAD_LINES = 12  # a date further down is that of something else
CLAUDE_INDEX = "MEMORY.md"

# `Date: …`, also as a list item, in bold, or with Dataview's two colons.
_FIELD_LINE = re.compile(
    r"^(?:[-*>] +)?[*_]{0,2}(?:last[ -])?(?P<field>date|updated|modified|created|status)[*_]{0,2}::?[*_]{0,2}"
    r"[ \t]*(?P<value>\S.*)\n?",
    re.IGNORECASE | re.MULTILINE,
)
_STATUS_SECTION = re.compile(
    r"^(?:#+ Status[ \t]*|Status\n[-=]+)\n\s*(?P<value>[^\s#].*)", re.IGNORECASE | re.MULTILINE
)
_YEAR_FIRST = re.compile(r"(?<![^\W_])((?:19|20)\d\d)([-_./ ]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)")
_YEAR_LAST = re.compile(r"(?<!\d)\d\d?([-_.])\d\d?\1(?:19|20)\d\d(?!\d)")
_ONLY_A_DAY = re.compile(r"[\d\W_]*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[\d\W_]*)?", re.IGNORECASE)
# Each of these first passes over inline code, in which nothing is a link or a tag.
_WIKILINK = re.compile(
    r"`[^`\n]*`|(?P<embed>!?)\[\[(?P<target>[^\s\[\]|][^\[\]|\n]*?)(?:\\?\|(?P<shown>[^\[\]\n]*))?\]\]"
)
_NOTE_LINK = re.compile(r"`[^`\n]*`|\]\(<?(?P<target>[^():#\n]+\.md)(?:#[^)\n]*)?>?\)")
_INLINE_TAG = re.compile(r"`[^`\n]*`|(?<!\S)#(?P<tag>[\w/-]*[^\W\d][\w/-]*)")
_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|pdf|mp[34]|m4a|mov|wav|canvas|base)\Z", re.IGNORECASE)
_POINTER = re.compile(r"^[-*] \[[^\]\n]*\]\((?P<target>[^()/\n]+\.md)\).*\n?", re.MULTILINE)
_HEADING_LINE = re.compile(r"^#+ .*", re.MULTILINE)


def read_markdown(text: str, file: Path, name: str, modified_at: datetime, remarks: list[str]) -> Note | None:
    """None if the file says nothing."""
    fields, body = front_matter(text)
    as_written = _fields_of(fields, body.lstrip("\n"))
    if body == text:
        fields, body = loose_front_matter(text)
        if fields:
            remarks.append(
                f"{name}: its front matter is not valid, so each field was read by itself. "
                "Put quotes around a value that has a colon."
            )
    named = {key.lower(): value for key, value in fields.items()}
    content, in_head = _without_dates(_without_pointers(body, file).lstrip("\n"))
    named = in_head | named
    is_in_vault = any((folder / ".obsidian").is_dir() for folder in file.parents)
    content, links = _with_plain_links(content) if file.suffix.lower() != ".rst" else (content, [])
    read = _fields_of(named, content)
    if is_in_vault:
        read["tags"] = list(dict.fromkeys([*read["tags"], *_found(_INLINE_TAG, content)]))[:MAX_TAGS]
    metadata = in_head | fields | _names_and_links(named, content, links)
    if _is_claude_memory(named, file):
        metadata["title"] = re.sub("[-_]", " ", named["name"])
        read["context"] = named["description"]
        read["content"] = read["content"] or named["description"]
    if not read["content"]:
        return None

    named_day = _named_day(file, name, remarks)
    is_daily = named_day and (_ONLY_A_DAY.fullmatch(file.stem) or time_or_none(file.stem))
    written_at = _written_time(name, named, ("date",) if is_daily else TIME_FIELDS, remarks) or named_day
    said_at = min(written_at or modified_at, datetime.now(UTC))
    note = note_of(name, name, read | {"metadata": metadata, "timestamp": said_at})
    written = note_of(name, name, as_written).written if as_written["content"] else note.written
    is_subject = (is_in_vault or "aliases" in metadata) and not named_day
    return replace(
        note,
        written=written,
        details=json.dumps([composed(file.stem), metadata, str(written_at)]),
        is_read_anew=written != note.written or named_day is not None or metadata != fields,
        entities=[composed(each) for each in [*links, *[file.stem] * is_subject] if not time_or_none(each)],
    )


def _fields_of(fields: dict[str, Any], body: str) -> dict[str, Any]:
    named = {key.lower(): value for key, value in fields.items()}
    title = named.get("title") if isinstance(named.get("title"), str) else None
    return {"content": body if body.strip() else title, "context": title, "tags": _tags(named)}


def _tags(fields: dict[str, Any]) -> list[str]:
    tags = []
    for value in (fields.get(field) for field in TAG_FIELDS):
        if isinstance(value, str):
            value = re.split("[,;]" if re.search("[,;]", value) else r"\s", value)
        if isinstance(value, list):
            tags += [tag.strip().lstrip("#") for tag in value if isinstance(tag, str)]
    return tags


def _names_and_links(named: dict[str, Any], content: str, wikilinks: list[str]) -> dict[str, Any]:
    """The metadata that other parts of Keepwell read, under the names by which they know it."""
    aliases = named.get("aliases") or named.get("alias")
    if isinstance(aliases, str):
        aliases = [alias.strip() for alias in aliases.split(",")]
    section = _STATUS_SECTION.search(content)
    status = named.get("status") or (section and _bare(section["value"]))
    links = list(dict.fromkeys([*wikilinks, *map(unquote, _found(_NOTE_LINK, content))]))[:MAX_LINKS]
    found = {
        "title": named.get("title"),
        "aliases": aliases,
        "status": status,
        "links": named.get("links") or links,
    }
    return {key: value for key, value in found.items() if value}


def _found(pattern: re.Pattern[str], text: str) -> list[str]:
    values = (found[1] for found in matches_outside(pattern, text, fence_spans(text)))
    return [value for value in values if value and len(value) <= MAX_LABEL_LENGTH]


def _bare(value: str) -> str:
    return re.sub(r"\A\W+|[*_\[\]`]", "", value).strip()[:MAX_LABEL_LENGTH]


def _is_claude_memory(named: dict[str, Any], file: Path) -> bool:
    has_fields = all(isinstance(named.get(field), str) and named[field] for field in ("name", "description"))
    return has_fields and (file.parent.name == "memory" or file.with_name(CLAUDE_INDEX).is_file())


def _without_pointers(body: str, file: Path) -> str:
    """Claude Code's index has a line for each file beside it, which would be a second proof of the same."""
    if file.name != CLAUDE_INDEX:
        return body
    rest = _POINTER.sub(
        lambda line: "" if (file.parent / unquote(line["target"])).is_file() else line[0], body
    )
    return rest if _HEADING_LINE.sub("", rest).strip() else ""


def _without_dates(body: str) -> tuple[str, dict[str, str]]:
    """The body without the lines under its title that date it, and the fields of those lines and its status."""
    sections = [heading.start for heading in find_headings(body) if heading.start]
    end = min([len("\n".join(body.split("\n", HEAD_LINES)[:HEAD_LINES])) + 1, *sections[:1]])
    fields: dict[str, str] = {}
    kept, position = [], 0
    for line in matches_outside(_FIELD_LINE, body[:end], fence_spans(body[:end])):
        field, value = line["field"].lower(), _bare(line["value"])
        moment = time_or_none(value)
        is_event = moment is not None and moment > datetime.now(UTC)
        if field in fields or is_event:
            continue
        fields[field] = value
        if moment and field != "status":
            kept.append(body[position : line.start()])
            position = line.end()
    rest = "".join([*kept, body[position:]])
    return rest if rest.strip() else body, fields


def _with_plain_links(text: str) -> tuple[str, list[str]]:
    """The text with each `[[link]]` written out, and the names of the notes that they lead to."""
    parts, names, position = [], [], 0
    for link in matches_outside(_WIKILINK, text, fence_spans(text) if "[[" in text else []):
        if not link["target"] or re.fullmatch(r"[\d\s,.]+|[\"':].*", link["target"]):  # data, not a link
            continue
        path, _, section = link["target"].partition("#")
        name = " ".join(PurePosixPath(path).name.removesuffix(".md").split())
        target = " > ".join(filter(None, (name, "" if section.startswith("^") else section)))
        shown = (link["shown"] or "").strip()
        if _ATTACHMENT.search(name):
            words = f"[attachment: {name}]" if link["embed"] else name
        else:
            words = (
                f"{shown} ({target})" if shown and shown.casefold() != target.casefold() else shown or target
            )
            names += [name] if 0 < len(name) <= MAX_LABEL_LENGTH else []
        parts += [text[position : link.start()], words]
        position = link.end()
    return "".join([*parts, text[position:]]), list(dict.fromkeys(names))


def _written_time(
    name: str, fields: dict[str, Any], wanted: tuple[str, ...], remarks: list[str]
) -> datetime | None:
    for field in wanted:
        written = fields.get(field)
        if written:
            try:
                return parse_timestamp(str(written))
            except InvalidInput as error:
                remarks.append(f"{name}: `{field}` was not used. {error}")
    return None


def _named_day(file: Path, name: str, remarks: list[str]) -> datetime | None:
    """The day in a name such as `2026-03-02 Standup`, `2026/03/02` or `March 2nd, 2026`, unless it is yet to come."""
    year_first = _YEAR_FIRST.search(file.stem) or _YEAR_FIRST.fullmatch(
        "/".join([*file.parts[-3:-1], file.stem])
    )
    year_last = _YEAR_LAST.search(file.stem)
    if year_first:
        day = time_or_none("-".join(year_first.group(1, 3, 4)))
    elif year_last:
        day = time_or_none(year_last[0].replace(year_last[1], "-"))
        if day is None:
            remarks.append(f"{name}: the date in its name is unclear, and was not used. Put the year first.")
    else:
        day = time_or_none(file.stem)
    return day if day and day <= datetime.now(UTC) else None

"""A note is what every imported file, conversation or listed entry is read as. It becomes one document."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keepwell.arguments import MAX_LABEL_LENGTH, MAX_REQUEST_BYTES
from keepwell.exceptions import InvalidInput, TooLarge
from keepwell.operations.intake import Item
from keepwell.text.clean import clean
from keepwell.text.decoding import decode

NOTHING_IMPORTED = "Nothing was imported."


@dataclass(frozen=True)
class Note:
    where: str  # for messages
    name: str  # of the document that it becomes
    item: Item
    role: str | None
    # Its words as the source has them, by which it is known again. Release 0.1.0 stored a hash of the same.
    written: str
    details: str = ""  # whatever else of the source shapes its memories, such as its date
    is_read_anew: bool = False  # release 0.1.0 gave the same file another text or date
    entities: Sequence[str] = ()  # each is an entity of the memories that have its name
    within: Sequence[
        str
    ] = ()  # the folders or graphs that hold it; importing one again retires it if it is gone


@dataclass(frozen=True)
class Files:
    """The files that one path on the command line stands for."""

    folder: Path  # absolute
    paths: list[Path]
    read: Callable[[Path], Note | None]  # None for an empty file

    def name(self, path: Path, parents: int = 0) -> str:
        """The file's path, starting with the folder's name and as many of its parents as are asked for."""
        return label(path.parts[max(len(self.folder.parts) - 1 - parents, 1) :])

    def place(self, path: Path) -> str:
        return composed((self.folder.resolve() / path.relative_to(self.folder)).as_posix())


@dataclass(frozen=True)
class NoteSource:
    """Notes that are read only as they are asked for. `remarks` and `unread` grow meanwhile."""

    total: int
    notes: Callable[[Mapping[Path, str]], Iterator[Note]]  # takes the document's name for each of `files`
    remarks: list[str]
    files: Files | None = None
    place: str | None = None  # a folder or a graph, of which these are all the notes
    unread: set[Path] = field(default_factory=set)  # files that are there, and could not be read


def note_of(where: str, name: str, fields: dict[str, object], role: str | None = None) -> Note:
    try:
        item = Item.parse(
            {key: _composed_field(value) for key, value in fields.items()} | {"document_id": name}
        )
    except InvalidInput as error:
        raise InvalidInput(f"{where}: {error} {NOTHING_IMPORTED}") from None
    if len(item.content.encode()) > MAX_REQUEST_BYTES:
        raise too_long(where)
    # The time is left out, because copying a file changes it.
    written = json.dumps([item.content.strip(), item.context, item.tags])
    return Note(where, item.document_id or name, item, role, written)


def _composed_field(value: object) -> object:
    """macOS stores accents apart from their letters, which would make the same note another."""
    if isinstance(value, list):
        return [_composed_field(inner) if isinstance(inner, str) else inner for inner in value]
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", clean(text))


def label(parts: Sequence[str]) -> str:
    name = composed("/".join(parts)).strip()
    return name if len(name) <= MAX_LABEL_LENGTH else f"{name[:100]}…{name[-100:]}#{short_hash(name)}"


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def text_of(data: bytes, what: str, encoding: str | None, remarks: list[str]) -> str:
    decoded = decode(data, what, encoding)
    if decoded.remark:
        remarks.append(decoded.remark)
    return decoded.text


def too_long(where: str) -> TooLarge:
    return TooLarge(
        f"{where} is over the limit of {MAX_REQUEST_BYTES} bytes (4 MiB). {NOTHING_IMPORTED} Split it."
    )


def unreadable(path: Path | str, error: OSError) -> InvalidInput:
    return InvalidInput(f"{clean(str(path))} cannot be read: {error.strerror}. {NOTHING_IMPORTED}")

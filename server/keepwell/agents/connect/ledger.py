"""Changes to configuration files: drafts of the files, and the record by which each change is undone."""

import hashlib
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from keepwell.agents.connect.formats import ABSENT, Keys, changed, format_of, nested, value_at
from keepwell.agents.hermes.plugin.private_files import read_json, write, write_json
from keepwell.exceptions import Conflict, InvalidInput

NO_FILE = -1
_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"


@dataclass
class Draft:
    """`text` has plain line ends and no byte order mark. Both are put back on saving."""

    path: Path
    original: bytes | None
    text: str
    exists: bool
    bom: str
    newline: str
    secret: bool = False

    @classmethod
    def open(cls, path: Path) -> "Draft":
        try:
            original = path.read_bytes() if path.exists() else None
            text = (original or b"").decode()
        except (OSError, UnicodeError) as error:
            raise InvalidInput(f"Cannot read {path}: {error}. Nothing was changed.") from None
        newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
        plain = text.removeprefix(_BOM).replace(newline, "\n")
        return cls(path, original, plain, original is not None, _BOM * text.startswith(_BOM), newline)

    @property
    def content(self) -> bytes | None:
        return (self.bom + self.text.replace("\n", self.newline)).encode() if self.exists else None

    @property
    def data(self) -> dict[str, Any]:
        try:
            data = format_of(self.path).load(self.text)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"Cannot read {self.path}: {error}. Mend it and run this again.") from None
        if not isinstance(data, dict):
            raise InvalidInput(f"{self.path} does not hold settings by name. Mend it and run this again.")
        return data

    def depth(self, keys: Keys) -> int:
        """How many of the keys are there."""
        data = self.data
        return sum(value_at(data, keys[:length]) is not ABSENT for length in range(1, len(keys) + 1))

    def set(self, keys: Keys, value: Any) -> None:
        """ABSENT removes. The text is read back, so that nothing else can have changed."""
        data, form = self.data, format_of(self.path)
        while len(keys) > 1 and value_at(data, keys[:-1]) in (ABSENT, None):
            keys, value = keys[:-1], nested(keys[-1:], value)
        try:
            expected = changed(data, keys, value)
            text = form.remove(self.text, keys) if value is ABSENT else form.put(self.text, keys, value)
            found = form.load(text)
            if value_at(expected, keys[:-1]) == {} and value_at(found, keys[:-1]) is ABSENT:
                expected = changed(expected, keys[:-1], ABSENT)  # TOML has no line for an implied table
            sound = found == expected
        except (ValueError, TypeError, LookupError):
            sound = False
        if not sound:
            raise InvalidInput(
                f"Cannot change `{'.'.join(map(str, keys))}` in {self.path} without disturbing the rest. "
                "Check what is there, or edit it by hand."
            )
        self.text, self.exists = text, True

    def check_unchanged(self) -> None:
        if Draft.open(self.path).original != self.original:
            raise Conflict(f"Another program has just changed {self.path}. Run this again.")

    def save(self) -> None:
        self._write(self.content)

    def restore(self) -> None:
        self._write(self.original)

    def _write(self, content: bytes | None) -> None:
        if content is None:
            self.path.unlink()
            return
        target = self.path.resolve()  # A link into someone's dotfiles stays a link.
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
        target.parent.mkdir(parents=True, exist_ok=True)
        write(target, content, mode & 0o700 if self.secret else mode)


@dataclass(frozen=True)
class Edit:
    """`set` replaces what is there, `default` does not, and `add` appends to a list."""

    path: Path
    keys: Keys
    value: Any
    how: Literal["set", "default", "add"] = "set"
    secret: bool = False


@dataclass
class _Change:
    path: str
    keys: list[str | int]
    value: Any
    how: str
    depth: int  # This many of the keys were there before, or it is NO_FILE.
    replaced: list[Any]  # It holds the earlier value, if there was one.
    splice: tuple[
        int, int, str
    ]  # It gives back the earlier text, as long as the SHA-256 of the text is `digest`.
    digest: str
    owners: list[str] = field(default_factory=list)

    def is_for(self, edit: Edit) -> bool:
        return (self.path, self.keys, self.value) == (str(edit.path), list(edit.keys), edit.value)


class Ledger:
    def __init__(self, path: Path) -> None:
        saved = read_json(path)
        self._path = path
        self._changes = [_Change(**change) for change in saved.get("changes", [])]
        self._folders: list[str] = saved.get("folders", [])
        self._drafts: dict[Path, Draft] = {}
        self.connections: dict[str, dict[str, Any]] = saved.get("connections", {})

    def draft(self, path: Path) -> Draft:
        if path not in self._drafts:
            self._drafts[path] = Draft.open(path)
        return self._drafts[path]

    def pending(self) -> list[Draft]:
        return [draft for draft in self._drafts.values() if draft.content != draft.original]

    def apply(self, owner: str, edits: Sequence[Edit]) -> None:
        """Make these the connection's changes, undoing any others that it made before."""
        self._release({owner}, keep=edits)
        for edit in edits:
            known = next((change for change in self._changes if change.is_for(edit)), None)
            made = self._make(edit)
            if known:
                known.owners = sorted({*known.owners, owner})
            elif made:
                self._changes.append(replace(made, owners=[owner]))

    def undo(self, owners: set[str]) -> None:
        self._release(owners, keep=[])

    def save(self) -> None:
        drafts = self.pending()
        for draft in drafts:
            draft.check_unchanged()
            self._folders += [str(folder) for folder in draft.path.parents if not folder.exists()]
        _save_all(drafts)
        for folder in sorted(set(self._folders), reverse=True):
            with suppress(OSError):
                Path(folder).rmdir()
        folders = sorted({folder for folder in self._folders if Path(folder).exists()})
        changes = [asdict(change) for change in self._changes]
        write_json(self._path, {"connections": self.connections, "changes": changes, "folders": folders})

    def _release(self, owners: set[str], keep: Sequence[Edit]) -> None:
        """What another connection also needs stays."""
        for change in reversed(self._changes):
            if not any(map(change.is_for, keep)):
                change.owners = [owner for owner in change.owners if owner not in owners]
                if not change.owners:
                    self._withdraw(change)
        self._changes = [change for change in self._changes if change.owners]

    def _withdraw(self, change: _Change) -> None:
        """Where another connection has since written over the same entry, that one's value stays."""
        draft = self.draft(Path(change.path))
        for later in self._changes[self._changes.index(change) + 1 :]:
            if later.owners and (later.path, later.keys, later.how) == (change.path, change.keys, "set"):
                draft.set(tuple(later.keys), later.value)
                later.replaced, later.depth, later.digest = change.replaced, change.depth, ""
                return
        _revert(draft, change)

    def _make(self, edit: Edit) -> _Change | None:
        draft = self.draft(edit.path)
        before, old, keys = draft.text, value_at(draft.data, edit.keys), edit.keys
        if edit.how == "add":
            items = old if isinstance(old, list) else [old] if isinstance(old, str) and old else []
            if edit.value in items:
                return None
            if isinstance(old, str):  # A list of one may be written as its only item.
                draft.set(keys, items)
            keys, old = (*keys, len(items)), ABSENT
        elif old == edit.value or (edit.how == "default" and old is not ABSENT):
            return None
        depth = self._depth_before_us(draft, edit.keys)
        draft.set(keys, edit.value)
        draft.secret |= edit.secret
        replaced = [] if old is ABSENT else [old]
        splice, digest = _splice(draft.text, before), _digest(draft.text)
        return _Change(str(edit.path), list(edit.keys), edit.value, edit.how, depth, replaced, splice, digest)

    def _depth_before_us(self, draft: Draft, keys: Keys) -> int:
        """A file or section that an earlier change made is ours too, for whichever leaves it last."""
        depth = draft.depth(keys) if draft.exists else NO_FILE
        for other in self._changes:
            if other.path == str(draft.path) and _shared_length(other.keys, keys) >= depth > other.depth:
                depth = other.depth
        return depth


def _revert(draft: Draft, change: _Change) -> None:
    keys = tuple(change.keys)
    if _digest(draft.text) == change.digest:
        start, end, earlier = change.splice
        draft.text = draft.text[:start] + earlier + draft.text[end:]
    else:
        _take_out(draft, change)
        for length in range(len(keys), max(change.depth, 0), -1):
            if (
                not change.replaced
                and change.how != "default"
                and value_at(draft.data, keys[:length]) in ({}, [])
            ):
                draft.set(keys[:length], ABSENT)
    if change.depth == NO_FILE and draft.text.strip() in ("", "{}"):
        draft.exists = False


def _take_out(draft: Draft, change: _Change) -> None:
    """From a file that has been changed since. What the user has made their own stays."""
    keys = tuple(change.keys)
    now = value_at(draft.data, keys)
    if change.how == "add":
        if isinstance(now, list) and change.value in now:
            draft.set((*keys, now.index(change.value)), ABSENT)
    elif change.how == "default":
        if draft.data == nested(keys, change.value):
            draft.set(keys[:1], ABSENT)
    elif now == change.value or (isinstance(now, dict) and isinstance(change.value, dict)):
        draft.set(keys, change.replaced[0] if change.replaced else ABSENT)


def _save_all(drafts: list[Draft]) -> None:
    """All or none."""
    for number, draft in enumerate(drafts):
        try:
            draft.save()
        except OSError as error:
            for saved in drafts[:number]:
                saved.restore()
            raise InvalidInput(f"Cannot write {draft.path}: {error.strerror}. Nothing was changed.") from None


def _splice(text: str, wanted: str) -> tuple[int, int, str]:
    start = _shared_length(text, wanted)
    tail = _shared_length(text[start:][::-1], wanted[start:][::-1])
    return start, len(text) - tail, wanted[start : len(wanted) - tail]


def _shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

"""Finds and masks secrets and personal data."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from keepwell.exceptions import InvalidInput
from keepwell.secrets.columns import Columns
from keepwell.secrets.matching import BuiltIn, Custom
from keepwell.secrets.patterns import CONTACTS, CREDENTIALS, PERSONAL
from keepwell.text.escapes import JsonScalars, Unescaped, json_scalars

KINDS = tuple(dict.fromkeys(rule.kind for rule in CREDENTIALS + PERSONAL + CONTACTS))

KIND_NAME = r"[a-z][a-z0-9_]{0,39}"
MARKER = re.compile(rf"\[REDACTED:{KIND_NAME}\]")

# Masking a secret can uncover one that was glued to it. The bound keeps a chain of those linear.
MOST_PASSES = 4

Matcher = Custom | BuiltIn | Columns


@dataclass(frozen=True)
class Secret:
    kind: str
    start: int
    end: int


class Scanner:
    def __init__(self, *, contacts: bool = False, custom: Mapping[str, str] = {}) -> None:
        for kind in custom:
            if not re.fullmatch(KIND_NAME, kind):
                raise InvalidInput(
                    f"{kind[:60]!r} cannot name a pattern. "
                    "Use up to 40 lower-case letters, digits and underscores, starting with a letter."
                )
        self._custom = [Custom(kind, pattern) for kind, pattern in custom.items()]
        self._matchers: list[Matcher] = [*self._custom, _built_in(contacts), Columns()]

    def find(self, text: str) -> list[Secret]:
        """The secret parts alone, in order and not overlapping."""
        return self._locate(text)[0]

    def redact(self, text: str) -> tuple[str, list[str]]:
        """The text with a marker for each secret, and the kinds found, each once."""
        secrets, scalars = self._locate(text)
        pieces, position = [], 0
        for secret in secrets:
            marker = f"[REDACTED:{secret.kind}]"
            needs_quotes = scalars and scalars.is_number(secret.start)
            pieces += [text[position : secret.start], f'"{marker}"' if needs_quotes else marker]
            position = secret.end
        return "".join(pieces) + text[position:], list(dict.fromkeys(secret.kind for secret in secrets))

    def is_secret_field(self, key: str, value: str) -> str | None:
        """The kind, if the key makes the value a secret. Any other value still needs `redact`."""
        if MARKER.fullmatch(value):
            return None
        lead = f"{key}: "
        field = lead + json.dumps(" ".join(value.replace("\\", "|").split()), ensure_ascii=False)
        whole = (len(lead) + 1, len(field) - 1)
        return next((found.kind for found in self.find(field) if (found.start, found.end) == whole), None)

    def _locate(self, text: str) -> tuple[list[Secret], JsonScalars | None]:
        markers = [marker.span() for marker in MARKER.finditer(text)]
        secrets = self._between(text, markers, MOST_PASSES)
        if not (secrets and (scalars := json_scalars(text))):
            return secrets, None
        parts = (
            Secret(found.kind, *part) for found in secrets for part in scalars.parts(found.start, found.end)
        )
        return _merged(parts), scalars

    def _between(self, text: str, masked: list[tuple[int, int]], passes: int) -> list[Secret]:
        secrets: list[Secret] = []
        position = 0
        for start, end in [*masked, (len(text), len(text))]:
            stretch = text[position:start]
            found = _merged(self._read(stretch))
            if found and passes > 1:
                found += self._between(stretch, [(each.start, each.end) for each in found], passes - 1)
            secrets += (Secret(each.kind, position + each.start, position + each.end) for each in found)
            position = end
        return _merged(secrets)

    def _read(self, text: str) -> Iterator[Secret]:
        plain = Unescaped(text)
        for found in _matches(self._matchers, plain.text):
            yield Secret(found.kind, plain.in_source(found.start), plain.in_source(found.end))
        if self._custom and plain.text != text:  # A custom pattern may be about backslashes.
            yield from _matches(self._custom, text)


@cache
def _built_in(contacts: bool) -> BuiltIn:
    return BuiltIn(CREDENTIALS + PERSONAL + (CONTACTS if contacts else []))


def _matches(matchers: Sequence[Matcher], text: str) -> list[Secret]:
    data = text.encode(errors="replace")
    hits = [hit for matcher in matchers for hit in matcher.hits(data)]
    characters, previous = {0: 0}, 0
    for offset in sorted({offset for _, *span in hits for offset in span}):
        characters[offset] = characters[previous] + len(data[previous:offset].decode(errors="ignore"))
        previous = offset
    return [Secret(kind, characters[start], characters[end]) for kind, start, end in hits]


def _merged(secrets: Iterable[Secret]) -> list[Secret]:
    """Overlapping finds become one, named after the first, so that no tail is left showing."""
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda found: found.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = Secret(merged[-1].kind, merged[-1].start, max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged

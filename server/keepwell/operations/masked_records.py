"""Applying a bank's defense to records that already exist: those of an export, or its own in a scan.

Such text has been split, quoted and reworded, so a secret may stand without the words that gave it away.
What is found in a memory is therefore also looked for in whatever came from that memory.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from keepwell.operations.edits import Edit
from keepwell.policy import policy_of
from keepwell.secrets.masking import Masker, scanner_for
from keepwell.secrets.scanner import MARKER
from keepwell.store import documents
from keepwell.store.records import Bank, Memory, Support

Span = tuple[int, int, str]
Secrets = dict[str, str]  # each with the marker that takes its place

LINE_BREAK = re.compile(r"\n|(?:\\r)?\\n")


class Mask:
    def __init__(self, bank: Bank, masker: Masker, derived_from: Mapping[int, Sequence[int]]) -> None:
        self.masker = masker
        self.edits: dict[int, Edit] = {}  # of the memories whose text held a secret
        self._scanner = scanner_for(policy_of(bank))
        self._derived_from = derived_from
        self._secrets: dict[int, Secrets] = {}

    def memories(self, batch: Sequence[Memory]) -> list[Memory]:
        """Neighbours in a document are read together, as a secret can run from one into the next."""
        masked: list[Memory] = []
        for _, group in groupby(batch, key=lambda memory: (memory.document or -memory.id, memory.version)):
            parts = list(group)
            masked += map(self._memory, parts, self._fragments(parts))
        return masked

    def text(self, text: str, field: str, memories: Iterable[int | None] = ()) -> str:
        """`memories` are those that the text came from."""
        return self.masker.text(_without(text, self._secrets_of(memories)), field)

    def support(self, support: Support) -> Support | None:
        """The same evidence in the masked memory. None if its quote was nothing but a secret."""
        edit = self.edits.get(support.memory)
        wording = self.text(support.wording, "wording", [support.memory])
        if edit is None:
            return replace(support, wording=wording)
        if any(start <= support.start and support.stop <= stop for start, stop, _ in edit.spans):
            return None
        start, stop = edit.position(support.start), edit.position(support.stop, closing=True)
        quoted = [edit.memory.text[a:b] for a, b, _ in edit.spans if a < support.stop and support.start < b]
        if not all(secret in support.wording for secret in quoted):
            wording = edit.text[start:stop]  # it spells the secret in its own way, or holds a part of it
        return replace(support, start=start, stop=stop, wording=wording)

    def _secrets_of(self, memories: Iterable[int | None]) -> Secrets:
        known = (self._secrets.get(memory or 0, {}) for memory in memories)
        return {secret: marker for secrets in known for secret, marker in secrets.items()}

    def _find(self, text: str) -> list[Span]:
        if self.masker.text(text) == text:
            return []
        return [(found.start, found.end, f"[REDACTED:{found.kind}]") for found in self._scanner.find(text)]

    def _fragments(self, parts: list[Memory]) -> list[Secrets]:
        """What each part holds of the secrets in the document as it was given."""
        whole = documents.text_of(parts)
        spans = self._find(whole) if whole != parts[0].text else []
        found, start = [], 0
        for part in parts:
            stop = start + len(documents.text_of([part]))
            cut = ((whole[max(a, start) : min(b, stop)].strip(), marker) for a, b, marker in spans)
            found.append({fragment: marker for fragment, marker in cut if fragment})
            start = stop
        return found

    def _memory(self, memory: Memory, fragments: Secrets) -> Memory:
        spans = self._find(memory.text)
        seen = {memory.text[start:stop] for start, stop, _ in spans}
        unseen = {
            piece: marker
            for fragment, marker in fragments.items()
            for piece in ([fragment] if fragment in memory.text else LINE_BREAK.split(fragment))
            if piece.strip() and piece not in seen
        }
        inherited = self._secrets_of(self._derived_from.get(memory.id, ()))
        edit = Edit(memory, _joined(spans + _occurrences(memory.text, unseen | inherited)))
        if edit.spans:
            self.edits[memory.id] = edit
            self._secrets[memory.id] = {memory.text[start:stop]: marker for start, stop, marker in edit.spans}
        masker = self.masker
        return replace(
            memory,
            text=edit.text,
            source=edit.source and masker.text(_without(edit.source, fragments)),
            heading=masker.optional(memory.heading, "heading"),
            speaker=masker.optional(memory.speaker, "speaker"),
            role=masker.optional(memory.role, "role"),
            context=masker.optional(memory.context, "context"),
            tags=masker.tags(memory.tags),
            metadata=masker.metadata(memory.metadata),
        )


def _occurrences(text: str, secrets: Secrets) -> list[Span]:
    """As whole words, in any case, and outside the markers that are there already."""
    markers = [found.span() for found in MARKER.finditer(text)] if secrets else []
    return [
        (*found.span(), marker)
        for secret, marker in secrets.items()
        for found in re.finditer(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", text, re.IGNORECASE)
        if not any(start <= found.start() < stop for start, stop in markers)
    ]


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, stop, marker in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]), joined[-1][2])
        else:
            joined.append((start, stop, marker))
    return joined


def _without(text: str, secrets: Secrets) -> str:
    for start, stop, marker in reversed(_joined(_occurrences(text, secrets))):
        text = text[:start] + marker + text[stop:]
    return text

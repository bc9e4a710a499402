"""A change to a memory's words, and where its quotes stand afterwards."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from keepwell.store.records import Memory, Support
from keepwell.text.erasing import (
    Finder,
    Words,
    heading_without,
    joined,
    json_without,
    says_nothing,
    source_without,
)
from keepwell.text.markdown import HEADING_SEPARATOR
from keepwell.text.sentences import GAP, Span


@dataclass(frozen=True)
class Edit:
    memory: Memory
    spans: list[tuple[int, int, str]]  # start, stop and what takes their place; in order, not overlapping

    @property
    def text(self) -> str:
        text = self.memory.text
        for start, stop, replacement in reversed(self.spans):
            text = text[:start] + replacement + text[stop:]
        return text

    @property
    def source(self) -> str | None:
        """Its slice of the document, edited alike. The slice may spell the text as JSON does."""
        source = self.memory.source
        for start, stop, replacement in self.spans if source else []:
            passage = self.memory.text[start:stop]
            spellings = (passage, json.dumps(passage)[1:-1], json.dumps(passage, ensure_ascii=False)[1:-1])
            present = [spelling for spelling in spellings if spelling in (self.memory.source or "")]
            if not present or source is None:
                return f"\n{self.text}\n"
            source = source.replace(present[0], replacement)
        return source

    def position(self, offset: int, *, closing: bool = False) -> int:
        """Where an offset is in the edited text. One inside a span goes to its start, or if `closing` its end."""
        shift = 0
        for start, stop, new in self.spans:
            if start < offset < stop:
                return start + shift + closing * len(new)
            if stop <= offset:
                shift += len(new) - (stop - start)
        return offset + shift


@dataclass(frozen=True)
class Cut:
    """A memory with sentences erased from it."""

    edit: Edit  # of its text
    after: Memory

    @property
    def leaves_nothing(self) -> bool:
        return bool(self.edit.spans) and says_nothing(self.after.text)

    def moved(self, support: Support) -> Support | None:
        """The same quote in the text that is left, unless a part of it was erased."""
        if any(start < support.stop and support.start < stop for start, stop, _ in self.edit.spans):
            return None
        return replace(
            support, start=self.edit.position(support.start), stop=self.edit.position(support.stop)
        )


def cut(
    memory: Memory, in_text: Collection[Words], elsewhere: Collection[Words], quotes: Sequence[Span] = ()
) -> Cut:
    """Erase some sentences and `quotes` from the text, and some from the other fields."""
    spans = joined([*Finder(in_text).spans(memory.text), *quotes])
    edit = Edit(memory, [(start, stop, GAP) for start, stop in spans])
    after = replace(
        memory,
        text=edit.text,
        source=memory.source and source_without(memory.source, edit.text, elsewhere),
        heading=heading_without(memory.heading, elsewhere),
        context=json_without(memory.context, elsewhere),
        metadata=json_without(memory.metadata, elsewhere),
    )
    return Cut(edit, after)


def texts_of(memory: Memory) -> list[str]:
    """Every field that can hold a sentence."""
    titles = (memory.heading or "").split(HEADING_SEPARATOR)
    metadata = json.dumps(memory.metadata, ensure_ascii=False) if memory.metadata else None
    fields = (memory.text, memory.source, memory.context, metadata, *titles, *memory.tags)
    return [text for text in fields if text]

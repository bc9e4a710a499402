"""What an import or a merge did, and the transaction that makes it all or nothing."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from keepwell.operations import indexing
from keepwell.secrets.masking import Screen
from keepwell.services import Services
from keepwell.store.banks import Writer
from keepwell.store.records import Document

Progress = Callable[[int, int], None]  # how many records or notes are done, and of how many


def silent(done: int, total: int) -> None:
    pass


@dataclass
class Report:
    bank: str
    dry_run: bool
    memories: int = 0
    documents: int = 0
    beliefs: int = 0
    joined: int = 0  # beliefs that the bank held too
    mental_models: int = 0
    directives: int = 0
    digests: int = 0
    replaced: int = 0  # documents that got a new version
    replaced_documents: list[str] = field(default_factory=list)  # their names
    unchanged: int = 0  # memories of an export, or notes, that the bank already had
    forgotten: int = 0  # memories left out, whole or in part, because their words had been erased
    redacted: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def note_replaced(self, document: Document) -> None:
        self.replaced += 1
        if document.name:
            self.replaced_documents.append(document.name)

    def note_secrets(self, screen: Screen) -> None:
        self.redacted = screen.redacted
        if screen.warning:
            self.notes.append(
                f"Some of it looks like secrets ({', '.join(screen.kinds)}), which this bank stores as given. "
                "`keepwell scan` masks them."
            )


class _Rehearsed(Exception):
    """Rolls a dry run back."""


@asynccontextmanager
async def all_or_nothing(services: Services, report: Report, action: str) -> AsyncIterator[Writer]:
    with suppress(_Rehearsed):
        async with services.writing(report.bank, action, create=True) as writer:
            yield writer
            if report.dry_run:
                raise _Rehearsed
            writer.subject = f"{report.memories} added"
            await indexing.index_when_large(services, writer.db, writer.bank, writer.memory_count)

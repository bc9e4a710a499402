"""Random writes and erasures, checked after each step against a simple model of who holds which sentence."""

import io
import random
import re
import uuid
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from keepwell.digests import review
from keepwell.operations.documents import forget_document
from keepwell.operations.forget import ForgetRequest, forget
from keepwell.operations.intake import Item
from keepwell.operations.purge import PurgeRequest, purge
from keepwell.operations.recall import RecallRequest, recall
from keepwell.operations.retain import retain
from keepwell.store.ids import public_id
from keepwell.transfer.export import export
from keepwell.transfer.load import import_export, merge
from keepwell.transfer.notes import import_notes
from keepwell.transfer.sources import open_sources
from tests.maintenance.rig import Patient, sql

MARKER = re.compile(r"zq[a-z]{5}x", re.IGNORECASE)
SENTENCES = (
    "{} keeps bees on the roof.",
    "We decided to use {} because the old queue was slow.",
    "Never deploy {} on a Friday.",
    'The "{}" café opens at nine.',
    "Alice works at {}.",
)
TAGS = ("red", "blue", "green")


@dataclass
class Entry:
    """One memory, as the model sees it."""

    markers: set[str]
    tag: str | None = None
    document: str | None = None
    digest: str | None = None
    current: bool = True


class Run:
    def __init__(self, services, folder, seed):
        self.services, self.folder, self.random = services, folder, random.Random(seed)
        self.name = uuid.uuid4().hex
        self.bank = Patient(services, self.name)
        self.sentences: dict[str, str] = {}
        self.entries: list[Entry] = []
        self.ever_named: set[str] = set()
        self.earlier_export = b""

    def held(self, *, current=False) -> set[str]:
        return {m for entry in self.entries if entry.current or not current for m in entry.markers}

    def erased(self) -> set[str]:
        return self.sentences.keys() - self.held()

    def fresh(self, pattern=None) -> str:
        marker = f"zq{''.join(self.random.choices('bcdghklmnprt', k=5))}x"
        self.sentences[marker] = (pattern or self.random.choice(SENTENCES)).format(marker.title())
        return marker

    def compose(self, *, deliberate) -> tuple[str, set[str]]:
        """A new sentence, perhaps with a repeat and an erased one, and the markers that must come in."""
        erased = self.erased()
        markers = [self.fresh()]
        for pool, chance in ((self.held() - self.ever_named, 0.6), (erased, 0.2 if deliberate else 0.9)):
            if pool and self.random.random() < chance:
                markers.append(self.random.choice(sorted(pool)))
        self.random.shuffle(markers)
        text = " ".join(self.sentences[marker] for marker in markers)
        return text, set(markers) if deliberate else set(markers) - erased

    def add(self, entry):
        for old in self.entries:
            if entry.document and old.document == entry.document:
                old.current = False
        self.entries.append(entry)

    def take_markers(self, markers):
        self.ever_named |= markers
        for entry in self.entries:
            entry.markers -= markers
        self.entries = [entry for entry in self.entries if entry.markers]

    def take_entries(self, is_named, answer):
        named = {marker for entry in filter(is_named, self.entries) for marker in entry.markers}
        self.ever_named |= named
        self.entries = [entry for entry in self.entries if not is_named(entry)]
        assert bool(answer.remains_in) == bool(named & self.held())

    async def twice(self, erase):
        """A dry run, which must change nothing, and then the real one, which must do as it said."""
        before = await self.everything()
        rehearsed = await erase(True)
        assert await self.everything() == before
        done = await erase(False)
        for field in ("memories", "beliefs", "restored", "remains_in"):
            assert getattr(rehearsed, field) == getattr(done, field)
        after = await self.everything()
        texts = [{row["id"]: row["text"] for row in state["memories"]} for state in (before, after)]
        assert done.memories == sum(texts[1].get(number) != text for number, text in texts[0].items())
        assert done.beliefs == len(before["observations"]) - len(after["observations"])
        return done

    async def everything(self) -> dict[str, list[dict]]:
        """Every row of every table that the database has."""
        database = self.services.database
        tables = await sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        found = {}
        for (table,) in tables:
            rows = await sql(database, f"SELECT to_jsonb(t) FROM {table} t ORDER BY CAST(t AS text)")
            found[table] = [row for (row,) in rows]
        return found

    async def check(self):
        await self.bank.work()
        for table, rows in (await self.everything()).items():
            assert not {found.lower() for found in MARKER.findall(str(rows))} & self.erased(), table
        stored = await self.bank.sql("SELECT text FROM memories WHERE bank = :bank")
        assert {found.lower() for (text,) in stored for found in MARKER.findall(text)} == self.held()
        for marker in self.held(current=True):
            answer = await recall(self.services, self.name, RecallRequest(query=marker, budget="low"))
            assert marker in answer.render().lower()

    async def step_retain(self, document=None):
        text, markers = self.compose(deliberate=True)
        tag = self.random.choice(TAGS)
        await retain(self.services, self.name, [Item(content=text, tags=[tag], document_id=document)])
        self.add(Entry(markers, tag, document))

    async def step_replace(self):
        await self.step_retain(self.random.choice(["plan", "runbook"]))

    async def step_capture(self):
        text, markers = self.compose(deliberate=False)
        tag = self.random.choice(TAGS)
        await retain(self.services, self.name, [Item(content=f"User: {text}", tags=[tag])], origin="captured")
        self.add(Entry(markers, tag))

    async def step_import(self):
        text, markers = self.compose(deliberate=False)
        file = self.folder / self.random.choice(["a.md", "b.md"])
        file.write_text(text, encoding="utf-8")
        with ExitStack() as stack:
            await import_notes(self.services, self.name, open_sources([file], None, stack))
        [(name,)] = await self.bank.sql(
            "SELECT name FROM documents WHERE bank = :bank ORDER BY updated_at DESC LIMIT 1"
        )
        self.add(Entry(markers, document=name))

    async def step_merge(self):
        text, markers = self.compose(deliberate=False)
        other, tag = uuid.uuid4().hex, self.random.choice(TAGS)
        await retain(self.services, other, [Item(content=text, tags=[tag])])
        await merge(self.services, other, self.name)
        await sql(
            self.services.database, "DELETE FROM postings USING banks WHERE bank = id AND name = :n", n=other
        )
        await sql(self.services.database, "DELETE FROM banks WHERE name = :name", name=other)
        self.add(Entry(markers, tag))

    async def step_import_an_earlier_export(self):
        if self.earlier_export:
            report = await import_export(self.services, self.name, io.BytesIO(self.earlier_export), "export")
            assert report.memories == 0
        file = io.BytesIO()
        await export(self.services.database, self.services.caller, self.name, "jsonl", file)
        self.earlier_export = file.getvalue()
        assert not {found.lower() for found in MARKER.findall(self.earlier_export.decode())} & self.erased()

    async def step_digest(self):
        await review.run_daily(self.services, self.name)
        erased = sorted(self.erased())
        markers = [self.fresh(SENTENCES[1]), *self.random.sample(erased, min(1, len(erased)))]
        turns = [{"role": "user", "content": self.sentences[marker]} for marker in markers]
        request = review.IngestRequest.parse({"conversations": [{"turns": turns}]})
        answer = await review.ingest(self.services, self.name, request)
        if answer.kept:
            self.add(Entry({markers[0]}, digest=answer.digest))
        else:
            del self.sentences[markers[0]]

    async def step_undo(self):
        for digest in [entry.digest for entry in self.entries if entry.digest][:1]:

            async def undo(dry_run, digest=digest):
                return (await review.undo(self.services, self.name, digest, dry_run=dry_run)).erased

            self.take_entries(lambda entry, digest=digest: entry.digest == digest, await self.twice(undo))

    async def forget(self, record_type, query):
        rows = await self.bank.sql(query)
        if rows:
            number, text = self.random.choice(rows)
            request = ForgetRequest(id=public_id(await self.bank.record(), record_type, number))
            await self.twice(lambda dry_run: forget(self.services, self.name, request, dry_run=dry_run))
            self.take_markers({found.lower() for found in MARKER.findall(text)})

    async def step_forget_a_memory(self):
        await self.forget("mem", "SELECT id, text FROM memories WHERE bank = :bank ORDER BY id")

    async def step_forget_a_belief(self):
        await self.forget(
            "obs",
            """SELECT observation, string_agg(substr(text, start + 1, stop - start), ' ') FROM evidence e
               JOIN memories m ON (m.bank, m.id) = (e.bank, e.memory) WHERE e.bank = :bank GROUP BY 1 ORDER BY 1""",
        )

    async def step_delete_a_document(self):
        names = sorted({entry.document for entry in self.entries if entry.document})
        if names:
            name = self.random.choice(names)
            done = await self.twice(
                lambda dry_run: forget_document(self.services, self.name, name, dry_run=dry_run)
            )
            self.take_entries(lambda entry: entry.document == name, done)

    async def step_purge(self):
        tag = self.random.choice(TAGS)
        done = await self.twice(
            lambda dry_run: purge(self.services, self.name, PurgeRequest(tags=[tag], dry_run=dry_run))
        )
        self.take_entries(lambda entry: entry.tag == tag, done)


@pytest.fixture
async def services(idle_services):
    yield idle_services
    await sql(idle_services.database, "DELETE FROM postings")
    await sql(idle_services.database, "DELETE FROM banks")


@pytest.mark.parametrize(("seed", "is_large"), [(1, False), (2, False), (3, True)])
async def test_what_is_named_goes_everywhere_and_all_else_stays(services, tmp_path, seed, is_large):
    run = Run(services, tmp_path, seed)
    writes = [run.step_retain, run.step_replace, run.step_replace, run.step_capture, run.step_import]
    writes += [run.step_merge, run.step_digest, run.step_import_an_earlier_export]
    erasures = [run.step_forget_a_memory, run.step_forget_a_belief, run.step_delete_a_document]
    erasures += [run.step_purge, run.step_undo]
    await run.step_retain()
    await sql(services.database, "UPDATE banks SET indexed = :is_large", is_large=is_large)
    for _ in range(3):
        for step in run.random.sample(writes + erasures, len(writes + erasures)):
            await step()
            await run.check()
    assert run.erased() and run.held()

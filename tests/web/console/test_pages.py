import re

import pytest

from keepwell.store import banks, jobs
from keepwell.web.console.routing import PAGE_SIZE
from tests.web.console.visitor import Visitor, words

MARKUP = '<img src=x onerror="go()">'


@pytest.fixture
async def deploys(bank):
    """Gives the ids of a belief with two proofs and of its successor."""
    await bank.load(
        [
            {"content": "Deploys are on Monday.", "timestamp": "2025-03-03"},
            {"content": "Thanks 🎉! Deploys are on Monday. Any questions?", "timestamp": "2025-04-07"},
        ]
    )
    monday = (await bank.beliefs())[0]
    await bank.note("Deploys moved to Wednesday.", timestamp="2025-06-02", replaces=[monday["id"]])
    return [monday["id"], (await bank.beliefs())[-1]["id"]]


async def test_the_root_leads_to_the_banks(visitor, bank, conflict):
    assert (await visitor.get("/")).url.path == "/ui"
    assert re.search(
        rf"{bank.name} 2 memories written .* 1 to review", await visitor.read("/ui", q=bank.name)
    )


async def test_every_link_in_the_example_leads_to_a_page(jar, locked, admin_key):
    visitor = Visitor(jar, locked, "demo")
    await visitor.sign_in(admin_key)
    pages = await visitor.crawl()
    assert {path: page.status_code for path, page in pages.items() if page.status_code != 200} == {}
    shown = set(re.findall(r"/([a-z-]+)/[a-z]+_", " ".join(page.url.path for page in pages.values())))
    assert shown == {"beliefs", "memories", "documents", "entities", "mental-models", "digests"}


async def test_an_empty_bank_says_what_to_do_next(visitor, bank):
    await bank.rest("PUT")
    for path, advice in {
        "": f"keepwell retain --bank {bank.name}",
        "recall": "Ask what it asked",
        "recall?q=anything": "is empty",
        "beliefs": "keepwell retain",
        "memories": "Connect an agent",
        "entities": "Retain a memory",
        "mental-models": "Add a question",
        "review": "Nothing to review",
        "digests": "keepwell ingest git",
        "health": "keepwell maintain",
        "connect": f"keepwell connect cursor --bank {bank.name}",
    }.items():
        assert advice in await visitor.read(path)


async def test_a_belief_shows_its_proofs_its_end_and_each_quote_in_its_source(visitor, deploys):
    page = await visitor.read(f"beliefs/{deploys[0]}")
    assert "Superseded by Deploys moved to Wednesday." in page
    assert re.search(r"3 Mar 2025 · 1 proof .* 7 Apr 2025 · 2 proofs .* Superseded 2 Jun 2025", page)
    assert "Thanks 🎉! *Deploys are on Monday.* Any questions?" in page
    assert "Evidence against *Deploys moved to Wednesday.*" in page
    assert "Took the place of Deploys are on Monday." in await visitor.read(f"beliefs/{deploys[1]}")


async def test_recall_gives_an_agents_results_with_each_lanes_part(visitor, bank, deploys):
    response = await visitor.get("recall", q="which day are deploys")
    shown = re.findall(r'<a class="text[^"]*" href="[^"]*/([^/"]+)"', response.text.partition("misses")[0])
    assert shown == [result["id"] for result in await bank.recall("which day are deploys")]
    assert re.search(r"semantic \+\d.* keyword \+\d", words(response))
    assert "semantic +" not in await visitor.read("recall", q="which day are deploys", lanes="keyword")


async def test_recall_as_of_a_day_includes_that_day_and_nothing_later(visitor, deploys):
    page = await visitor.read("recall", q="which day are deploys", as_of="2025-04-07")
    assert "active belief with 2 proofs" in page
    assert "Wednesday" not in page


async def test_recall_of_nothing_relevant_shows_what_came_nearest(visitor, deploys):
    page = await visitor.read("recall", q="banana bread recipe")
    assert re.search("Nothing relevant .* judged irrelevant .*Deploys", page)


async def test_an_id_pasted_into_recall_opens_its_record_even_in_a_linked_bank(visitor, bank):
    other = bank.beside(f"{bank.name}-other")
    memory = await other.note("Invoices are sent in euros.")
    await bank.rest("PUT", f"/links/{other.name}")
    response = await visitor.get("recall", q=f"[{memory}]")
    assert response.url.path == f"/ui/banks/{other.name}/memories/{memory}"


async def test_an_entity_has_a_graph_of_those_named_with_it(visitor, bank):
    await bank.load(["Alice Chen moved the search to Elasticsearch.", "We asked Bob Stone about Terraform."])
    entity = await bank.call("read", id="Alice Chen")
    page = await visitor.read(f"entities/{entity['id']}")
    assert "Elasticsearch: 1 memory in common" in page
    assert "Terraform" not in page


async def test_a_mental_model_shows_what_changed_between_versions(visitor, bank):
    await bank.load(["The cache is Redis."])
    await visitor.post("mental-models", name="Cache", source_query="What do we know about the cache?")
    await bank.settled()
    await bank.load(["The cache holds 4 GB."])
    path = f"mental-models/{(await bank.call('read', id='Cache'))['id']}"
    assert re.search(r"<ins [^>]*>The cache holds 4 GB", (await visitor.get(path)).text)
    assert "4 GB" not in await visitor.read(path, version=1)


async def test_a_long_list_comes_in_pages(visitor, bank):
    await bank.load([f"Is this question {number}?" for number in range(PAGE_SIZE + 1)], wait=False)
    assert f"1–{PAGE_SIZE} of {PAGE_SIZE + 1} Next" in await visitor.read("memories")
    assert "question 0?" in await visitor.read("memories", page=2)
    assert "ends before this page" in await visitor.read("memories", page=9)
    assert "question 8?" not in await visitor.read("memories", q="QUESTION 7")


async def test_a_failed_job_is_shown_until_maintenance_has_retried_it(visitor, bank, database):
    await bank.load(["Invoices are sent in euros."])
    async with banks.writing(database, bank.name) as writer:
        await jobs.add(writer.db, writer.bank.id, "judge", [[]])
        sql = "UPDATE jobs SET failed = true, error = 'The disk was full.' WHERE bank = :bank"
        await writer.db.run(sql, bank=writer.bank.id)
    assert "1 failed job" in await visitor.read()
    assert "The disk was full." in await visitor.read("health")
    assert re.search("Needs attention .*Jobs .*The disk was full", await visitor.read("doctor"))
    assert "Maintenance has run" in words(await visitor.post("maintain"))
    await bank.settled()
    assert re.search("All background work is done.* Started Retry", await visitor.read("health"))


async def test_stored_text_is_never_markup(visitor, bank):
    models = [{"name": MARKUP, "source_query": f"Which port {MARKUP}?"}]
    await bank.rest("PUT", json={"name": MARKUP, "mission": MARKUP, "mental_models": models})
    labels = {"context": MARKUP, "tags": [MARKUP], "metadata": {MARKUP: MARKUP}, "document_id": MARKUP}
    await bank.load([{"content": f"Alice Chen set the banner of Grafana to {MARKUP} on port 80.", **labels}])
    await visitor.post("revise", id=(await bank.beliefs())[0]["id"], action="pin", reason=MARKUP)
    pages = [
        *(await visitor.crawl()).values(),
        await visitor.get("recall", q=MARKUP),
        await visitor.get("/ui"),
    ]
    assert sum("&lt;img src=x" in page.text for page in pages) == len(pages)
    assert [page.url for page in pages if "<img src=x" in page.text] == []


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/ui/nowhere", 404, "no such page"),
        ("/ui/static/nothing.css", 404, "no such file"),
        ("/ui/banks/no-such-bank", 404, "does not exist yet"),
        ("/ui/banks/no%20spaces", 422, "is not a bank id"),
        ("beliefs/obs_zzzz1", 404, "was not found"),
        ("memories/%00", 404, "was not found"),
        ("mental-models/%00", 404, "has no mental model"),
        ("memories?page=0", 422, "page"),
        ("recall?q=deploys&as_of=soon", 422, "as_of"),
    ],
)
async def test_an_error_is_a_page_that_names_the_cause(visitor, bank, path, status, message):
    await bank.rest("PUT")
    response = await visitor.get(path)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert message in words(response)


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
async def test_a_date_at_the_end_of_the_calendar_is_no_bug(visitor, bank, day):
    await bank.note("Invoices are sent in euros.")
    assert (await visitor.get("recall", q="invoices last week", as_of=day)).status_code in (200, 422)


async def test_all_of_an_entitys_beliefs_can_be_reached_and_names_match_whole_words(visitor, bank):
    things = """kayak violin bakery orchard telescope greenhouse motorbike piano
                vineyard library sailboat tractor beehive camera loom kiln""".split()
    await bank.load(
        [{"content": f"We know that Al Green owns a {thing}.", "kind": "fact"} for thing in things]
    )
    await bank.load(["We met Al Green on the train. Releases are always signed."])
    path = f"entities/{(await bank.call('read', id='Al Green'))['id']}"
    naming = [
        text for text, status in (await bank.statuses()).items() if "Al Green" in text and status == "active"
    ]
    assert len(naming) > 8
    assert f"All {len(naming)}" in await visitor.read(path)
    page = await visitor.read(f"{path}/beliefs")
    assert [text for text in naming if text not in page] == []
    assert "always" not in page


async def test_entities_are_filtered_whatever_the_accents(visitor, bank):
    await bank.load(["We asked José Álvarez about Terraform."])
    for name in ("jose", "ALVAREZ", "José"):
        page = await visitor.read("entities", q=name)
        assert "José Álvarez" in page
        assert "Terraform" not in page
    assert "No entity matches" in await visitor.read("entities", q="%")


async def test_memories_are_listed_by_the_date_that_is_shown(visitor, bank):
    await bank.load([{"content": f"Is it month {n}?", "timestamp": f"2025-0{n}-01"} for n in (5, 9, 2)])
    assert re.findall(r"month (\d)", await visitor.read("memories")) == ["9", "5", "2"]


async def test_a_quote_leads_to_the_version_of_its_document_that_has_it(visitor, bank):
    await bank.note("Alerts go to the pager.", document_id="runbook", kind="fact")
    [belief] = await bank.beliefs()
    await bank.note("Backups run nightly.", document_id="runbook")
    link = re.search(r'href="([^"]+)">runbook<', (await visitor.get(f"beliefs/{belief['id']}")).text)[1]
    assert "replaced version 1" in await visitor.read(link)
    assert "Alerts go to the pager." in await visitor.read(link)


async def test_the_chart_of_a_value_that_came_back_shows_the_gap(visitor, bank):
    monday = await bank.note("Deploys are on Monday.", kind="fact", timestamp="2025-01-06")
    friday = await bank.note("Deploys are on Friday.", kind="fact", timestamp="2025-04-07", replaces=[monday])
    again = await bank.note("Deploys are on Monday.", kind="fact", timestamp="2025-09-01", replaces=[friday])
    [belief] = (await bank.call("read", id=again))["beliefs"]
    page = (await visitor.get(f"beliefs/{belief['id']}")).text
    (start, width), (second, _) = re.findall(r'<rect x="([\d.]+)%" y="[^"]+" width="([\d.]+)%"', page)
    assert float(start) + float(width) < float(second) - 1
    assert "Contradicted, 7 Apr 2025" in page

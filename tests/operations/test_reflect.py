import asyncio
import json
import re
from datetime import UTC, datetime

import numpy as np
import pytest

from keepwell.models.calibration import Scale
from keepwell.reflection.question import read_question
from keepwell.reflection.salience import choose
from keepwell.text.tokens import estimate_tokens

CITATION = re.compile(r"\[((?:mem|obs|mm)_[\w.]+)\]")


def sections(answer) -> dict[str, str]:
    return dict(part.split("\n", 1) for part in f"\n{answer['text']}".split("\n## ")[1:])


async def reflect(bank, query, **arguments):
    return await bank.call("reflect", query=query, **arguments)


async def test_a_note_is_cited_at_once_at_the_lowest_budget(bank):
    note = await bank.note("Ticket QX-41 waits on legal")

    answer = await reflect(bank, "where are we on QX-41?", budget="low")

    [basis] = answer["based_on"]
    assert answer["mode"] == "extractive" and "waits on legal" in basis["quote"]
    assert note in json.dumps(await bank.call("read", id=basis["id"]))


async def test_what_holds_changed_and_is_disputed_stand_apart_and_every_line_cites(bank):
    await bank.retain("Deploys are on Monday.", timestamp="2025-01-01")
    await bank.retain("Deploys moved to Wednesday.", timestamp="2025-02-01")
    await bank.retain("Deploys are now on Thursday.", timestamp="2025-03-01")
    await bank.retain("The deploy server listens on port 8081.", timestamp="2025-03-02")
    await bank.retain("The deploy server listens on port 9090.", timestamp="2025-03-02")

    answer = await reflect(bank, "How do deploys work, and on which day and port?")

    parts = sections(answer)
    assert "Thursday" in parts["What holds now"] and "1 proof" in parts["What holds now"]
    assert "Monday. (held 2025-01-01 to 2025-02-01" in parts["What changed"]
    assert "8081" in parts["What is disputed"] and "9090" in parts["What is disputed"]
    del parts["What the bank does not know"]
    assert parts and answer["based_on"]
    assert all(CITATION.search(line) for lines in parts.values() for line in lines.splitlines())
    assert set(CITATION.findall(answer["text"])) == {basis["id"] for basis in answer["based_on"]}


async def test_the_whole_answer_keeps_every_budget(bank):
    await bank.load(
        [f'Harbor\'s "{part}" is written in Go.' for part in ("api", "数据库", "queue", "console")]
    )
    budgets = range(24, 500, 43)

    texts = await asyncio.gather(*(bank.text("reflect", query="Harbor", max_tokens=n) for n in budgets))

    assert all(estimate_tokens(text) <= budget for text, budget in zip(texts, budgets, strict=True))
    assert "raise max_tokens" in json.loads(texts[2])["note"]


async def test_a_second_hop_follows_an_entity(bank):
    await bank.load(["The lease is being reviewed by Okafor Partners.", "Okafor Partners is shut until May."])

    assert "shut until May" in (await reflect(bank, "What is holding up the lease?"))["text"]


async def test_risks_are_found_though_no_memory_says_risk(bank):
    risky = ["The kiln supplier has not confirmed the order yet.", "The permit expires in March."]
    await bank.load([*risky, "The logo is green.", "Lunch is at noon."])

    answer = await reflect(bank, "What are the risks?")

    assert all(text in sections(answer)["Risks"] for text in risky)
    assert len(answer["based_on"]) == 2


async def test_what_worked_is_told_from_what_did_not(bank):
    await bank.load(
        ["The email with a case study got a reply from Acme.", "The email to Globex got no reply."]
    )

    parts = sections(await reflect(bank, "Which emails worked?"))

    assert "Acme" in parts["What worked"] and "Globex" in parts["What did not work"]


async def test_gaps_in_the_docs_leave_out_what_the_docs_cover(bank):
    gap = "A customer asked about refunds, and the FAQ says nothing on them."
    await bank.load([gap, "The docs explain how to reset a password."])

    answer = await reflect(bank, "Which questions do the docs miss?")

    assert "refunds" in answer["text"] and "password" not in answer["text"]


async def test_a_profile_of_a_speaker_has_facts_and_no_greetings(bank):
    facts = [
        "I work as a nurse",
        "I live in Porto",
        "I own two greyhounds",
        "I play the cello",
        "I love sailing",
    ]
    turns = [line for fact in facts for line in (f"Ines: {fact}.", "Tom: Wow, Ines! Thanks for telling me!")]
    await bank.load(["\n".join(turns)])

    text = (await reflect(bank, "What should I know about Ines?", budget="low"))["text"]

    assert all(fact.split()[-1] in text for fact in facts) and "Wow" not in text


async def test_it_says_what_it_does_not_know(bank):
    await bank.retain("Marta owns the ledger service.")

    unknown = sections(await reflect(bank, "What is Marta's salary?"))["What the bank does not know"]
    assert '"salary"' in unknown
    assert (await reflect(bank, "How do I bake sourdough?"))["based_on"] == []


@pytest.mark.parametrize("query", ["What should I know about Marta?", "What are the risks?", "Summarize"])
async def test_a_tag_filter_holds_on_every_path(bank, query):
    await bank.retain("Marta is blocked on the Okafor audit.", tags=["mine"])
    await bank.retain("Marta is blocked on the Okafor lawsuit in Zanzibar.", tags=["theirs"])

    answer = await bank.text("reflect", query=query, tags=["mine"])

    assert "audit" in answer and "Zanzibar" not in answer


async def test_what_was_forgotten_is_in_neither_reflect_nor_brief(bank):
    await bank.retain("Marta owns the ledger service.")
    await bank.call("forget", id=await bank.note("Marta must never fly to Zanzibar."))

    assert "Zanzibar" not in await bank.text("reflect", query="Marta") + await bank.text("brief")


async def test_it_reads_linked_banks_and_points_to_a_mental_model(bank):
    other = bank.beside(f"{bank.name}-other")
    await other.retain("The permit expires in March.")
    await bank.rest("PUT", f"/links/{other.name}")
    await bank.retain("The audit is blocked on legal.")
    [model] = (await bank.retain("What are the risks?", mental_model="Risks"))["memory_ids"]
    await bank.settled()

    text = (await reflect(bank, "Which risks do we have?"))["text"]
    without = await bank.rest("POST", "/reflect", json={"query": "Risks?", "exclude_mental_models": True})

    assert f"bank {other.name}" in text and model in text
    assert without["based_on"]["mental_models"] == [] and len(without["based_on"]["memories"]) == 2


async def test_a_schema_without_an_llm_is_said_to_be_unfilled(bank):
    await bank.retain("Marta owns the ledger service.")
    body = {"query": "Marta", "response_schema": {"type": "object"}, "fact_types": ["world"]}

    answer = await bank.rest("POST", "/reflect", json=body)

    assert "No LLM" in answer["structured_output_error"]
    assert [fact["type"] for fact in answer["based_on"]["memories"]] == ["world"]
    assert (await bank.request("POST", "/enrich")).status_code == 422


@pytest.mark.parametrize(
    ("text", "facets", "subject"),
    [
        ("What are the biggest risks to Atlas?", ["risks"], "Atlas"),
        ("What worked and what didn't work?", ["outcomes"], ""),
        ("Who worked at Initech?", [], "Initech"),
        ("What is missing from our documentation?", ["gaps in the docs"], ""),
        ("What do you know about me?", [], "user"),
    ],
)
def test_a_question_is_read_as_facets_and_a_subject(text, facets, subject):
    question = read_question(text, datetime.now(UTC))

    assert ([facet.name for facet in question.facets], question.subject) == (facets, subject)


def test_a_second_theme_beats_a_repetition_which_is_counted():
    embeddings = np.array([[1, 0], [1, 0], [1, 0], [0, 1]], "f4")

    assert choose(embeddings, [1, 1, 1, 0.5], 2, Scale()) == [(0, 2), (3, 0)]

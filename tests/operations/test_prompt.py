"""What the server chooses to add to a prompt."""

import pytest

OLD = "Deploys to production are made with the ship script. It takes the name of the region and a ticket."
NEW = "Deploys go through Argo CD."
QUESTION = "How are deploys to production made?"


async def chosen(bank, prompt, **options) -> dict:
    return await bank.rest("POST", "/memories/for-prompt", json={"query": prompt, **options})


@pytest.mark.parametrize("prompt", ["继续", "好的", "try again", "run the tests", "ok thanks, carry on"])
async def test_a_prompt_with_no_subject_gets_nothing_even_where_its_words_match(bank, prompt):
    await bank.load(
        ["继续使用旧的数据库，好的方案还没有。", "Try again after a timeout.", "Run the tests in parallel."]
    )
    assert (await chosen(bank, prompt))["results"] == []


async def test_a_prompt_of_one_word_gets_what_the_bank_knows_of_it(bank):
    await bank.load(["Argo CD deploys the billing service.", "Ada's cat is called Biscuit."])
    assert [result["text"] for result in (await chosen(bank, "Biscuit?"))["results"]] == [
        "Ada's cat is called Biscuit."
    ]


async def test_what_was_given_or_said_in_the_conversation_is_not_given_again(bank):
    await bank.retain(OLD, document_id="chat:1")
    first = await chosen(bank, QUESTION)
    assert [result["text"] for result in first["results"]] == [OLD]
    assert (await chosen(bank, QUESTION, given=first["given"]))["results"] == []
    assert (await chosen(bank, QUESTION, document_in_view="chat:1"))["results"] == []


async def test_at_no_budget_does_a_stale_note_come_without_its_correction(bank):
    old = await bank.note(OLD, kind="decision", timestamp="2025-01-01")
    await bank.retain(NEW, replaces=[old])
    shapes = set()
    for max_tokens in range(1, 60, 4):
        answer = await chosen(bank, "How were deploys to production made before?", max_tokens=max_tokens)
        for result in answer["results"]:
            shapes.add((result["text"], *(each["text"] for each in result.get("later", []))))
    assert shapes == {(NEW,), (OLD, NEW)}
    assert [result["text"] for result in (await chosen(bank, QUESTION))["results"]] == [NEW]


async def test_long_memories_are_cut_and_keep_to_the_limit(bank):
    await bank.load([{"content": f"Choice {n}: " + f"word{n} " * 110, "kind": "decision"} for n in range(4)])
    results = (await chosen(bank, "list all decisions", limit=2))["results"]
    assert len(results) == 2 and all(result["text"].endswith("…") for result in results)

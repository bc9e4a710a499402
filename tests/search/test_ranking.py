"""What comes first, and what comes along, in conversations and long texts."""

import json

import pytest

NOTES = [
    "Rate limits are enforced in the gateway.",
    "The orders table is partitioned by month.",
    "Replica lag above ten seconds pages the on-call engineer.",
    "Connection pooling goes through PgBouncer in transaction mode.",
]


def advice(topic: str, paragraphs: int) -> str:
    sentence = f"When you plan {topic}, allow time for each stage and write down what you expect it to cost. "
    return "\n\n".join(f"Step {number}. " + sentence * 8 for number in range(paragraphs))


def conversation(*turns: str) -> str:
    roles = ("user", "assistant")
    return json.dumps([{"role": roles[at % 2], "content": turn} for at, turn in enumerate(turns)])


async def test_a_long_turn_takes_one_place_and_names_its_other_passages(bank):
    await bank.retain(
        conversation("Any tips?", advice("a wedding", 4), "Go on.", advice("a wedding abroad", 3))
    )
    await bank.settled()
    results = [each for each in await bank.recall("planning a wedding") if "Step" in each["text"]]
    assert sorted("abroad" in each["text"] for each in results) == [False, True]
    for result in results:
        other = await bank.call("read", id=result["more_passages"][0])
        assert other["text"] != result["text"]
        assert ("abroad" in other["text"]) == ("abroad" in result["text"])


async def test_a_long_document_leaves_room_for_notes(bank):
    await bank.retain(advice("the office move", 12), document_id="guide")
    note = await bank.note("The office move is on 3 June.")
    await bank.settled()
    ids = [result["id"] for result in await bank.recall("plan the office move")]
    assert len(ids) == 2
    assert note in ids


async def test_a_question_of_two_parts_gets_both_from_one_document(bank):
    sections = [
        "# Backups\n\n" + "Backups run nightly. " * 35,
        "# Certificates\n\n" + "Certificates renew monthly. " * 30,
    ]
    await bank.retain("\n\n".join(sections), document_id="runbook")
    await bank.settled()
    texts = await bank.texts("backups and certificates", types=["world"])
    assert sorted(text.split()[1] for text in texts) == ["Backups", "Certificates"]


async def test_short_notes_in_a_log_each_keep_their_place(bank):
    lines = [f"Crate {number} of timber arrived." for number in range(3)]
    await bank.load({"content": line, "document_id": "log", "update_mode": "append"} for line in lines)
    assert sorted(await bank.texts("timber crates")) == lines


@pytest.mark.parametrize(
    ("query", "speaker"),
    [
        ("What is my budget for the kitchen?", "user"),
        ("What kitchen budget did you suggest to me?", "assistant"),
    ],
)
async def test_the_words_of_whoever_is_asked_about_come_first(bank, query, speaker):
    await bank.retain(
        conversation("I can spend 9,000 on the kitchen.", "I suggest a kitchen budget of 15,000 to 20,000.")
    )
    assert (await bank.texts(query))[0].lower().startswith(speaker)


async def test_a_rule_comes_with_a_request_that_many_notes_match_better(bank):
    await bank.load(
        f"Release {number} of the billing service was deployed to production." for number in range(40)
    )
    rule = await bank.note("Never ship to production on a Friday.", kind="constraint")
    await bank.note("Use British spelling in letters.", kind="constraint")
    results = await bank.recall("Deploy the next release of the billing service to production.")
    assert [each["id"] for each in results if "standing rule" in each["why"]] == [rule]


async def test_a_rule_does_not_come_once_retracted_or_from_other_tags(bank):
    await bank.load(NOTES)
    rule = await bank.note(
        "Never change the gateway's rate limits on a Friday.", kind="constraint", tags=["ops"]
    )
    query = "Raise the rate limits in the gateway."
    assert rule in [each["id"] for each in await bank.recall(query)]
    others = await bank.recall(query, tags=["sales"])
    await bank.call("revise", id=rule, action="retract")
    for results in (others, await bank.recall(query)):
        assert results[0]["text"] == NOTES[0]
        assert rule not in [each["id"] for each in results]


async def test_a_sentence_is_found_among_others_on_other_subjects(bank):
    mixed = "The gutters were cleared on Monday. Our accountant is Mr Okafor. The choir meets at seven now."
    await bank.load([*NOTES, mixed])
    assert (await bank.texts("Who keeps our accounts?"))[:1] == [mixed]

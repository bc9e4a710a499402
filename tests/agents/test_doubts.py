"""A doubt reaches an agent by every way in, and can be settled from there."""

import json
from datetime import date

import openai
import pytest

import keepwell
from keepwell.agents.hermes.plugin import settings
from keepwell.agents.hermes.plugin.provider import KeepwellProvider
from tests.agents.desk import Chat
from tests.scripted_llm import ScriptedLlm

# The judge cannot read Russian, so however it is trained, this change of port is a doubt and no verdict.
OLD, NEW = "Сервер staging слушает порт 5544.", "Сервер staging теперь слушает порт 6000."
QUESTION = "Какой порт слушает сервер staging?"


@pytest.fixture
def memory(desk, bank):
    with keepwell.Client(bank_id=bank.name) as client:
        client.retain(OLD, timestamp="2025-03-01", kind="constraint")
        yield client


def old_note(memory) -> keepwell.Result:
    return next(result for result in memory.recall(QUESTION).results if result.text == OLD)


def is_corrected(text: str) -> bool:
    """Whether the old note is shown, and is followed by the new one wherever it is."""
    lines = [line for line in text.splitlines() if OLD in line]
    return bool(lines) and all(NEW in line.partition("Later: ")[2] for line in lines)


def test_the_client_is_told_of_a_doubt_and_ends_the_old_note(memory):
    answer = memory.retain(NEW, timestamp="2025-04-01")
    [doubted], [new] = answer.may_outdate, answer.memory_ids
    assert old_note(memory).later == [keepwell.Later(id=new, text=NEW, date=date(2025, 4, 1))]
    memory.revise(doubted.id, "supersede", other=new)
    assert (old_note(memory).status, old_note(memory).later[0].text) == ("superseded", NEW)


def test_the_commands_show_a_doubt_and_keep_both_notes(memory, desk, bank):
    assert f"May outdate: {OLD}" in desk.run("retain", NEW, "-b", bank.name)
    assert f"): {NEW}" in desk.run("recall", QUESTION, "-b", bank.name)
    assert f"later: {NEW}" in desk.run("brief", "-b", bank.name)
    note = old_note(memory)
    desk.run("revise", note.id, "separate", "--other", note.later[0].id, "-b", bank.name)
    assert (old_note(memory).status, old_note(memory).later) == (None, [])


def test_hooks_correct_a_note_in_the_brief_and_one_that_was_given_before(memory, desk, bank):
    desk.wire("claude-code", bank.name)
    chat = Chat(desk)
    assert OLD in chat.context("SessionStart")
    memory.retain(NEW)
    assert NEW in chat.context("UserPromptSubmit", prompt=QUESTION)
    assert is_corrected(Chat(desk, "another").context("SessionStart"))


def test_a_prompt_gets_a_note_only_with_what_was_said_later(desk, bank):
    desk.wire("claude-code", bank.name)
    chat = Chat(desk)
    chat.hook("SessionStart")
    desk.run("retain", OLD, "--timestamp", "2025-03-01", "-b", bank.name)
    desk.run("retain", NEW, "-b", bank.name)
    assert is_corrected(chat.context("UserPromptSubmit", prompt=QUESTION))


def test_hermes_is_shown_a_doubt_and_settles_it(memory, bank, tmp_path):
    def use(tool, **arguments):
        return json.loads(provider.handle_tool_call(f"keepwell_{tool}", arguments))

    settings.save(tmp_path, {"bank": bank.name, "timeout": 60})
    provider = KeepwellProvider()
    provider.initialize("first", hermes_home=str(tmp_path))
    [doubted] = use("store", content=NEW)["may_outdate"]
    assert is_corrected(provider.prefetch(QUESTION))
    found = {result["text"]: result for result in use("search", query=QUESTION)["results"]}
    assert found[OLD]["later"][0]["text"] == NEW
    assert use("revise", id=doubted["id"], action="supersede")["status"] == "superseded"
    block = provider.prefetch(QUESTION)
    assert NEW in block and OLD not in block


def test_a_wrapped_call_gets_a_note_with_what_was_said_later(memory, bank):
    memory.retain(NEW)
    with ScriptedLlm("6000.") as llm, openai.OpenAI(base_url=llm.url, api_key="x") as plain:
        client = keepwell.wrap_openai(plain, bank_id=bank.name, retain=False, timeout=60)
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": QUESTION}])
    assert is_corrected(llm.requests[0].user)

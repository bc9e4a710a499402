"""The real SDKs, a scripted LLM and the real server."""

import inspect
import json
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import anthropic
import openai
import pytest
from click.testing import CliRunner

import keepwell
from keepwell.cli import main
from tests.agents.outage import no_settings, relay_to  # noqa: F401
from tests.scripted_llm import Say, ScriptedLlm, Status, ToolCall

FACT, QUESTION, REPLY = "The boiler is in the attic.", "Where is the boiler?", "Up the ladder, on the left."
SDKS = {"openai": openai.OpenAI, "anthropic": anthropic.Anthropic}
SDKS |= {"async openai": openai.AsyncOpenAI, "async anthropic": anthropic.AsyncAnthropic}


@pytest.fixture
def llm():
    with ScriptedLlm(default=REPLY) as scripted:
        yield scripted


@pytest.fixture
async def wrap(llm, bank):
    made = []

    def wrap(sdk="openai", **options):
        is_openai = "openai" in sdk
        made.append(SDKS[sdk](base_url=llm.url if is_openai else llm.origin, api_key="x", max_retries=0))
        wrapper = keepwell.wrap_openai if is_openai else keepwell.wrap_anthropic
        return wrapper(made[-1], **{"url": bank.server.url, "bank_id": bank.name} | options)

    yield wrap
    for client in made:
        await done(client.close())


async def done(result):
    return await result if inspect.isawaitable(result) else result


def user(content):
    return {"role": "user", "content": content}


def ask(client, *messages, method="create", **more):
    resource = client.chat.completions if hasattr(client, "chat") else client.messages
    return getattr(resource, method)(model="m", max_tokens=50, messages=messages or [user(QUESTION)], **more)


async def events_of(stream):
    if hasattr(stream, "__aenter__"):
        async with stream as opened:
            return [event async for event in opened]
    with stream as opened:
        return list(opened)


async def captured(bank):
    assert keepwell.flush(60, url=bank.server.url)
    return [memory["text"] for memory in await bank.memories() if memory["origin"] == "captured"][::-1]


@pytest.mark.parametrize("style", ["whole", "stream=True", ".stream()"])
@pytest.mark.parametrize("sdk", SDKS)
async def test_a_call_is_given_memory_and_is_retained(wrap, llm, bank, sdk, style):
    await bank.retain(FACT)
    client, messages = wrap(sdk), [user(QUESTION)]
    if style == "whole":
        assert REPLY in (await done(ask(client, *messages))).model_dump_json()
    else:
        more = {"stream": True} if style == "stream=True" else {"method": "stream"}
        assert len(await events_of(await done(ask(client, *messages, **more)))) > 3
    assert isinstance(client, SDKS[sdk])
    assert llm.requests[0].user.endswith(f"{FACT}\n</keepwell-memory>\n\n{QUESTION}")
    assert messages == [user(QUESTION)]
    assert await captured(bank) == [f"User: {QUESTION}", f"Assistant: {REPLY}"]


@pytest.mark.parametrize("stream", [False, True])
async def test_the_responses_api_has_memory_too(wrap, llm, bank, stream):
    await bank.retain(FACT)
    whole = {
        "output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]}
        ]
    }
    events = [
        {"type": "response.output_text.delta", "delta": REPLY},
        {"type": "response.completed", "response": whole},
    ]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) if stream else whole
    llm.answer = lambda request: llm.requests.append(request) or Status(200, body=body)
    answer = wrap().responses.create(model="m", input=QUESTION, stream=stream)
    assert (list(answer)[-1].response if stream else answer).output_text == REPLY
    assert FACT in llm.requests[0].body["input"][0]["content"]
    assert await captured(bank) == [f"User: {QUESTION}", f"Assistant: {REPLY}"]


@pytest.mark.parametrize("stream", [False, True])
async def test_what_has_litellms_shape_is_wrapped_and_left_unchanged(llm, bank, stream):
    """tests/interop runs the real LiteLLM, which is too large for this suite."""
    await bank.retain(FACT)
    with openai.OpenAI(base_url=llm.url, api_key="x") as sdk:

        def completion(**arguments):
            answer = sdk.chat.completions.create(**arguments)
            return iter(answer) if stream else answer

        router = SimpleNamespace(completion=completion, acompletion=None)
        with pytest.raises(keepwell.InvalidInput, match="Router"):
            keepwell.wrap_litellm(sdk)
        wrapped = keepwell.wrap_litellm(router, url=bank.server.url, bank_id=bank.name)
        wrapped.num_retries = 3
        assert list(wrapped.completion("m", [user(QUESTION)], stream=stream))
    assert (router.completion, router.num_retries) == (completion, 3)
    assert FACT in llm.requests[0].user
    assert await captured(bank) == [f"User: {QUESTION}", f"Assistant: {REPLY}"]


async def test_the_next_conversation_recalls_the_last_but_none_is_told_what_it_can_see(wrap, llm, bank):
    client = wrap()
    ask(client, user(FACT))
    await captured(bank)
    ask(client, user(FACT), {"role": "assistant", "content": REPLY}, user(QUESTION), keepwell_retain=False)
    ask(client.with_options(timeout=30))
    assert llm.requests[1].user == QUESTION
    assert FACT in llm.requests[2].user


async def test_a_tool_loop_saves_the_prompt_once_and_no_tool_output(wrap, llm, bank):
    await bank.retain(FACT)
    client, prompt = wrap("anthropic"), user([{"type": "text", "text": QUESTION}])
    llm.queue(Say(tool_calls=(ToolCall("look", {}),)))
    use = ask(client, prompt).content
    ask(
        client,
        prompt,
        {"role": "assistant", "content": use},
        user([{"type": "tool_result", "tool_use_id": use[0].id, "content": "dust"}]),
    )
    assert FACT in llm.requests[1].body["messages"][0]["content"][1]["text"]
    assert await captured(bank) == [f"User: {QUESTION}", f"Assistant: {REPLY}"]


async def test_a_call_can_choose_its_bank_types_and_mode(wrap, llm, bank):
    other, client = bank.beside(f"{bank.name}-other"), wrap(retain=False)
    await other.retain(FACT)
    ask(client)
    ask(client, keepwell_bank_id=other.name, keepwell_budget="low")
    with keepwell.memory_options(bank_id=other.name):
        ask(client, keepwell_types=["experience"])
        ask(client, keepwell_mode="reflect")
        ask(client, keepwell_mode="off")
    ask(client, keepwell_mode="reflect")
    assert ["attic" in request.user for request in llm.requests] == [False, True, False, True, False, False]
    assert llm.requests[-1].user == QUESTION
    assert not any("keepwell_" in json.dumps(request.body) for request in llm.requests)
    assert await captured(bank) == await captured(other) == []


async def test_an_async_call_keeps_the_options_under_which_it_was_made(wrap, bank):
    client = wrap("async openai", bank_id=f"{bank.name}-default")
    with keepwell.memory_options(bank_id=bank.name):
        pending = ask(client)
    await pending
    assert len(await captured(bank)) == 2


async def test_wrapping_again_replaces_the_wrapping_and_raw_responses_are_heard(wrap, bank):
    client = keepwell.wrap_openai(wrap(), url=bank.server.url, bank_id=bank.name)
    raw = client.chat.completions.with_raw_response.create(model="m", messages=iter([user(QUESTION)]))
    assert raw.parse().choices[0].message.content == REPLY
    assert await captured(bank) == [f"User: {QUESTION}", f"Assistant: {REPLY}"]


async def test_a_failed_call_and_an_abandoned_reply_are_not_retained(wrap, llm, bank):
    client = wrap()
    llm.queue(Status(500))
    with pytest.raises(openai.InternalServerError):
        ask(client, user(FACT))
    with ask(client, stream=True) as stream:
        next(stream), next(stream)
    assert await captured(bank) == [f"User: {QUESTION}"]


async def test_injected_memory_is_not_captured_and_secrets_are_masked(wrap, llm, bank, tables_holding):
    await bank.retain(FACT)
    llm.queue(lambda request: f"You wrote: {request.user}")
    ask(wrap(), user(f"{QUESTION} password=hunter2x9"))
    assert [("boiler?" in text, "attic" in text) for text in await captured(bank)] == [(True, False)] * 2
    assert await tables_holding("hunter2x9") == []


@pytest.mark.parametrize("state", ["down", "lossy"])
async def test_an_outage_does_not_fail_the_call_and_its_turn_is_saved_once_afterwards(
    wrap, llm, bank, state, caplog
):
    with relay_to(bank.server.url, state) as relay:
        assert ask(wrap(url=relay.url)).choices[0].message.content == REPLY
        assert not keepwell.flush(60, url=relay.url)
        relay.state = "up"
        assert keepwell.flush(60, url=relay.url)
    assert llm.requests[0].user == QUESTION
    assert "without memory" in caplog.text
    assert await captured(bank) == [f"User: {QUESTION}", f"Assistant: {REPLY}"]


async def test_a_turn_waits_masked_on_disk_and_is_sent_by_the_next_process(wrap, llm, bank, tmp_path):
    program = """
import os, sys, keepwell, openai
llm = keepwell.wrap_openai(openai.OpenAI(base_url=sys.argv[1], api_key="x"), url=sys.argv[2], bank_id=sys.argv[3])
llm.chat.completions.create(model="m", messages=[{"role": "user", "content": "Log in with password=hunter2x9"}])
os._exit(0)
"""
    with relay_to(bank.server.url, "down") as relay:
        subprocess.run([sys.executable, "-c", program, llm.url, relay.url, bank.name], check=True)
        (waiting,) = tmp_path.rglob("*.json")
        assert "hunter2x9" not in waiting.read_text() and waiting.stat().st_mode & 0o077 == 0
        assert "1 capture" in CliRunner().invoke(main, ["capture", "status"]).output
        relay.state = "up"
        wrap(url=relay.url)
        assert keepwell.flush(60, url=relay.url)
    assert [text[:12] for text in await captured(bank)] == ["User: Log in", "Assistant: U"]


async def test_turns_are_saved_where_the_data_folder_cannot_be_written(wrap, bank, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KEEPWELL_DATA_DIR", str(tmp_path / "file" / "data"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with relay_to(bank.server.url, "up") as relay:
        ask(wrap(url=relay.url))
        assert keepwell.flush(60, url=relay.url)
    assert len(await captured(bank)) == 2


async def test_a_pause_stops_saving_and_not_recall(wrap, llm, bank):
    await bank.retain(FACT)
    client = wrap()
    CliRunner().invoke(main, ["capture", "pause"])
    ask(client)
    stream = ask(client, stream=True)
    CliRunner().invoke(main, ["capture", "resume"])
    list(stream)
    ask(client, user("On the record."))
    assert FACT in llm.requests[0].user
    assert await captured(bank) == ["User: On the record.", f"Assistant: {REPLY}"]


async def test_a_server_that_hangs_is_soon_left_alone(wrap, llm, bank):
    with relay_to(bank.server.url, "silent") as relay:
        client = wrap(url=relay.url, timeout=0.05, retain=False)
        for _ in range(8):
            ask(client)
        assert len(relay.calls) <= 5
    assert len(llm.requests) == 8


def test_a_mistaken_option_is_refused_by_name(wrap):
    with pytest.raises(keepwell.InvalidInput, match="`budget`"):
        wrap(budget="huge")
    with pytest.raises(keepwell.InvalidInput, match="`bank`"):
        ask(wrap(), keepwell_bank="x")
    with pytest.raises(keepwell.InvalidInput, match="wrapper"):
        keepwell.wrap_anthropic(wrap())

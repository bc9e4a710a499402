import asyncio
import json
import subprocess
import sys
import traceback
from dataclasses import replace

import pytest

from keepwell.exceptions import InvalidInput
from keepwell.llm.client import connect
from keepwell.llm.providers import PRESETS
from keepwell.models import remote
from keepwell.models.language_model import LlmConfig, LlmFailed, Reply
from tests.scripted_llm import BROKEN_JSON, DROP, HANG, KEY, Say, ScriptedLlm, Status, closing, cut_short

SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
GOOD = {"answer": "Paris"}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_PAUSE_SECONDS", 0.001)
    with ScriptedLlm() as scripted:
        yield scripted


@pytest.fixture(params=["openai", "anthropic"])
async def llm(request, server):
    async with closing(connect(server.config(request.param))) as connected:
        yield connected


def ask(llm, schema=SCHEMA, seconds=30):
    return llm.ask(system="Be brief.", user="private question", schema=schema, max_tokens=64, seconds=seconds)


def formats(server):
    return [request.body.get("response_format", {}).get("type") for request in server.requests]


@pytest.mark.parametrize("provider", PRESETS)
async def test_every_provider_gets_the_prompt_the_schema_and_its_token_limit(server, provider):
    server.queue(GOOD)
    async with closing(connect(server.config(provider))) as llm:
        assert server.requests == []
        assert await ask(llm) == Reply(GOOD, 10, 5)
    [request] = server.requests
    assert request.system.startswith("Be brief.") and json.dumps(SCHEMA) in request.system
    assert request.user == "private question"
    assert request.schema["required"] == ["answer"]
    assert request.body[PRESETS[provider].limit_parameter] == 64


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (cut_short(json.dumps(GOOD)), "cut its reply short"),
        (Say("private reply", stop="refusal"), "refused"),
        (" ", "empty"),
        (BROKEN_JSON, "not a JSON object"),
        ({"private reply": 1}, "does not fit"),
    ],
)
async def test_a_bad_reply_fails_with_its_cost_and_without_its_text(server, llm, step, cause):
    server.queue(step)
    with pytest.raises(LlmFailed, match=cause) as failure:
        await ask(llm)
    assert (failure.value.input_tokens, failure.value.output_tokens) == (10, 5)
    assert "private" not in str(failure.value) and "KEEPWELL_LLM_MODEL" in str(failure.value)


@pytest.mark.parametrize("fault", [Status(429), Status(500), Status(529), DROP])
async def test_transient_faults_are_retried_a_bounded_number_of_times(server, llm, fault):
    server.queue(fault, fault, GOOD)
    assert (await ask(llm)).value == GOOD
    server.default = fault
    with pytest.raises(LlmFailed):
        await ask(llm)
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("code", "message", "remedy"),
    [
        (401, "", "KEEPWELL_LLM_API_KEY"),
        (403, "", "KEEPWELL_LLM_API_KEY"),
        (404, "", "KEEPWELL_LLM_MODEL"),
        (307, "", "final address"),
        (400, "Please pass a valid API key", "KEEPWELL_LLM_API_KEY"),
        (429, "insufficient_quota", "Add credit"),
        (400, "maximum context length exceeded", "context size"),
        (400, "json_validate_failed", "not a JSON object"),
        (413, "Request too large for model `m` on tokens per minute (TPM): Limit 6000", "rate limit"),
        (413, "Payload too large", "context size"),
        (200, "", "not an answer"),
    ],
)
async def test_lasting_faults_are_not_retried_and_leak_nothing(server, llm, code, message, remedy):
    body = f"{message} {KEY} private question"
    server.default = Status(code, body=body, headers={"location": server.url + "/elsewhere"})
    with pytest.raises(LlmFailed, match=remedy) as failure:
        await ask(llm)
    report = "".join(traceback.format_exception(failure.value))
    assert KEY not in report and "private" not in report
    assert len(server.requests) == 1


@pytest.mark.parametrize(("context", "fits"), [(4096, False), (8192, True)])
async def test_a_prompt_that_ollama_cut_gives_no_answer_and_the_remedy(server, context, fits):
    server.default = lambda request: Say(
        json.dumps(GOOD), input_tokens=min(len(request.user.split()), context)
    )
    async with closing(connect(server.config("ollama"))) as llm:
        asking = llm.ask(system="Be brief.", user="word " * 5000, schema=SCHEMA, max_tokens=64, seconds=30)
        if fits:
            assert (await asking).value == GOOD
        else:
            with pytest.raises(LlmFailed, match="OLLAMA_CONTEXT_LENGTH"):
                await asking


@pytest.mark.parametrize(("written", "remedy"), [(20, "OLLAMA_CONTEXT_LENGTH"), (64, "Allow more tokens")])
async def test_a_reply_that_ollama_ended_early_names_the_limit_that_it_met(server, written, remedy):
    server.queue(Say('{"ans', stop="max_tokens", output_tokens=written))
    async with closing(connect(server.config("ollama"))) as llm:
        with pytest.raises(LlmFailed, match=remedy):
            await ask(llm)


async def test_retry_after_is_waited_for(server, llm):
    server.queue(Status(429, headers={"retry-after": "0.2"}), GOOD)
    now = asyncio.get_running_loop().time
    started = now()
    await ask(llm)
    assert now() - started >= 0.2


@pytest.mark.parametrize("wait", ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"])
async def test_a_wait_past_the_deadline_fails_at_once(server, llm, wait):
    server.queue(Status(429, headers={"retry-after": wait}), GOOD)
    with pytest.raises(LlmFailed, match="rate"):
        await ask(llm)


async def test_a_hang_ends_at_the_deadline(server, llm):
    server.default = HANG
    with pytest.raises(LlmFailed, match="in time"):
        await ask(llm, seconds=0.1)


async def test_an_attempt_that_times_out_is_repeated(server):
    server.queue(HANG)
    server.default = GOOD
    async with closing(connect(server.config(timeout=0.5))) as llm:
        assert (await ask(llm)).value == GOOD


async def test_an_error_inside_a_success_is_retried_and_missing_usage_is_estimated(server):
    bare = {"choices": [{"message": {"content": json.dumps(GOOD)}}]}
    server.queue(Status(200, body={"error": {"code": 502}}), Status(200, body=bare))
    async with closing(connect(server.config("openrouter"))) as llm:
        reply = await ask(llm)
    assert reply.value == GOOD and reply.input_tokens > reply.output_tokens > 0


async def test_a_rejected_format_falls_back_and_is_remembered_for_that_schema(server, llm):
    server.default = lambda request: Status(400, "unsupported") if request.schema else GOOD
    await ask(llm)
    server.requests.clear()
    await ask(llm)
    assert [request.schema for request in server.requests] == [None]
    await ask(llm, SCHEMA | {"title": "Another"})
    assert server.requests[1].schema


async def test_a_request_rejected_in_every_format_teaches_nothing(server):
    server.queue(*[Status(400)] * 3, GOOD)
    async with closing(connect(server.config("ollama"))) as llm:
        with pytest.raises(LlmFailed, match="rejected"):
            await ask(llm)
        await ask(llm)
    assert formats(server) == ["json_schema", "json_object", None, "json_schema"]


async def test_a_refused_limit_parameter_is_swapped_for_good(server):
    refusal = Status(400, "Unsupported parameter: 'max_tokens' is not supported with this model.")
    server.default = lambda request: refusal if "max_tokens" in request.body else GOOD
    async with closing(connect(server.config())) as llm:
        await ask(llm)
        await ask(llm)
    assert [request.body.get("max_completion_tokens") for request in server.requests] == [None, 64, 64]


@pytest.mark.parametrize("inner", [{"type": "object"}, {}, True])
async def test_a_free_form_schema_is_not_narrowed(server, llm, inner):
    schema = {"type": "object", "properties": {"scores": inner}, "required": ["scores"]}
    server.queue({"scores": {"a": 1}})
    assert (await ask(llm, schema)).value == {"scores": {"a": 1}}
    assert server.requests[0].schema in (schema, None)


async def test_a_remote_reference_is_refused_unfetched(server, llm):
    with pytest.raises(InvalidInput, match=r"\$ref"):
        await ask(llm, {"properties": {"a": {"$ref": server.url + "/models"}}})
    assert server.requests == []


@pytest.mark.parametrize(("provider", "key"), [("ollama", None), ("openai", KEY), ("anthropic", KEY)])
async def test_ambient_settings_are_ignored(server, monkeypatch, provider, key):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "PROFILE"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv(f"ANTHROPIC_{name}", "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "Authorization: ambient\nX-Api-Key: ambient\nX-Team: ambient")
    server.queue(GOOD)
    with ScriptedLlm() as elsewhere:
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "http_proxy"):
            monkeypatch.setenv(name, elsewhere.origin)
        monkeypatch.setenv("no_proxy", "")
        async with closing(connect(replace(server.config(provider), api_key=key))) as llm:
            await ask(llm)
    headers = str(server.requests[0].headers)
    assert "ambient" not in headers and (KEY in headers) == bool(key)
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("config", "setting"),
    [
        (LlmConfig("opnai", "m"), "PROVIDER"),
        (LlmConfig("ollama", " "), "MODEL"),
        (LlmConfig("openai", "m"), "API_KEY"),
        (LlmConfig("openai", "m", api_key="two\nlines"), "API_KEY"),
        (LlmConfig("openai-compatible", "m"), "BASE_URL"),
        (LlmConfig("ollama", "m", "localhost:11434"), "BASE_URL"),
    ],
)
def test_an_incomplete_configuration_names_the_setting(monkeypatch, config, setting):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    with pytest.raises(InvalidInput, match=f"KEEPWELL_LLM_{setting}"):
        connect(config)


def test_a_missing_sdk_names_the_extra(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(InvalidInput, match=r"keepwell\[anthropic\]"):
        connect(server.config("anthropic"))


def test_the_key_is_not_in_the_repr(server):
    assert KEY not in repr(server.config())


def test_importing_loads_no_sdk():
    code = "import sys, keepwell.llm.client; assert not {'openai', 'anthropic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

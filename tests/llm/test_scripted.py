"""The official SDKs accept what the scripted server sends."""

import anthropic
import openai

from tests.scripted_llm import KEY, MODEL, Say, ScriptedLlm, ToolCall

SAY = Say("Let me look that up.", (ToolCall("recall", {"query": "tea"}),))
ASKED = {"model": MODEL, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 9}


def test_chat_completions_carry_text_and_tool_calls_whole_and_streamed():
    with ScriptedLlm(default=SAY) as server, openai.OpenAI(base_url=server.url, api_key=KEY) as client:
        assert [model.id for model in client.models.list()] == [MODEL]
        with client.chat.completions.stream(**ASKED) as stream:
            completions = [stream.get_final_completion(), client.chat.completions.create(**ASKED)]
    for completion in completions:
        message = completion.choices[0].message
        assert (message.content, message.tool_calls[0].function.arguments) == (SAY.text, '{"query": "tea"}')


def test_messages_carry_text_and_tool_calls_whole_and_streamed():
    with (
        ScriptedLlm(default=SAY) as server,
        anthropic.Anthropic(base_url=server.origin, api_key=KEY) as client,
        client.messages.stream(**ASKED) as stream,
    ):
        messages = [stream.get_final_message(), client.messages.create(**ASKED)]
    for message in messages:
        assert (message.content[0].text, message.content[1].input) == (SAY.text, {"query": "tea"})

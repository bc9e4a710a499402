"""Runs in LiteLLM's environment: asks one question in each way, each from a bank of its own."""

import asyncio
import site
import sys

packages, llm_url, keepwell_url, bank, question, *ways = sys.argv[1:]
site.addsitedir(packages)  # Keepwell and what it needs come after LiteLLM's own packages.

import litellm  # noqa: E402

import keepwell  # noqa: E402

model = {"model": "openai/scripted", "api_base": llm_url, "api_key": "x"}
router = litellm.Router([{"model_name": "routed", "litellm_params": model}])


async def ask(way: str) -> None:
    owner, method, style = way.split("-")
    wrapped = keepwell.wrap_litellm(
        router if owner == "router" else litellm, url=keepwell_url, bank_id=f"{bank}-{way}", timeout=60
    )
    arguments = {"model": "routed"} if owner == "router" else dict(model)
    arguments["stream"] = style == "stream"
    if method.endswith("responses"):
        arguments |= {"input": question, "use_chat_completions_api": True}
    else:
        arguments["messages"] = [{"role": "user", "content": question}]
    if method.startswith("a"):
        answer = await getattr(wrapped, method)(**arguments)
        assert [event async for event in answer] if style == "stream" else answer.id
    else:
        answer = await asyncio.to_thread(getattr(wrapped, method), **arguments)
        assert list(answer) if style == "stream" else answer.id


async def main() -> None:
    for way in ways:
        await ask(way)


asyncio.run(main())
assert keepwell.flush(60)

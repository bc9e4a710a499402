"""Asks a provider for JSON in the best way that it accepts, and finds the object in its reply."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, NoReturn

from keepwell.exceptions import InvalidInput
from keepwell.llm.providers import PRESETS, Api, Completion, Mode, Preset, Prompt
from keepwell.llm.schemas import check_schema, fits
from keepwell.models.language_model import Llm, LlmConfig, LlmFailed, Reply
from keepwell.models.remote import Fault, FaultCause, checked_url, with_retries
from keepwell.text.hosts import checked_key
from keepwell.text.tokens import estimate_tokens

MODEL, KEY, URL = "KEEPWELL_LLM_MODEL", "KEEPWELL_LLM_API_KEY", "KEEPWELL_LLM_BASE_URL"

# Always sent: local servers enforce a schema without showing it to the model.
INSTRUCTION = "Reply with one JSON object and nothing else. It must satisfy this JSON Schema:"

# Far more than Keepwell's own schemas; it only bounds what callers' schemas can add.
REMEMBERED_SCHEMAS = 256

# Ollama's smallest default context has been 2,048 tokens, and a prompt that it cuts keeps at least half of that.
SHORTEST_CUT_PROMPT = 1000
PADDING = " ." * 8


def connect(config: LlmConfig) -> Llm:
    """Makes no network call, but blocks while the SDK is imported."""
    provider = config.provider.strip().lower()
    preset = PRESETS.get(provider)
    if not preset:
        raise InvalidInput(f"KEEPWELL_LLM_PROVIDER is not known. Use one of: {', '.join(PRESETS)}.")
    model, key = config.model.strip(), checked_key(config.api_key, KEY)
    url = config.base_url or preset.base_url or ""
    for setting, given in {MODEL: model, URL: url, KEY: key or not preset.needs_key}.items():
        if not given:
            raise InvalidInput(f"The LLM provider {provider} needs {setting}. Set it.")
    if not find_spec(preset.sdk):
        raise InvalidInput(
            f"The LLM provider {provider} needs the {preset.sdk} package. "
            f"Run: pip install 'keepwell[{preset.sdk}]'"
        )
    return Client(provider, preset, _open_api(preset, checked_url(url, URL), model, key, config.timeout))


def _open_api(preset: Preset, url: str, model: str, key: str, timeout: float) -> Api:
    # The SDKs are optional, and slow to import.
    if preset.sdk == "anthropic":
        from keepwell.llm.anthropic_api import AnthropicApi

        return AnthropicApi(url, model, key, timeout)
    from keepwell.llm.openai_api import OpenAiApi

    return OpenAiApi(url, model, key, timeout, preset.limit_parameter)


@dataclass
class Spending:
    input_tokens: int = 0
    output_tokens: int = 0

    def add(self, prompt: Prompt, completion: Completion) -> None:
        """Estimates what an endpoint does not report, so that a token cap still holds."""
        self.input_tokens += completion.input_tokens or estimate_tokens(prompt.system + prompt.user)
        self.output_tokens += completion.output_tokens or estimate_tokens(completion.text)


class Client:
    def __init__(self, provider: str, preset: Preset, api: Api) -> None:
        self._provider = provider
        self._modes = preset.modes
        self._cuts_prompts = preset.cuts_prompts
        self._api = api
        # By schema, so that one caller's odd schema does not weaken the calls of others.
        self._accepted: dict[int, Mode] = {}

    async def ask(
        self, *, system: str, user: str, schema: dict[str, Any], max_tokens: int, seconds: float
    ) -> Reply:
        check_schema(schema)
        system = f"{system}\n\n{INSTRUCTION}\n{json.dumps(schema, ensure_ascii=False)}"
        prompt = Prompt(_encodable(system), _encodable(user), schema, max_tokens)
        spent = Spending()
        try:
            value = await with_retries(lambda: self._answer(prompt, spent), seconds)
        except Fault as fault:
            message = fault.explain(f"The LLM ({self._provider})", model=MODEL, key=KEY, url=URL)
            raise LlmFailed(message, spent.input_tokens, spent.output_tokens) from None
        return Reply(value, spent.input_tokens, spent.output_tokens)

    async def close(self) -> None:
        await self._api.close()

    async def _answer(self, prompt: Prompt, spent: Spending) -> dict[str, Any]:
        completion = await self._complete(prompt)
        spent.add(prompt, completion)
        if self._cuts_prompts and await self._ran_out_of_context(prompt, completion):
            raise Fault(FaultCause.CONTEXT_FULL)
        if completion.fault_cause:
            raise Fault(completion.fault_cause)
        value = read_object(completion.text)
        if not fits(value, prompt.schema):
            raise Fault(FaultCause.WRONG_SHAPE)
        return value

    async def _ran_out_of_context(self, prompt: Prompt, completion: Completion) -> bool:
        """Whether the reply ended before its limit, or a longer prompt is counted as no more tokens."""
        if completion.fault_cause is FaultCause.CUT_SHORT:
            return 0 < (completion.output_tokens or 0) < prompt.max_tokens
        if (completion.input_tokens or 0) < SHORTEST_CUT_PROMPT:
            return False
        # The server has the prompt's start in its cache, so this costs little.
        longer = await self._complete(replace(prompt, user=prompt.user + PADDING, max_tokens=1))
        return longer.input_tokens == completion.input_tokens

    async def _complete(self, prompt: Prompt) -> Completion:
        fingerprint = hash(json.dumps(prompt.schema))
        for mode, schema in self._modes_from(prompt.schema, self._accepted.get(fingerprint, self._modes[0])):
            try:
                completion = await self._api.send(replace(prompt, schema=schema), mode)
                break
            except Fault as fault:
                if fault.cause is not FaultCause.REJECTED or mode == self._modes[-1]:
                    raise
        if len(self._accepted) > REMEMBERED_SCHEMAS:
            self._accepted.clear()
        self._accepted[fingerprint] = mode
        return completion

    def _modes_from(self, schema: dict[str, Any], first: Mode) -> Iterator[tuple[Mode, dict[str, Any]]]:
        for mode in self._modes[self._modes.index(first) :]:
            adapted = self._api.strict_schema(schema) if mode == "strict" else schema
            if adapted is not None:
                yield mode, adapted


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


THOUGHTS_START = re.compile(r"<(?:think|thinking|thought)>")
THOUGHTS_END = re.compile(r"</(?:think|thinking|thought)>(?=\s*(?:[\n{`]|$)| ?[A-Z])")
FENCE = re.compile(r"```(?:json)?\s*(?=[{\[])", re.IGNORECASE)
OPENING = re.compile(r"(?=[{\[])")


def read_object(text: str) -> dict[str, Any]:
    answer = _after_thoughts(text.strip())
    if not answer:
        raise Fault(FaultCause.EMPTY)
    # Only the outermost value counts: an object inside a broken one is not the answer.
    start = OPENING.match(answer) or FENCE.search(answer) or OPENING.search(answer)
    try:
        decoder = json.JSONDecoder(parse_constant=_refuse, strict=False)
        value, _ = decoder.raw_decode(answer, start.end() if start else 0)
    except (ValueError, RecursionError):
        raise Fault(FaultCause.BROKEN) from None
    if not isinstance(value, dict):
        raise Fault(FaultCause.BROKEN)
    return value


def _after_thoughts(text: str) -> str:
    if text.startswith(("{", "```")):
        return text
    # Some chat templates open the block themselves, so that only its end is in the reply.
    end = THOUGHTS_END.search(text)
    if end:
        return text[end.end() :].strip()
    if THOUGHTS_START.match(text):
        raise Fault(FaultCause.CUT_SHORT)
    return text


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")

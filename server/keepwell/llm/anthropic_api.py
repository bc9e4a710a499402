"""Messages through the `anthropic` SDK."""

from typing import Any

import anthropic
from pydantic import BaseModel

from keepwell.llm.providers import Completion, Mode, Prompt, faults_of
from keepwell.llm.schemas import closed
from keepwell.models.remote import FaultCause, http_client

CAUSE_BY_STOP_REASON = {
    "max_tokens": FaultCause.CUT_SHORT,
    "model_context_window_exceeded": FaultCause.CUT_SHORT,
    "refusal": FaultCause.REFUSED,
    "schema_enforcement_failed": FaultCause.WRONG_SHAPE,
}


class Block(BaseModel):
    text: str = ""


class Usage(BaseModel):
    input_tokens: int | None = None
    output_tokens: int | None = None


class Body(BaseModel):
    content: list[Block]
    stop_reason: str | None = None
    usage: Usage = Usage()


class AnthropicApi:
    def __init__(self, url: str, model: str, key: str, timeout: float) -> None:
        self._model = model
        self._client = anthropic.AsyncAnthropic(
            base_url=url.removesuffix("/v1"),
            api_key=key,
            timeout=timeout,
            max_retries=0,
            open_telemetry=False,
            http_client=http_client(url, {"x-api-key": key}, timeout),
        )
        self._messages = self._client.messages.with_raw_response

    def strict_schema(self, schema: dict[str, Any]) -> dict[str, Any] | None:
        adapted = closed(schema, allow_optional=True)
        try:
            return anthropic.transform_schema(adapted) if adapted else None
        except (ValueError, TypeError):
            return None

    async def send(self, prompt: Prompt, mode: Mode) -> Completion:
        options: dict[str, Any] = {}
        if mode == "strict":
            options["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
        with faults_of(anthropic):
            response = await self._messages.create(
                model=self._model,
                max_tokens=prompt.max_tokens,
                system=prompt.system,
                messages=[{"role": "user", "content": prompt.user}],
                **options,
            )
            body = Body.model_validate_json(response.http_response.content)
        text = "".join(block.text for block in body.content)
        fault_cause = CAUSE_BY_STOP_REASON.get(body.stop_reason or "")
        return Completion(text, fault_cause, body.usage.input_tokens, body.usage.output_tokens)

    async def close(self) -> None:
        await self._client.close()

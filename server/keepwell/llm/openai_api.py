"""Chat completions through the `openai` SDK."""

from typing import Any

import openai
from pydantic import BaseModel

from keepwell.llm.providers import Completion, LimitParameter, Mode, Prompt, faults_of
from keepwell.llm.schemas import closed
from keepwell.models.remote import Fault, FaultCause, bearer, cause_of, http_client

CAUSE_BY_STOP_REASON = {
    "length": FaultCause.CUT_SHORT,
    "content_filter": FaultCause.REFUSED,
    "error": FaultCause.DOWN,
}
OTHER_PARAMETER: dict[LimitParameter, LimitParameter] = {
    "max_tokens": "max_completion_tokens",
    "max_completion_tokens": "max_tokens",
}


# The SDK does not validate what it receives, and compatible servers leave out what they like.
class Part(BaseModel):
    text: str = ""


class Message(BaseModel):
    content: str | list[Part] | None = None
    refusal: str | None = None


class Choice(BaseModel):
    message: Message = Message()
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Error(BaseModel):
    code: int | str | None = None
    message: str = ""


class Body(BaseModel):
    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: Error | None = None


class OpenAiApi:
    def __init__(self, url: str, model: str, key: str, timeout: float, parameter: LimitParameter) -> None:
        self._model = model
        self._parameter = parameter
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=key or "none",
            timeout=timeout,
            max_retries=0,
            http_client=http_client(url, bearer(key), timeout),
        )
        self._completions = self._client.chat.completions.with_raw_response

    def strict_schema(self, schema: dict[str, Any]) -> dict[str, Any] | None:
        return closed(schema, allow_optional=False)

    async def send(self, prompt: Prompt, mode: Mode) -> Completion:
        parameter = self._parameter
        try:
            return await self._send(prompt, mode, parameter)
        except Fault as fault:
            if fault.cause is not FaultCause.LIMIT_PARAMETER:
                raise
        self._parameter = OTHER_PARAMETER[parameter]
        return await self._send(prompt, mode, self._parameter)

    async def close(self) -> None:
        await self._client.close()

    async def _send(self, prompt: Prompt, mode: Mode, parameter: LimitParameter) -> Completion:
        options: dict[str, Any] = {parameter: prompt.max_tokens, **_format(prompt.schema, mode)}
        with faults_of(openai):
            response = await self._completions.create(
                model=self._model,
                messages=[
                    {"role": "system", "content": prompt.system},
                    {"role": "user", "content": prompt.user},
                ],
                **options,
            )
            return _completion(Body.model_validate_json(response.http_response.content))


def _format(schema: dict[str, Any], mode: Mode) -> dict[str, Any]:
    if mode == "prompt":
        return {}
    if mode == "json_object":
        return {"response_format": {"type": "json_object"}}
    described = {"name": "reply", "schema": schema, "strict": mode == "strict"}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


def _completion(body: Body) -> Completion:
    if body.error:  # OpenRouter sends a 200 before its upstream has answered.
        status = body.error.code if isinstance(body.error.code, int) else 502
        raise Fault(cause_of(status, body.error.message), status)
    if not body.choices:
        raise Fault(FaultCause.NOT_AN_ANSWER)
    choice, usage = body.choices[0], body.usage or Usage()
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    fault_cause = (
        FaultCause.REFUSED if choice.message.refusal else CAUSE_BY_STOP_REASON.get(choice.finish_reason or "")
    )
    return Completion(text, fault_cause, usage.prompt_tokens, usage.completion_tokens)

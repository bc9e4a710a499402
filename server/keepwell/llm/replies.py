"""Finds the JSON object in what a model wrote."""

import json
import re
from typing import Any, NoReturn

from keepwell.models.remote import Cause, Fault

THOUGHTS_START = re.compile(r"<(?:think|thinking|thought)>")
THOUGHTS_END = re.compile(r"</(?:think|thinking|thought)>(?=\s*(?:[\n{`]|$)| ?[A-Z])")
FENCE = re.compile(r"```(?:json)?\s*(?=[{\[])", re.IGNORECASE)
OPENING = re.compile(r"(?=[{\[])")


def read_object(text: str) -> dict[str, Any]:
    answer = _after_thoughts(text.strip())
    if not answer:
        raise Fault(Cause.EMPTY)
    # Only the outermost value counts: an object inside a broken one is not the answer.
    start = OPENING.match(answer) or FENCE.search(answer) or OPENING.search(answer)
    try:
        decoder = json.JSONDecoder(parse_constant=_refuse, strict=False)
        value, _ = decoder.raw_decode(answer, start.end() if start else 0)
    except (ValueError, RecursionError):
        raise Fault(Cause.BROKEN) from None
    if not isinstance(value, dict):
        raise Fault(Cause.BROKEN)
    return value


def _after_thoughts(text: str) -> str:
    if text.startswith(("{", "```")):
        return text
    # Some chat templates open the block themselves, so that only its end is in the reply.
    if end := THOUGHTS_END.search(text):
        return text[end.end() :].strip()
    if THOUGHTS_START.match(text):
        raise Fault(Cause.CUT_SHORT)
    return text


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")

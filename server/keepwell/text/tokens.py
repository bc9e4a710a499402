"""An estimate of what text costs a language model, made without its tokenizer.

One token is up to five lower-case letters (with a capital before them), two capitals, two digits, or one
other character. A space before any of these is free, and so are the quotes around JSON's commas and colons.
A character beyond ASCII costs one less than its UTF-8 bytes: é is 1, 字 is 2 and an emoji is 3.
"""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

ELLIPSIS = "…"

# With these run lengths the median estimate is 1.1 to 1.2 times GPT-2's count on English, JSON and Python.
_TOKEN = re.compile(r' ?(?:[A-Z]?[a-z]{1,5}|[A-Z]{1,2}|[0-9]{1,2}|"?[,:]"?|[!-~])|[\s\S]')
_THREE_BYTES_OR_MORE = re.compile("[^\0-\u07ff]")
_FOUR_BYTES = re.compile("[^\0-\uffff]")
_LAST_WORD = re.compile(r"\s\S*\Z")
_NEAR_BOUNDARY = 24


def estimate_tokens(text: str) -> int:
    return len(_TOKEN.findall(text)) + _wide_surcharge(text)


def truncate(text: str, tokens: int) -> str:
    """The longest prefix within `tokens`, less a word that it would cut short."""
    for token in _TOKEN.finditer(text):
        tokens -= 1 + _wide_surcharge(token[0])
        if tokens < 0:
            return text[: _word_boundary(text, token.start())].rstrip()
    return text


def shorten(text: str, tokens: int) -> str:
    """The text if it fits, and otherwise its start, marked as cut."""
    if estimate_tokens(text) <= tokens:
        return text
    return truncate(text, max(tokens - estimate_tokens(ELLIPSIS), 0)).rstrip() + ELLIPSIS


def pack(items: Iterable[T], tokens: int, cost: Callable[[T], int]) -> list[T]:
    """The longest run of leading items that fits. Order is rank, so a later item never jumps the queue."""
    packed = []
    for item in items:
        tokens -= cost(item)
        if tokens < 0:
            break
        packed.append(item)
    return packed


def _wide_surcharge(text: str) -> int:
    if text.isascii():
        return 0
    return len(_THREE_BYTES_OR_MORE.findall(text)) + len(_FOUR_BYTES.findall(text))


def _word_boundary(text: str, end: int) -> int:
    last_word = _LAST_WORD.search(text, max(0, end - _NEAR_BOUNDARY), end + 1)
    return last_word.start() if last_word else end

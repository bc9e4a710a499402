"""Short hashes of sentences, by which a client tells the server what a conversation has in view."""

import re
import zlib

MOST_MARKS = 20_000  # in one request

_WORD = re.compile(r"\w+")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_ROLE = re.compile(r"\A(?:user|assistant): ")


def marks_of(text: str) -> set[str]:
    """One for each sentence. Ids would not do: a belief and its evidence say the same under two."""
    parts = _SENTENCE_END.split(_ROLE.sub("", text.casefold()))
    sentences = (" ".join(_WORD.findall(part)) for part in parts)
    return {f"{zlib.crc32(sentence.encode()):x}" for sentence in sentences if sentence}

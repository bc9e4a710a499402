"""Split what is retained into the pieces that become memories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from keepwell.text.clean import clean
from keepwell.text.conversation import TurnSpan, find_turns
from keepwell.text.lexicon import phrases
from keepwell.text.messages import Message, find_messages
from keepwell.text.passages import document_passages, passage_spans, size
from keepwell.vocabulary import MemoryType

# A little over a passage: a note reads better whole than with a short tail cut off.
MAX_PIECE_SIZE = 1200


@dataclass(frozen=True)
class Piece:
    """`text` is what is indexed and shown; `source` is the stretch of the content that it came from."""

    text: str
    source: str
    speaker: str | None = None
    role: str | None = None
    said_at: datetime | None = None
    heading: str | None = None


# A piece that still lacks its source, and the offset at which that will start.
_Placed = tuple[int, Piece]


def split(content: str) -> list[Piece]:
    """Pieces whose sources join to give the content back. Blank content has none."""
    placed = list(_from_messages(content)) or list(_from_text(content))
    cuts = [0, *(start for start, _ in placed[1:]), len(content)]
    return [replace(piece, source=content[cuts[at] : cuts[at + 1]]) for at, (_, piece) in enumerate(placed)]


def _from_messages(content: str) -> Iterator[_Placed]:
    for message in find_messages(content):
        for index, (offset, piece) in enumerate(_spoken(message, message.words)):
            yield message.source_offset(offset) if index else message.start, piece


def _from_text(content: str) -> Iterator[_Placed]:
    turns = find_turns(content)
    whole = content.strip()
    if len(turns) <= 1 and whole and size(whole) <= MAX_PIECE_SIZE:
        yield 0, _said_by(turns[0], whole) if turns else Piece(whole, "")
        return
    for passage in document_passages(content[: turns[0].start] if turns else content):
        text = passage.lead_in + content[passage.start : passage.end]
        yield passage.start, Piece(text, "", heading=passage.heading)
    for turn in turns:
        spoken = list(_spoken(turn, content[turn.words : turn.end]))
        for index, (offset, piece) in enumerate(spoken or [(0, _said_by(turn, f"{turn.speaker}:"))]):
            yield turn.words + offset if index else turn.start, piece


def _spoken(turn: TurnSpan | Message, words: str) -> Iterator[_Placed]:
    """A turn's pieces, each naming its speaker, placed within `words`."""
    prefix = f"{turn.speaker}:"
    fits = size(f"{prefix} {words.strip()}") <= MAX_PIECE_SIZE
    for start, end in [(0, len(words))] if fits else passage_spans(words):
        text = clean(words[start:end]).strip()
        if text:
            named = text[: len(prefix)].lower() == prefix.lower()
            yield start, _said_by(turn, text if named else f"{prefix} {text}")


def _said_by(turn: TurnSpan | Message, text: str) -> Piece:
    return Piece(text, "", turn.speaker, turn.role, turn.said_at)


_OWN_WORK = phrases(r"""
    ^(?:(?:today|yesterday|then),? )?(?:i(?:['’]ve| have)? |the (?:agent|assistant) )?(?:just |finally )?
    (?:fixed|debugged|refactored|implemented|deployed|investigated|patched|merged|committed|reverted|reproduced|
    traced|profiled|benchmarked|reviewed|tested|searched|recommended|suggested|explained|summari[sz]ed|drafted|
    generated|tried|attempted|(?:re)?ran (?:the|a|all)|found (?:that|the)|(?:helped|told|asked) the user)|
    ^the (?:agent|assistant) \w+ed
""")


def infer_type(piece: Piece) -> MemoryType:
    """With no speaker, a note is the agent's experience only if it reports the agent's kind of work."""
    if piece.role in ("assistant", "tool"):
        return "experience"
    is_note = piece.role is None and piece.speaker is None
    return "experience" if is_note and _OWN_WORK.match(piece.text) else "world"

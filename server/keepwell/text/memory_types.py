"""Whether a memory is about the world, or is the agent's own experience."""

from keepwell.text.phrases import phrases
from keepwell.text.split import Piece
from keepwell.vocabulary import MemoryType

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

"""Shortening a text of several lines so that each keeps whole sentences from its start and its end."""

from keepwell.text.sentences import sentence_spans
from keepwell.text.tokens import ELLIPSIS, estimate_tokens, shorten

SHORTEST_SHARE = 16  # tokens; with less for each line, lines are left out instead


def excerpt(text: str, tokens: int) -> str:
    """The lines share the room evenly, and what a short one leaves goes to the longer ones."""
    if estimate_tokens(text) <= tokens:
        return text
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) * SHORTEST_SHARE > tokens:
        return both_ends(text, tokens)
    room = tokens - len(lines)
    by_length = sorted(range(len(lines)), key=lambda place: estimate_tokens(lines[place]))
    for done, place in enumerate(by_length):
        lines[place] = both_ends(lines[place], room // (len(lines) - done))
        room -= estimate_tokens(lines[place])
    return "\n".join(lines)


def both_ends(text: str, tokens: int) -> str:
    """The first and last sentences that fit: a report opens with its result, and closes with what is next."""
    if estimate_tokens(text) <= tokens:
        return text
    spans = sentence_spans(text)

    def joined(leading: int, closing: int) -> str:
        start = text[: spans[leading - 1][1]]
        end = text[spans[-closing][0] :] if closing else ""
        return f"{start} {ELLIPSIS} {end}".rstrip()

    def fits(leading: int, closing: int) -> bool:
        return leading + closing < len(spans) and estimate_tokens(joined(leading, closing)) <= tokens

    if not fits(1, 0):
        return shorten(text, tokens)
    leading, closing = 1, 0
    while fits(leading, closing + 1) or fits(leading + 1, closing):
        if fits(leading, closing + 1) and (closing < leading or not fits(leading + 1, closing)):
            closing += 1
        else:
            leading += 1
    return joined(leading, closing)

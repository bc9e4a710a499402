"""Giving the claims of one short note together, since "Applies to agents too." says nothing alone."""

from collections.abc import Mapping, Sequence

from keepwell.store.briefing import Belief, Sibling


def by_note(
    beliefs: Sequence[Belief], notes: Mapping[int, list[Sibling]], *, whole: bool
) -> list[tuple[list[Belief], str]]:
    """The beliefs that share a line, with its text. With `whole`, a note's other claims that hold join them."""
    groups: dict[tuple[str, int], list[Belief]] = {}
    for belief in beliefs:
        is_plain = belief.status == "active" and belief.id in notes
        key = ("note", notes[belief.id][0].memory) if is_plain else ("belief", belief.id)
        groups.setdefault(key, []).append(belief)
    lines = []
    for (sort, _), group in groups.items():
        own = {belief.id for belief in group}
        claims = notes[group[0].id] if sort == "note" else []
        shown = [each for each in claims if each.belief in own or (whole and each.is_context)]
        lines.append((group, _joined(shown) if len(shown) > 1 else group[0].text))
    return lines


def _joined(claims: Sequence[Sibling]) -> str:
    """A scope, or a sentence that a claim leans on, is given once."""
    text, scope = "", ""
    for claim in claims:
        if claim.wording.startswith(text):  # It leans on all that came before, or that was its scope.
            text = ""
        quote = " ".join(claim.quote.split())
        before = claim.wording.removesuffix(quote)
        is_given = text and before.startswith(scope) and text.endswith(before.removeprefix(scope).strip())
        if not is_given:
            scope = before if before.endswith(": ") else ""
        joint = "" if not text else " " if text.endswith((".", "!", "?", "。")) else "; "
        text += joint + (quote if is_given else claim.wording)
    return text

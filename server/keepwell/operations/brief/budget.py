"""Fitting a brief into its budget, the most important first."""

from collections.abc import Mapping, Sequence

from keepwell.answers import compact_json, sentences
from keepwell.beliefs.claims import as_judged
from keepwell.operations.brief.entries import HEADINGS, Brief, Entry, Handoff, Line, Model, worded
from keepwell.text.excerpts import excerpt
from keepwell.text.tokens import estimate_tokens, shorten

# Each step lets a section take this share of the room that is then left. What remains after the last step
# is handed out in the order of the sections.
WARNINGS_SHARE = 0.25
RULE_STEPS = (("pinned", 0.3), ("constraints", 1.0), ("pinned", 1.0))
LATER_STEPS = (("directives", 0.5), ("todos", 0.6), ("changes", 0.4), ("conflicts", 0.5))
MODELS_SHARE = 0.7
# The handoffs of the caller's branch take what the rules leave, within these shares of the room.
LEAST_HANDOFF_SHARE, MOST_HANDOFF_SHARE = 0.25, 0.55
SHORTEST_HANDOFF = 24  # tokens of text
OTHER_HANDOFF = 90  # tokens for one of another branch, with its labels, however little room there is
OTHER_HANDOFFS_SHARE = 0.3

Offered = Mapping[str, Sequence[Entry]]


def fitted(offered: Offered, leading: int, base: Brief, max_tokens: int, *, as_text: bool) -> Brief:
    """The first `leading` handoffs are those of the caller's branch. With `as_text` the budget is the text's."""
    offered = {section: offered[section] for section in HEADINGS if offered[section]}
    budget = _Budget(offered, as_text)
    budget.fill(leading, max_tokens - budget.frame(base, []))
    if budget.short:  # The note that says so needs room too.
        budget = _Budget(offered, as_text)
        budget.fill(leading, max_tokens - budget.frame(base, [each for each in offered if each != "salient"]))
    left_out = _left_out(budget.short, as_text)
    answer = base.model_copy(update={**budget.taken, "note": sentences(base.note, left_out)})
    if as_text:
        return answer.model_copy(update={"text": shorten(budget.text(left_out), max_tokens)})
    if budget.room >= 0 or answer.tokens() <= max_tokens:
        return answer
    return Brief(note=shorten(base.note or "Raise max_tokens.", max_tokens - Brief(note="-").tokens()))


def _left_out(sections: Sequence[str], as_text: bool) -> str | None:
    if not sections:
        return None
    remedy = "Call brief with a high max_tokens" if as_text else "Raise max_tokens"
    return f"{remedy} for more: {', '.join(sections)}."


class _Budget:
    def __init__(self, offered: Offered, as_text: bool) -> None:
        self._offered = dict(offered)
        self._as_text = as_text
        self._chosen: dict[str, dict[int, Entry]] = {section: {} for section in offered}  # by place
        self.room = 0

    @property
    def taken(self) -> dict[str, list[Entry]]:
        return {section: [own[place] for place in sorted(own)] for section, own in self._chosen.items()}

    @property
    def short(self) -> list[str]:
        """The sections of which something is missing. A handoff that was cut says so itself."""
        missing = [name for name, entries in self._offered.items() if len(self._chosen[name]) < len(entries)]
        has_cut_model = any(
            isinstance(each, Model) and each.cut for each in self.taken.get("mental_models", [])
        )
        missing += ["mental_models"] if has_cut_model else []
        return [section for section in self._offered if section in missing and section != "salient"]

    def frame(self, base: Brief, short: Sequence[str]) -> int:
        """What the answer costs without any entry."""
        left_out = _left_out(short, self._as_text)
        if self._as_text:
            return estimate_tokens(left_out or "")
        return base.model_copy(update={"note": sentences(base.note, left_out)}).tokens()

    def text(self, left_out: str | None) -> str:
        lines = []
        for section, entries in self.taken.items():
            lines += (
                [f"{HEADINGS[section]}:", *(worded(section, each) for each in entries)] if entries else []
            )
        return "\n".join([*lines, left_out] if left_out else lines)

    def fill(self, leading: int, room: int) -> None:
        self.room = room
        self._take("warnings", WARNINGS_SHARE)
        self._take_handoffs(range(leading), self._handoff_room())
        for section, share in RULE_STEPS:
            self._take(section, share)
        others = range(leading, len(self._offered.get("handoff", [])))
        share = int(self.room * OTHER_HANDOFFS_SHARE)
        for place in others[: max(share // OTHER_HANDOFF, 1)]:
            self._take_handoffs(
                range(place, place + 1), min(max(share // len(others), OTHER_HANDOFF), self.room)
            )
        for section, share in LATER_STEPS:
            self._take(section, share)
        for section in ("warnings", "directives", "todos", "changes"):
            self._take(section, 1.0)
        self._take_models(int(self.room * MODELS_SHARE))
        self._take("conflicts", 1.0)
        if self._as_text and "salient" in self._offered:
            self._drop_given_extras()
        self._take("salient", 1.0)
        self._take_models(self.room)

    def _cost(self, section: str, entry: Entry) -> int:
        if self._as_text:
            return estimate_tokens(worded(section, entry)) + 1
        return estimate_tokens(compact_json(entry)) + 1 if isinstance(entry, str) else entry.tokens()

    def _heading_cost(self, section: str) -> int:
        """A section's name is paid for with its first entry."""
        if self._chosen[section]:
            return 0
        return estimate_tokens(f"{HEADINGS[section]}:\n" if self._as_text else f'"{section}":[],')

    def _add(self, section: str, place: int, entry: Entry, limit: int) -> int:
        """Add the entry if it costs no more than the limit, and say what was spent."""
        cost = self._cost(section, entry) + self._heading_cost(section)
        if cost > limit:
            return 0
        self._chosen[section][place] = entry
        self.room -= cost
        return cost

    def _take(self, section: str, share: float) -> None:
        """A long entry that does not fit gives way to the shorter ones behind it."""
        limit = int(self.room * share)
        for place, entry in enumerate(self._offered.get(section, [])):
            if place not in self._chosen[section]:
                limit -= self._add(section, place, entry, limit)

    def _drop_given_extras(self) -> None:
        """Leave out the salient lines whose words the text has already, as in a handoff or a summary."""
        given, extras = " ".join(self.text(None).split()), []
        for entry in self._offered["salient"]:
            words = " ".join(as_judged(entry.text).split()) if isinstance(entry, Line) else ""
            if words not in given:
                extras.append(entry)
                given += f" {words}"
        self._offered["salient"] = extras

    def _handoff_room(self) -> int:
        if "handoff" not in self._offered:
            return 0
        sections = [section for section in ("constraints", "pinned") if section in self._offered]
        rules = sum(self._cost(section, entry) for section in sections for entry in self._offered[section])
        spare = self.room - rules - sum(map(self._heading_cost, sections))
        return int(min(max(spare, self.room * LEAST_HANDOFF_SHARE), self.room * MOST_HANDOFF_SHARE))

    def _take_handoffs(self, places: range, room: int) -> None:
        """Each may take twice as much as the next, and passes on what it does not need."""
        for place in places:
            handoff = self._offered["handoff"][place]
            assert isinstance(handoff, Handoff)
            limit = room if place == places[-1] else room * 2 // 3
            shown = self._cut_handoff(handoff, limit) or self._cut_handoff(handoff, room)
            room -= self._add("handoff", place, shown, room) if shown else 0

    def _cut_handoff(self, handoff: Handoff, limit: int) -> Handoff | None:
        limit -= self._heading_cost("handoff")
        shown, tokens = handoff, estimate_tokens(handoff.text)
        while self._cost("handoff", shown) > limit:
            tokens = min(tokens, estimate_tokens(shown.text)) - (self._cost("handoff", shown) - limit)
            if tokens < SHORTEST_HANDOFF:
                return None
            shown = handoff.model_copy(update={"text": excerpt(handoff.text, tokens), "cut": True})
        return shown

    def _take_models(self, room: int) -> None:
        """The models share the room evenly, and what a short one leaves goes to the longer ones."""
        section = "mental_models"
        if section not in self._offered:
            return
        if self._chosen[section]:  # They are fitted anew, with what they had and this room besides.
            spent = sum(self._cost(section, each) for each in self._chosen[section].values())
            self._chosen[section].clear()
            spent += self._heading_cost(section)
            self.room += spent
            room += spent
        models = [each for each in self._offered[section] if isinstance(each, Model)]
        if self._as_text:
            models = [each for each in map(self._without_repeats, models) if each.text]
            self._offered[section] = models
        by_length = sorted(enumerate(models), key=lambda pair: len(pair[1].text or ""))
        for done, (place, model) in enumerate(by_length):
            shown = self._cut_model(model, (room - self._heading_cost(section)) // (len(models) - done))
            if shown.text or not self._as_text:
                room -= self._add(section, place, shown, room)

    def _without_repeats(self, model: Model) -> Model:
        """The model without the lines that the brief has given above it."""
        above = [
            entry for section, entries in self.taken.items() if section != "salient" for entry in entries
        ]
        given = [entry for entry in above if isinstance(entry, Line)]
        given += [entry.superseded_by for entry in given if entry.superseded_by]
        lines = [line for line in (model.text or "").splitlines() if not any(e.text in line for e in given)]
        return model.model_copy(update={"text": _without_bare_headings(lines)})

    def _cut_model(self, model: Model, limit: int) -> Model:
        """Whole lines only, so that no statement loses its end or its citation."""
        shown, lines = model, (model.text or "").splitlines()
        while lines and self._cost("mental_models", shown) > limit:
            lines.pop()
            shown = model.model_copy(update={"text": _without_bare_headings(lines), "cut": True})
        return shown


def _without_bare_headings(lines: Sequence[str]) -> str | None:
    kept: list[str] = []
    for line in reversed(lines):
        is_followed = bool(kept) and not kept[-1].startswith("#")
        if is_followed or (line and not line.startswith("#")):
            kept.append(line)
    return "\n".join(reversed(kept)) or None

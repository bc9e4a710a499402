"""Runs secret patterns with RE2, in time linear in the text. Offsets here count UTF-8 bytes."""

from collections.abc import Iterator, Sequence
from typing import Any

import re2

from keepwell.exceptions import InvalidInput
from keepwell.secrets.patterns import Rule

Hit = tuple[str, int, int]

# Room for the automaton of all the rules, so that it is not rebuilt in the middle of a long text.
AUTOMATON_BYTES = 32 << 20
# A rejected match up to this long may hide the start of a real one, and is searched again. Cards fit.
RETRIED_BYTES = 40
# One RE2 search is linear, but `a(.*z)?` reads to the end for every match. So a custom pattern sees
# twice this much at a time, and its matches are whole up to this length.
CUSTOM_REACH = 4096


class BuiltIn:
    """One pass over the text tells which rules are worth running; for most texts, none."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = [(rule, re2.compile(rule.pattern.encode())) for rule in rules]
        options = re2.Options()
        options.max_mem = AUTOMATON_BYTES
        self._all = re2.Set.SearchSet(options)
        for rule in rules:
            self._all.Add(rule.pattern)
        self._all.Compile()

    def hits(self, data: bytes) -> Iterator[Hit]:
        for index in sorted(self._all.Match(data) or ()):
            rule, pattern = self._rules[index]
            position = 0
            while match := pattern.search(data, position):
                start, position = match.span(match.lastindex or 0)
                if rule.check(data[start:position].decode()):
                    yield rule.kind, start, position
                elif position - start <= RETRIED_BYTES:
                    position = start + 1


class Custom:
    """A user's pattern. The secret is its group named `secret`, or else the whole match."""

    def __init__(self, kind: str, pattern: str) -> None:
        self._kind = kind
        self._pattern = _compile(kind, pattern)
        self._group = self._pattern.groupindex.get(b"secret", 0)

    def hits(self, data: bytes) -> Iterator[Hit]:
        position = 0
        while position < len(data):
            match = self._pattern.search(data, position, position + 2 * CUSTOM_REACH)
            if not match or match.start() >= position + CUSTOM_REACH:
                position += CUSTOM_REACH
                continue
            start, end = match.span(self._group)
            if start < end:
                yield self._kind, start, end
            position = max(match.end(), position + 1)


def _compile(kind: str, pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        raise InvalidInput(
            f"The pattern for {kind} is not valid ({reason}). "
            "Use RE2 syntax, which has no lookaround or backreferences."
        ) from None
    if compiled.search(b""):
        raise InvalidInput(f"The pattern for {kind} matches empty text. Make it require a character.")
    return compiled

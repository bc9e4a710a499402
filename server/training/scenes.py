"""Reading scenes: a few statements on one subject, and later texts that each do one thing to them."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

_LINE = re.compile(r"([>~=-]?)([\d,]+) (.+)")
_RELATIONS = {">": "ends", "~": "partly", "=": "same", "-": "apart"}


@dataclass(frozen=True)
class Contrast:
    """`is_aimed` is false if the later text was written about another of the scene's statements."""

    later: str
    earlier: str
    relation: str
    is_aimed: bool


def read_scenes(path: Path) -> Iterator[Contrast]:
    """Every later text with every statement of its scene. README.md in this folder gives the format."""
    for scene in path.read_text(encoding="utf-8").strip().split("\n\n"):
        statements: dict[str, str] = {}
        for line in scene.splitlines():
            found = _LINE.fullmatch(line)
            if found is None:
                raise ValueError(f"{path.name} has a line with no number: {line}")
            mark, numbers, text = found.groups()
            if not mark:
                statements[numbers] = text
                continue
            for number, earlier in statements.items():
                is_aimed = number in numbers.split(",")
                yield Contrast(text, earlier, _RELATIONS[mark] if is_aimed else "apart", is_aimed)


def varied(contrasts: Sequence[Contrast], chance: random.Random) -> Iterator[Contrast]:
    """The same contrasts as real notes would give them: among other sentences, or with a context."""
    for later, group in groupby(contrasts, lambda each: each.later):
        plain = [each for each in group if not each.earlier.endswith("]")]
        aimed = [each for each in plain if each.is_aimed]
        aside = [each for each in plain if not each.is_aimed]
        if not aimed:
            continue
        one = chance.choice(aimed)
        unrelated = chance.choice(contrasts).later
        sentences = [text.removesuffix(".") + "." for text in chance.sample([later, unrelated], 2)]
        yield replace(one, later=" ".join(sentences))
        if aside and one.relation == "ends":
            other = chance.choice(aside)
            yield replace(other, earlier=f"{other.earlier} [{one.earlier}]")
            yield replace(one, earlier=f"{one.earlier} [{other.earlier}]")

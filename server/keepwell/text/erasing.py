"""Finding given sentences in a text and cutting them out, whatever their case, punctuation or escapes."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from keepwell.text.conversation import speaker_prefix
from keepwell.text.escapes import Unescaped
from keepwell.text.lexicon import AUXILIARIES, CONJUNCTIONS, DETERMINERS, PREPOSITIONS, PRONOUNS, word_set
from keepwell.text.markdown import HEADING_SEPARATOR
from keepwell.text.sentences import GAP, Span, sentence_spans
from keepwell.text.terms import UNSPACED

# A sentence as it is compared: its words, in lower case.
Words = tuple[str, ...]

# Fewer words than this ("Getting started") turn up in unrelated places, unless one of them is a code.
DISTINCT_WORDS = 3
SHORTEST_CODE = 6
# These bound the parts of one sentence that are tried as quotations.
LONGEST_QUOTATION = 80
ENDS_TRIED = 3

_PLEASANTRIES = word_set("""
    yes yeah yep no nope not ok okay sure right fine good great perfect nice cool exactly agreed done
    thanks thank welcome please sorry hi hello hey bye morning very much lot so too all now again just
    go ahead on continue try let sounds looks works makes sense got see know think problem s t m re ll don
""")
_SMALL_WORDS = _PLEASANTRIES | AUXILIARIES | CONJUNCTIONS | DETERMINERS | PREPOSITIONS | PRONOUNS

# Signs that change the meaning count as words: "C++", "x > 5", "-5".
_WORD = re.compile(
    rf"{re.escape(GAP)}|[{UNSPACED}]|(?:[^\W_{UNSPACED}][\u0300-\u036f]*+)++[+#]*+"
    r"|(?<=\w )[<>]=?(?= \d)|(?<!\S)-(?=\d)"
)
_UNSPACED_WORD = re.compile(f"[{UNSPACED}]")
_OPENS = re.compile(r"[,:;\"“‘「(\[{|>—–，：；]| [-']")
_CLOSES = re.compile(r"[:;\"”」)\]}|<>：；]|[.!?]['’]")
_FULL_STOP = re.compile(r"[^\w\s,]{0,4}?[.!?…。！？]+")


def is_small_talk(sentence: Words) -> bool:
    return _SMALL_WORDS.issuperset(sentence)


def is_distinct(sentence: Words) -> bool:
    """Whether the same words in another place can be taken for the same statement."""
    if any(len(word) >= SHORTEST_CODE and any(map(str.isdigit, word)) for word in sentence):
        return True
    length = sum(0.6 if _UNSPACED_WORD.match(word) else 1 for word in sentence)
    return length >= DISTINCT_WORDS and not is_small_talk(sentence)


class WordedText:
    """A text as a row of words. A run of them is given by its first index and the index after its last."""

    def __init__(self, text: str) -> None:
        self._unescaped = Unescaped(text)
        self._text = self._unescaped.text
        self._matches = list(_WORD.finditer(self._text))
        self.words = tuple(unicodedata.normalize("NFC", match[0]).casefold() for match in self._matches)

    @cached_property
    def sentences(self) -> list[Span]:
        """The run of each sentence. The speaker's name belongs to none."""
        skipped = speaker_prefix(self._text)[1]
        starts = [match.start() - skipped for match in self._matches]
        spans = sentence_spans(self._text[skipped:])
        runs = ((bisect_left(starts, start), bisect_left(starts, end)) for start, end in spans)
        return [(first, stop) for first, stop in runs if first < stop]

    def quotations(self) -> Iterator[Words]:
        """The distinct runs that stand apart: whole sentences, and those that a longer one quotes."""
        for first, stop in self.sentences:
            ends = [index for index in range(first + 1, stop + 1) if self._closes(index)]
            for start in filter(self._opens, range(first, stop)):
                following = bisect_right(ends, start)
                for end in {*ends[following : following + ENDS_TRIED], stop}:
                    fits = end - start <= LONGEST_QUOTATION or (start, end) == (first, stop)
                    if fits and is_distinct(self.words[start:end]):
                        yield self.words[start:end]

    def stands_apart(self, first: int, stop: int) -> bool:
        """Whether the run is a statement of its own, as `deploy on Fridays` is after `Rule:` but not after `Never`."""
        if is_distinct(self.words[first:stop]):
            return self._opens(first) and self._closes(stop)
        return first in self._starts and stop in self._stops

    def span(self, first: int, stop: int) -> Span:
        """Where the run is in the text as given, with its full stop."""
        end = self._matches[stop - 1].end()
        full_stop = _FULL_STOP.match(self._text, end)
        if full_stop:
            end = full_stop.end()
        return self._unescaped.in_source(self._matches[first].start()), self._unescaped.in_source(end)

    @cached_property
    def _starts(self) -> set[int]:
        return {first for first, _ in self.sentences}

    @cached_property
    def _stops(self) -> set[int]:
        return {stop for _, stop in self.sentences}

    def _opens(self, index: int) -> bool:
        capital = self._matches[index][0][0].isupper()
        return index == 0 or index in self._starts or capital or bool(_OPENS.search(self._before(index)))

    def _closes(self, index: int) -> bool:
        return index == len(self.words) or index in self._stops or bool(_CLOSES.search(self._before(index)))

    def _before(self, index: int) -> str:
        return self._text[self._matches[index - 1].end() : self._matches[index].start()]


def sentences_in(text: str) -> set[Words]:
    worded = WordedText(text)
    return {worded.words[first:stop] for first, stop in worded.sentences}


def says_nothing(text: str) -> bool:
    """Whether only gaps are left, and perhaps the speaker's name."""
    return not sentences_in(text)


class Finder:
    """Looks for any number of sentences at once. With `anywhere`, also inside a longer sentence."""

    def __init__(self, sentences: Iterable[Words]) -> None:
        self._sentences = set(sentences)
        self._lengths: defaultdict[Words, set[int]] = defaultdict(set)
        for sentence in self._sentences:
            self._lengths[sentence[:2]].add(len(sentence))

    def found_in(self, *texts: str | None, anywhere: bool = False) -> set[Words]:
        worded = (WordedText(text) for text in texts if text and self._sentences)
        return {text.words[first:stop] for text in worded for first, stop in self._runs(text, anywhere)}

    def spans(self, text: str, *, anywhere: bool = False) -> list[Span]:
        worded = WordedText(text)
        return joined(worded.span(first, stop) for first, stop in self._runs(worded, anywhere))

    def cut(self, text: str, *, anywhere: bool = False) -> str:
        for start, end in reversed(self.spans(text, anywhere=anywhere)):
            text = text[:start] + GAP + text[end:]
        return text

    def _runs(self, text: WordedText, anywhere: bool) -> Iterator[Span]:
        words = text.words
        for first in range(len(words)):
            for opening in (words[first : first + 1], words[first : first + 2]):
                for length in self._lengths.get(opening, ()):
                    stop = first + length
                    found = stop <= len(words) and words[first:stop] in self._sentences
                    if found and (anywhere or text.stands_apart(first, stop)):
                        yield first, stop


def joined(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result


def source_without(source: str, text: str, sentences: Collection[Words]) -> str:
    """The slice of a document that `text` came from. It keeps a sentence only as far as the text does."""
    kept = Finder(sentences).found_in(text, anywhere=True)
    source = Finder(set(sentences) - kept).cut(source, anywhere=True)
    return Finder(kept - Finder(kept).found_in(text)).cut(source)


def heading_without(heading: str | None, sentences: Collection[Words]) -> str | None:
    finder = Finder(sentences)
    titles = (finder.cut(title) for title in (heading or "").split(HEADING_SEPARATOR))
    return HEADING_SEPARATOR.join(title for title in titles if title and title != GAP) or None


def json_without(value: Any, sentences: Collection[Words]) -> Any:
    if isinstance(value, str):
        return Finder(sentences).cut(value, anywhere=True)
    if isinstance(value, list):
        return [json_without(inner, sentences) for inner in value]
    if isinstance(value, dict):
        return {json_without(key, sentences): json_without(inner, sentences) for key, inner in value.items()}
    return value

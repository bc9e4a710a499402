"""The terms by which memories are indexed and queries are matched."""

import hashlib
import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

import Stemmer

from keepwell.text.lexicon import BASE_FORMS, STOP_WORDS

# Normalising sorts adjacent marks in quadratic time, so it is given short runs.
_NON_ASCII = re.compile(r"[^\x00-\x7f]{1,256}")
_ACCENTS_AND_INVISIBLES = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u00ad\u200c\u200d\u2060\ufe00-\ufe0f]"
)
_PLAIN = str.maketrans(
    dict(zip("øØłŁđĐðÐħĦı’ʼ‐", "oOlLdDdDhHi''-", strict=True))
    | {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "þ": "th", "Þ": "Th"}
)


def fold_accents(text: str) -> str:
    """NFKC without accents, keeping letter case."""
    return text if text.isascii() else _NON_ASCII.sub(_fold_run, text)


def _fold_run(run: re.Match[str]) -> str:
    bare = _ACCENTS_AND_INVISIBLES.sub("", unicodedata.normalize("NFKD", run[0].replace("™", " ")))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces mark where their words end.
UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0eff\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
# Indic vowel signs and Latin accents are marks, which \w leaves out.
# Groups are atomic, not possessive, which Python matches wrongly before 3.11.5.
_WORD = rf"(?>(?:[^\W{UNSPACED}]++|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+)"

# A word, or words joined as in a path, a host name or a contraction.
TOKEN = (
    rf"(?:(?<![\w/.])(?:~|\.\.?)?/\.?)?{_WORD}(?>(?:(?:[-.@'’]|[/\\]\.?|::){_WORD})*)(?:(?:\+\+|\#)(?!\w))?"
)

CLITIC = re.compile(r"['’](?:s|d|m|ll|re|ve)\Z", re.IGNORECASE)

_ORDINARY = re.compile(
    r"""
      \d++(?>(?:[-/]\d++)*)                     # 42, 24/7, 2025-06-15
    | \d++(?:\.\d++)?[a-zA-Z]{0,4}+(?>(?:-[a-zA-Z]++)*)  # 3.14, 21st, 500ms, 10-year-old
    | (?>(?:[a-zA-Z]\.)+)[a-zA-Z]               # e.g, U.S
    | Ph\.D | (?i:mid|pre|post)-\d++s?
    """,
    re.VERBOSE,
)
_SIGN_OF_CODE = re.compile(r"[^\W_]_++[^\W_]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[.@\d]|::|\A__")
_FILE_NAME = re.compile(r"\w\.(\w{1,6})\Z")
_EXTENSIONS = re.compile(
    "c|cfg|conf|cpp|cs|css|csv|env|go|h|html|ini|ipynb|java|jpg|js|jsonl?|jsx|kt|lock|log|md|pdf|php|png|proto"
    "|pyi?|rb|rs|rst|sh|sql|svg|swift|tf|toml|tsx?|txt|vue|xml|ya?ml"
)


def looks_like_identifier(token: str) -> bool:
    return not _ORDINARY.fullmatch(token) and (bool(_SIGN_OF_CODE.search(token)) or looks_like_path(token))


def looks_like_path(token: str) -> bool:
    slashes = token.count("/") + token.count("\\")
    file_name = _FILE_NAME.search(token[-8:])
    if not slashes:
        return bool(file_name and _EXTENSIONS.fullmatch(file_name[1]))
    return not _ORDINARY.fullmatch(token) and (slashes > 1 or token[0] in "/.~" or bool(file_name))


MAX_TERM_LENGTH = 64
_WHOLE = "="
_PATH_TAIL_SEGMENTS = 3
_LONGEST_JOINED_RUN = 5
_LONGEST_JOINED_QUERY = 24

_TOKENS = re.compile(rf"([{UNSPACED}]+)|({TOKEN})")
_DOTTED_LETTERS = re.compile(r"(?>(?:[a-zA-Z]\.)+)[a-zA-Z]|Ph\.D")
_INNER_APOSTROPHE = re.compile("'(.)")
_SEGMENT_BREAK = re.compile(r"[/\\@:~]|\.(?!\d)|(?<!\d)\.")
_WORD_BREAK = re.compile(r"[-_]")
_JOINER = re.compile(r"(?<!\d)[-_]|[-_](?!\d)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})")
_NAME_AND_NUMBER = re.compile(r"([a-zA-Z]{2,}+)(\d[\d.]*+)|(\d[\d.]*+)([a-zA-Z]++)")
_VERSION = re.compile(r"v?((\d++\.\d++)[\d.]*+)")


class _Stemmers(threading.local):
    """A stemmer keeps state between calls, so each thread has its own."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0)


_stemmers = _Stemmers()


def terms(text: str) -> list[str]:
    """The text's terms in order, with repeats. An identifier gives itself whole, then its parts."""
    found: list[str] = []
    for unspaced, token in _TOKENS.findall(fold_accents(text)):
        if unspaced:
            found += (unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1)))
        else:
            found += _remembered_terms(token) if len(token) <= MAX_TERM_LENGTH else _token_terms(token)
    return found


def is_identifier(term: str) -> bool:
    return term.startswith(_WHOLE)


def joined_terms(query: str) -> list[str]:
    """The identifiers that adjacent words of a short query may spell, as "get user by id" does."""
    tokens = [token for _, token in _TOKENS.findall(fold_accents(query))]
    if len(tokens) > _LONGEST_JOINED_QUERY:
        return []
    words = [word for token in tokens for word in CLITIC.sub("", token).casefold().split("-")]
    runs = (run for start in range(_LONGEST_JOINED_QUERY) for run in _spellings(words, start))
    return list(dict.fromkeys(runs))


def _spellings(words: list[str], start: int) -> Iterator[str]:
    spelling = _WHOLE
    meaningful = False
    for count, word in enumerate(takewhile(str.isalnum, words[start : start + _LONGEST_JOINED_RUN]), 1):
        spelling += f"-{word}" if spelling[-1].isdecimal() and word[0].isdecimal() else word
        meaningful = meaningful or word not in STOP_WORDS
        if count > 1 and meaningful:
            yield _bounded(spelling)


def _token_terms(token: str) -> tuple[str, ...]:
    if token.isalpha() and (token.islower() or token.istitle()):
        return _word_terms(token)
    if token[-3:].lower() == "n't":
        return ()
    token = _INNER_APOSTROPHE.sub(lambda letter: letter[1].lower(), CLITIC.sub("", token))
    if _DOTTED_LETTERS.fullmatch(token):
        return _word_terms(token.replace(".", ""))
    segments = [segment for segment in _SEGMENT_BREAK.split(token) if segment]
    parts = [term for segment in segments for part in _parts(segment) for term in _word_terms(part)]
    wholes = _wholes(token, segments) if looks_like_identifier(token) else []
    return (*wholes, *parts)


_remembered_terms = lru_cache(maxsize=16_384)(_token_terms)


def _wholes(token: str, segments: list[str]) -> list[str]:
    """The identifier itself, the last steps of a path, and the identifiers inside it."""
    if token.isalnum():
        return [_whole(token)]
    steps = token.replace("\\", "/").lstrip("~./").split("/")
    tails = ["/".join(steps[-count:]) for count in range(_PATH_TAIL_SEGMENTS, 0, -1)]
    inner = filter(looks_like_identifier, dict.fromkeys([*tails, *segments]))
    return [whole for whole in dict.fromkeys(map(_whole, ["/".join(steps), *inner])) if whole != _WHOLE]


def _whole(identifier: str) -> str:
    """Spellings that differ only in case, underscores and hyphens share a term."""
    spelling = _JOINER.sub("", identifier.casefold()).replace("_", "-")
    version = _VERSION.fullmatch(spelling)
    return _bounded(_WHOLE + (version[1] if version else spelling))


def _parts(segment: str) -> list[str]:
    parts = []
    for word in _WORD_BREAK.split(segment):
        version = _VERSION.fullmatch(word.lower())
        if version:
            parts.append(version[2])
            continue
        humps = _CAMEL_HUMP.split(word)
        if len(humps) > 1:
            parts.append(word)  # GitHub is also typed as github
        for hump in humps:
            halves = _NAME_AND_NUMBER.fullmatch(hump)
            parts += filter(None, halves.groups()) if halves else [hump]
    return parts


def _word_terms(word: str) -> tuple[str, ...]:
    word = word.casefold()
    if not word or word in STOP_WORDS:
        return ()
    if len(word) > MAX_TERM_LENGTH:
        return (_bounded(word),)
    return (_stemmers.english.stemWord(BASE_FORMS.get(word, word)),)


def _bounded(term: str) -> str:
    if len(term) <= MAX_TERM_LENGTH:
        return term
    suffix = hashlib.blake2b(term.encode(), digest_size=8).hexdigest()
    return term[: MAX_TERM_LENGTH - len(suffix)] + suffix

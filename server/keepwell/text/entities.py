"""Find the people, products, places, systems and files that a text names, from grammar alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from keepwell.text.conversation import role_of, speaker_prefix
from keepwell.text.dates import MONTHS, WEEKDAYS
from keepwell.text.lexicon import AUXILIARIES, IRREGULAR_PASTS, STOP_WORDS, word_set
from keepwell.text.sentences import sentence_spans
from keepwell.text.terms import CLITIC, TOKEN, fold_accents, looks_like_identifier, looks_like_path

CALENDAR_WORDS = frozenset(MONTHS) | frozenset(WEEKDAYS) | {f"{day}s" for day in WEEKDAYS}
ALSO_GIVEN_NAMES = word_set("april may june august jan sun will")
BEFORE_A_MONTH = word_set("in on of since until by from to last next this every early mid late during the")
ALSO_ACRONYMS = word_set("US IT WHO")
UNITS = word_set("KB MB GB TB USD EUR GBP UTC GMT")
AFTER_A_NAME = word_set("who whose our can could please")
TITLES = word_set("mr mrs ms mx dr prof sir")
# Words inside a name: Bank of America, Ludwig van Beethoven.
LINKS = word_set("of de del der da di la van von bin")

NEVER_NAMES = (STOP_WORDS | TITLES) | word_set("""
    hi hey hello dear bye goodbye thanks thank cheers congrats congratulations welcome sorry yes yeah yep
    yup nope ok okay oh ah aw aww wow woah whoa oops oof yay yo woohoo anytime hmm um haha lol omg btw fyi
    asap imo tbh todo fixme tbd am pm ps nb eta true false none null today tomorrow yesterday tonight
    someone somebody something anyone anybody anything everyone everybody everything nobody nothing whatever
    maybe perhaps however anyway anyways otherwise meanwhile therefore instead besides never always often
    sometimes still already now once again let lets gonna gotta wanna most many much more less few several
    one two three only even
""")
# Ordinary words that often open a sentence, and are part of a name only in the middle of one.
OPENERS = word_set("""
    add allow apply ask assign avoid build bump call change check choose contact copy create delete deploy
    disable drop email enable ensure find fix follow get give go guess help install invite keep like look
    love make meet merge message migrate move need note notify open ping prefer put read remember remind
    remove rename replace restart return revert review run say see send set show start stop switch take
    talk tell test think try turn update upgrade use visit wait want watch wish write
    good great nice cool awesome amazing glad happy sure well right poor last next first second later
    super pretty stay feel felt lots tons earlier soon together plus sounds looks seems
    life time work family nature music art people support stuff money home health weather school food
    man lunch dinner sleep progress data code error warning
""")

FINITE_VERBS = word_set("""
    is was has had does did will would can could should must may might cannot isn't wasn't hasn't doesn't
    didn't won't can't put set quit cut read hit let shut
""")
ADVERBS = word_set("also now just still never always often already then only")
# Even a word that looks ordinary is a name when it does these, as in "Billing listens on 8081" ...
NAMING_VERBS = word_set("""
    listens runs uses depends calls talks reads writes stores owns handles serves exposes publishes consumes
    sends connects deploys migrated switched crashed belongs reports retries lives manages leads works joined
    prefers likes said says maintains
""")
# ... or is said to be these, as in "Billing is owned by Dana".
OWNED_STATES = word_set("owned maintained managed hosted deployed written run led down based")
ORDINARY_ENDING = re.compile(r"(?:.{3}ing|..tion|sion|.{3}ment|ness|.{5}ity|ship|.{4}[ae]nce)s?\Z")
NOT_A_NOUN_ENDING = re.compile(r"(?:.{3}[^m]ed|.{3}ing|..(?:al|ul|e|nt|st|b|ous|ck|ct|ki|pi)ly)\Z")
PLURAL_ENDING = re.compile(r"(?:[^aeious]|[ig]e)s\Z")

# "The billing service" names billing.
THING_NOUNS = word_set("""
    service microservice team squad project repo repository database db cluster api pipeline module package
    library queue worker server app gateway daemon dashboard bucket
""")
# "The new service" names nothing.
DESCRIBERS = word_set("""
    new old same whole entire main other first second third last next previous current right wrong best
    great good big small little large local remote full own only original existing favorite favourite real
    awesome amazing cool latest public private standard default given underlying different single
""")
NAMING_NOTHING = DESCRIBERS | NEVER_NAMES


# A longer run of capitals is a title, and is passed over in steps of this many words.
_LONGEST_RUN = 20

_TOKEN_OR_CODE = re.compile(rf"`(?P<code>[^`\n]{{1,120}}+)`|{TOKEN}")
_BRAND = re.compile(r"[a-z]?[A-Z][^\W\d_]*+(?:['’-][^\W\d_]++)?")
_INITIALS = re.compile(r"[A-Z](?:\.[A-Z])*")
_CLAUSE_START = re.compile(r"[:\"“|—–\[!?;]|\s-\s|\.\.\.|[^\0-\u2100]")


class Word(NamedTuple):
    """`gap` is the text since the word before. A word `opens` where any word would have a capital."""

    text: str
    lower: str
    gap: str
    has_clitic: bool
    quoted: bool
    opens: bool


def read_words(sentence: str) -> Iterator[Word]:
    end = 0
    for token in _TOKEN_OR_CODE.finditer(sentence):
        gap = sentence[end : token.start()]
        written = (token["code"] or "").strip() or token[0]
        text = written if written.isalpha() else CLITIC.sub("", written) or written
        opens = not end or (gap != " " and bool(_CLAUSE_START.search(gap)))
        yield Word(text, text.lower().replace("’", "'"), gap, text != written, bool(token["code"]), opens)
        end = token.end()


def is_code(word: Word) -> bool:
    if word.quoted:
        return True
    if word.text.isalpha() and (word.text.islower() or word.text.istitle()):
        return False
    return looks_like_identifier(word.text) and not _BRAND.fullmatch(word.text)


def starts_name(words: list[Word], at: int, known: set[str]) -> bool:
    """`known` holds the words as the text writes them in the middle of its sentences."""
    word = words[at]
    if word.lower in ALSO_GIVEN_NAMES and word.text.istitle():
        return _is_given_name(words, at)
    if not _is_capitalised(word) or word.lower in CALENDAR_WORDS:
        return False
    if word.text.isupper():
        return word.text not in UNITS and not _is_shouted(words, at)
    if not word.opens or word.text in known or word.text[1:] != word.lower[1:]:
        return True
    return _opens_as_name(words, at)


def name_end(words: list[Word], start: int) -> int:
    end = start + 1
    while end < min(len(words), start + _LONGEST_RUN) and not words[end - 1].has_clitic:
        link = 0 if words[start].opens and words[end].text == "of" else _link_length(words, end)
        if end + link == len(words) or not _continues_name(words[end + link - 1], words[end + link]):
            break
        end += link + 1
    return end


def names_a_thing(words: list[Word], at: int) -> bool:
    """As "billing" does in "the billing service"."""
    if at + 1 == len(words) or words[at + 1].lower not in THING_NOUNS or words[at + 1].gap != " ":
        return False
    word = words[at]
    if word.has_clitic or not word.text[0].isalpha() or word.lower in NAMING_NOTHING:
        return False
    if word.opens:
        return word.lower not in OPENERS and _is_verb(_following(words, at + 2))
    before = [earlier.lower for earlier in words[max(0, at - 2) : at] if earlier.lower not in DESCRIBERS]
    return before[-1:] in (["the"], ["our"])


def _is_capitalised(word: Word) -> bool:
    if word.text.islower() or word.text == word.lower or word.text[0].isdigit() or word.lower.endswith("n't"):
        return False
    return (word.lower not in NEVER_NAMES or word.text in ALSO_ACRONYMS) and not is_code(word)


def _is_shouted(words: list[Word], at: int) -> bool:
    """Whether its capitals are for emphasis, and not an acronym's."""
    neighbours = [*words[max(0, at - 1) : at], *words[at + 1 : at + 2]]
    shouts = (word.text.isupper() and word.lower in STOP_WORDS and len(word.text) > 1 for word in neighbours)
    return words[at].lower in OPENERS or any(shouts)


def _is_given_name(words: list[Word], at: int) -> bool:
    """April, June and Will are people when they act or have a surname."""
    word, following = words[at], _following(words, at + 1)
    if word.lower == "will" and not word.opens:
        return True
    if not following or (at and (words[at - 1].lower in BEFORE_A_MONTH or words[at - 1].text[0].isdigit())):
        return False
    if word.opens and word.lower in AUXILIARIES | {"may"}:
        return following[0] in FINITE_VERBS | NAMING_VERBS
    return _is_capitalised(words[at + 1]) or (following[0] not in AUXILIARIES and _is_verb(following))


def _opens_as_name(words: list[Word], at: int) -> bool:
    """Whether a word whose capital may only be the sentence's is a name."""
    word, end = words[at].lower, name_end(words, at)
    following = _following(words, end)
    if word in OPENERS or word in IRREGULAR_PASTS:
        return end == at + 1 and _is_owned(following)
    if end > at + 1:
        return not NOT_A_NOUN_ENDING.search(word) or _is_verb(following)
    if _is_owned(following) or (len(following) > 1 and following[0] in NAMING_VERBS):
        return True
    if ORDINARY_ENDING.search(word) or NOT_A_NOUN_ENDING.search(word):
        return False
    if PLURAL_ENDING.search(word):
        return _is_verb(following) and following[0].endswith("s")
    return words[at].has_clitic or _is_verb(following) or _is_in_company(words[end : end + 2])


def _following(words: list[Word], at: int) -> list[str]:
    """The next few words of the clause, less adverbs."""
    following = []
    for word in words[at : at + 4]:
        if not word.gap.isspace():
            break
        if word.lower not in ADVERBS:
            following.append(word.text.replace("’", "'"))
    return following


def _is_owned(following: list[str]) -> bool:
    return len(following) > 1 and following[0] in ("is", "was") and following[1] in OWNED_STATES


def _is_verb(following: list[str]) -> bool:
    """Whether the words start with a verb that agrees with a singular subject."""
    if not following or not following[0].islower():
        return False
    verb = following[0]
    if verb in FINITE_VERBS or verb in IRREGULAR_PASTS or (verb.endswith("ed") and len(verb) > 3):
        return True
    if not verb.endswith("s") or verb.endswith(("ss", "us", "'s")) or verb in NEVER_NAMES:
        return False
    return len(following) > 1 and following[1] not in AUXILIARIES and following[1] not in ("of", "and")


def _is_in_company(following: list[Word]) -> bool:
    """As in "Alice and Bob", "Alice and I", "Alice, Bob and Carol", "Alice from Acme" and "Alice, who"."""
    if len(following) < 2:
        return False
    first, second = following
    if first.gap == ", ":
        listed = _is_capitalised(first) and (second.lower == "and" or second.gap == ", ")
        return listed or first.lower in AFTER_A_NAME
    return first.lower in ("and", "from") and (second.text == "I" or _is_capitalised(second))


def _link_length(words: list[Word], at: int) -> int:
    if words[at].text not in LINKS or words[at].gap != " ":
        return 0
    return 2 if at + 1 < len(words) and words[at + 1].text == "the" else 1


def _continues_name(previous: Word, word: Word) -> bool:
    joined = word.gap in (" ", " & ") or (word.gap == ". " and bool(_INITIALS.fullmatch(previous.text)))
    return joined and _is_capitalised(word) and word.lower not in CALENDAR_WORDS


MAX_MENTIONS = 32
MAX_CANDIDATES = 200
_MOST_CHARACTERS = 32_768
_LONGEST_NAME = 120
_MOST_WORDS_IN_NAME = 6
_MOST_WORDS_IN_KEY = 3
_NEVER_FIRST = STOP_WORDS - ALSO_GIVEN_NAMES

_TOKEN = re.compile(TOKEN)

MentionKind = Literal["name", "identifier", "path"]


@dataclass(frozen=True)
class Mention:
    name: str
    key: str
    kind: MentionKind


def name_key(name: str) -> str:
    """What the spellings of one name have in common."""
    return " ".join(fold_accents(name).casefold().split())


def find_mentions(text: str) -> list[Mention]:
    """The distinct things named, in order of first mention."""
    text = text[:_MOST_CHARACTERS]
    speaker, start = speaker_prefix(text)
    said = text[start:]
    sentences = [list(read_words(said[first:last])) for first, last in sentence_spans(said)]
    known = {word.text for words in sentences for word in words if not word.opens}
    found = [_mention(speaker, "name")] if speaker and role_of(speaker) is None else []
    for words in sentences:
        found += _sentence_mentions(words, known)
    distinct: dict[str, Mention] = {}
    for mention in found:
        if 1 < len(mention.key) <= _LONGEST_NAME and not mention.key.lstrip("-").isdigit():
            distinct.setdefault(mention.key, mention)
    return list(distinct.values())[:MAX_MENTIONS]


def candidate_keys(text: str) -> list[str]:
    """The keys under which runs of the text's words may already be known, whatever their case."""
    text = text[:_MOST_CHARACTERS]
    tokens = [
        name_key(CLITIC.sub("", token[0])) for token in islice(_TOKEN.finditer(text), 2 * MAX_CANDIDATES)
    ]
    runs = (
        tokens[start : start + length]
        for start in range(len(tokens))
        for length in range(1, _MOST_WORDS_IN_KEY + 1)
    )
    keys = (" ".join(run) for run in runs if run[0] not in _NEVER_FIRST and run[-1] not in STOP_WORDS)
    return list(dict.fromkeys(key for key in keys if 1 < len(key) <= _LONGEST_NAME))[:MAX_CANDIDATES]


def _mention(name: str, kind: MentionKind) -> Mention:
    return Mention(name, name_key(name), kind)


def _sentence_mentions(words: list[Word], known: set[str]) -> Iterator[Mention]:
    at = 0
    while at < len(words):
        word, end = words[at], at + 1
        if is_code(word):
            if word.text.count(" ") < _MOST_WORDS_IN_KEY and word.lower not in NEVER_NAMES:
                yield _mention(word.text, "path" if looks_like_path(word.text) else "identifier")
        elif starts_name(words, at, known):
            end = name_end(words, at)
            if end - at <= _MOST_WORDS_IN_NAME:
                yield _mention(word.text + "".join(w.gap + w.text for w in words[at + 1 : end]), "name")
        elif names_a_thing(words, at):
            yield _mention(word.text, "name")
        at = end

"""What broad questions ask for, and how memories that answer them tend to be worded.

"What are the risks?" shares no word with "The vendor has not signed yet". A facet bridges the two. The
wordings are English; a question in another language is answered by search alone.
"""

import re
from dataclasses import dataclass

from keepwell.text.lexicon import phrases
from keepwell.vocabulary import Kind, Status


@dataclass(frozen=True)
class Group:
    """A heading, and what a memory needs to stand under it: the wording, a kind or a status."""

    title: str
    wording: re.Pattern[str] | None = None
    kinds: tuple[Kind, ...] = ()
    statuses: tuple[Status, ...] = ()


@dataclass(frozen=True)
class Facet:
    name: str
    cue: re.Pattern[str]  # in the question
    probes: tuple[str, ...]  # sentences near which to look in a large bank
    groups: tuple[Group, ...]  # a memory goes under the first that it fits
    spreads: bool = False  # may bear on a subject without naming it


DID_NOT_WORK = "What did not work"
OPEN_TODOS = "Open to-dos"

_NOT = r"(?:not|never|no longer|cannot|\w+n't)"
_DOCS = r"""(?:docs?|documentation|articles?|guides?|faqs?|manuals?|readme|wiki|knowledge base|kb|
    help (?:cent\w+|pages?))"""
_GAP = r"[^.?!]{0,60}"
_FAILED = rf"""
    fail(?:s|ed|ing|ures?)?|{_NOT} (?:\w+ )?(?:work|help|land|convert|respond|reply|answer|open|fix|
    succeed)\w*|(?:no|zero|0|without(?: a| any)?) (?:\w+ )?(?:answers?|repl(?:y|ies)|responses?|luck|
    interest|effect|results?|meetings?|leads|sign-?ups|difference)|(?:nobody|no one|
    none) (?:\w+ ){{0,2}}(?:replied|answered|responded|came)|ignored|unanswered|bounced|unsubscribed|
    ghosted|declined|rejected|turned (?:\w+ )?down|lost|churned|backfired|flopped|went (?:nowhere|cold|
    quiet|badly)|fell (?:flat|through)|made (?:\w+ )?worse|rolled back|reverted|unsuccessful|ineffective|
    waste of|never heard back|not interested"""
_BROKEN = rf"""
    fail(?:s|ed|ing|ures?)?|errors?|bugs?|crash\w*|broke|broken|breaks|outages?|incidents?|flaky|leak\w*|
    hangs?|tim(?:es?|ed|ing) ?outs?|deadlock\w*|regress\w+|falls? over|corrupt\w*|stuck|{_NOT} work\w*|
    unable to|(?:could not|cannot|couldn't|can't)(?! find| wait)|problems?|issues? with|root cause|gotcha|pitfall|lesson|
    workaround|(?:fixed|solved|resolved) by|the fix"""
_WORRIED = r"concern\w*|worr(?:y|ied|ies)|afraid|fears?|doubts?|nervous|unhappy|sceptical|skeptical"

FACETS = (
    Facet(
        "gaps in the docs",
        phrases(rf"""
            (?:questions? |topics? )?(?:\w+ ){{0,2}}{_DOCS} (?:\w+ )?(?:miss\w*|lack\w*|omit\w*|gaps?|
            {_NOT} \w+|fail to \w+)|(?:questions? |topics? )?(?:\w+ )?(?:gaps?|missing|{_NOT} (?:covered|
            answered)) (?:in|from|by) (?:\w+ )?{_DOCS}|undocumented|(?:should we|needs? to be|
            {_NOT}) document(?:ed)?"""),
        ("The documentation does not cover this question.", "There is no help article about it."),
        (
            Group(
                "Missing from the docs",
                phrases(rf"""
                    undocumented|{_NOT} (?:\w+ )?(?:documented|covered)|(?:{_NOT}|no|nothing|nowhere|
                    missing|absent){_GAP}{_DOCS}|{_DOCS}{_GAP} (?:{_NOT}|no|nothing|silent|lacks?|omits?|
                    miss\w+|outdated|out of date|wrong|unclear|only)"""),
            ),
        ),
    ),
    Facet(
        "outcomes",
        phrases(rf"""
            (?:{_NOT} |did not |has |have )worked|{_NOT} work|worked(?= best| well|\W*$| and| or| for| with| so far)|
            works? (?:best|well)|(?<=what )works|succe(?:eded|ssful)|effective|paid off|went well|
            got (?:a )?repl\w+|outcomes?|(?:and )?which did not"""),
        ("It worked and got a good response.", "We tried it and it did not work."),
        (
            Group(DID_NOT_WORK, phrases(_FAILED)),
            Group(
                "What worked",
                phrases(r"""
                    worked(?! (?:at|as|on|in)\b)|works (?:well|best)|succe\w+|effective|paid off|went well|
                    repl(?:y|ied|ies)|respon(?:ded|ses?)|booked|signed|won|closed (?:the|a|with)|convert\w+|
                    conversions?|renewed|accepted|agreed to|led to|resulted in|(?:got|
                    landed) (?:us )?(?:an?|\w+) (?:meeting|demo|call|deal|trial|intro)s?|improved|increased|
                    doubled|tripled|reduced|halved|sped up|helped|solved|fixed|resolved"""),
            ),
        ),
    ),
    Facet(
        "risks",
        phrases(r"risks?|risky|blockers?|threats?|(?:could|might|can) go wrong|worry about|in the way|off track"),
        ("This could delay the project.", "The work is blocked and behind schedule.", "We are over budget."),
        (
            Group(
                "Risks",
                phrases(rf"""
                    risk\w*|block(?:ed|ers?|ing|s)|delay\w*|slip\w*|late|behind|overdue|overrun\w*|
                    postponed|stalled|on hold|(?:waiting|waits|depends|dependent) (?:on|for)|{_WORRIED}|
                    threat\w*|jeopard\w+|{_NOT}{_GAP} yet|still {_NOT}|(?:may|might|could|will) (?:not|miss|
                    fail|break|lose|run out|leave|exceed)|unlikely to|(?:only|sole) (?:person|one|engineer|
                    maintainer)|single point|bus factor|on leave|resign\w*|is leaving|understaffed|short of|
                    short-staffed|over budget|budget{_GAP} (?:spent|cut|exceeded|used)|running (?:out|low)|
                    expires?|end of life|deprecated|vulnerab\w+|unresolved|untested|unsigned|unclear|
                    uncertain|unstable|no (?:owner|backups?|plan|fallback|tests|rollback)|tight|bottleneck|
                    fail(?:s|ing)|falls? over|outages?"""),
                kinds=("failure",),
            ),
        ),
        spreads=True,
    ),
    Facet(
        "problems",
        phrases(r"""
            problems|issues|bugs|failures|incidents|pitfalls|gotchas|lessons(?: learn\w+)?|went wrong|
            (?:has|have|what) failed(?: before)?|fixed (?:it|them)"""),
        ("It failed with an error.", "The root cause was found and fixed."),
        (Group("Problems and fixes", phrases(_BROKEN), ("failure",)),),
    ),
    Facet(
        "objections",
        phrases(r"objections?|concerns|complaints?|push-?back|reservations"),
        ("The customer thinks that it is too expensive.", "They are concerned about security."),
        (
            Group(
                "Objections and concerns",
                phrases(rf"""
                    {_WORRIED}|object(?:ed|s|ions?)|complain\w+|push(?:ed)? ?back|too (?:\w+)|hesita\w+|
                    reluctant|frustrated|deal-?breaker|no budget|{_NOT} (?:convinced|afford|interested|
                    ready)"""),
            ),
        ),
    ),
    Facet(
        "decisions",
        phrases(r"decisions|(?:we|was|been) (?:decided?|agreed?)|choices|trade-?offs"),
        ("We decided to use this because it is better.",),
        (Group("Decisions", phrases(r"decided|chose|opted|settled on|instead of|in favou?r of"), ("decision",)),),
    ),
    Facet(
        "rules or preferences",
        phrases(r"conventions|rules|constraints|requirements|policies|guidelines|preferences|likes and dislikes"),
        ("This must always be done, and that never.", "I prefer this to that."),
        (
            Group("Rules", kinds=("constraint",)),
            Group("Preferences", phrases(r"conventions?|(?:we|i) (?:always |only )?use"), ("preference",)),
        ),
    ),
    Facet(
        "to-dos",
        phrases(r"""
            to-?dos?|action items|(?:left|remains|still) to (?:do|be done)|
            (?:open|outstanding|unfinished) (?:tasks|work)"""),
        (),
        (Group(OPEN_TODOS, kinds=("todo",)),),
    ),
    Facet(
        "plans or deadlines",
        phrases(r"plans|planned|deadlines|milestones|next steps|follow-?ups|upcoming|commitments"),
        ("It is due next week.", "We plan to follow up."),
        (
            Group(OPEN_TODOS, kinds=("todo",)),
            Group(
                "Plans and deadlines",
                phrases(r"""
                    plan(?:s|ned|ning)? (?:to|for|on)|(?:is|are|am|'m|'re) going to|due|deadlines?|
                    milestones?|scheduled|launch(?:es)? (?:on|in|is|moved)|ships (?:on|in)|follow[ -]up|
                    next steps?|to-?do|action item|promised|next (?:week|month|quarter|year|\w+day)|
                    tomorrow|by (?:\w+day|the end of)|intends? to"""),
            ),
        ),
    ),
    Facet(
        "owners",
        phrases(r"who (?:is responsible for|owns|does) what|owners|ownership|responsibilities"),
        ("She owns the service and is responsible for it.",),
        (
            Group(
                "Owners",
                phrases(r"owns|owned by|owner|responsible for|in charge of|leads the|led by|maintains|assigned to"),
            ),
        ),
    ),
    Facet(
        "changes",
        phrases(r"(?<=what )(?:has |have )?changed|recent changes"),
        (),
        (Group("What holds now", statuses=("superseded",)),),
    ),
    Facet(
        "open conflicts",
        phrases(r"disputed|contested|contradictions|(?:open )?conflicts|disagreements"),
        (),
        (Group("What holds now", statuses=("contested",)),),
    ),
)  # fmt: skip

# Words with which a question asks, and that say nothing of its subject.
ASKING_WORDS = """
    know tell summarize summarise summary overview describe brief catch pull together everything anything
    something thing important main key biggest top major current currently latest recent recently lately open known
    status state stand standing situation update remember learn learned far come coming made make follow followed
    need give list show please project work team memory bank going happening best well most common get got
    face facing background profile think up us
"""

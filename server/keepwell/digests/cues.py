"""The wordings that a digest looks for. What each is worth is fitted, and kept in weights.json."""

import re

from keepwell.text.lexicon import phrases

# Context that an agent or a hook put into a turn, as <system-reminder>...</system-reminder>.
INJECTED = re.compile(r"<([a-z]+(?:[-_][a-z]+)+|keepwell|memory|thinking)\b[^>\n]*>.*?</\1>", re.DOTALL)
# Code, data, headings, tables and the captions of attachments.
NOT_PROSE = re.compile(
    r"""```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | \[(?:photo|image|attachment|file):[^\]]*\]?
      | ^[ \t]*(?:\#{1,6}[ \t] | \| | \$[ ] | [{}\]] | \[[ \t]*(?:[\[{"\d]|$) | "[^"\n]+":)[^\n]*""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
# Lines that a program printed: logs, tracebacks, diffs, test results and quoted text.
OUTPUT_LINE = re.compile(
    r"""^[ \t]*(?:
        (?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAIL(?:ED)?|PASS(?:ED)?|E\ {2})\b
      | [\w.]*(?:Error|Exception)(?:\[\w+\])?:
      | (?:error|warning|fatal|panic)(?:\[\w+\]|\ TS\d+)?: | npm\ (?:ERR|WARN) | Traceback\ \(
      | File\ " | at\ \S+\ ?\(
      | \[?\d{4}-\d\d-\d\d[T\ ]\d\d: | \[?\d\d:\d\d:\d\d | [\w./-]+\.\w+:\d+(?::\d+)?:\s
      | @@ | \+\+\+ | ---\ \S | ={3,}
      | diff\ --git | >+\s | [✓✔✗✘×❯⎿│├└]
    )[^\n]*""",
    re.MULTILINE | re.VERBOSE,
)
# A line's end, or the stop after "no", which elsewhere abbreviates "number".
BREAK = re.compile(r"\n|(?<=\b[Nn]o\.) (?=\D)")
CODE_SPAN = re.compile(r"`[^`\n]+`")
IDENTIFIER = re.compile(r"`|\w[/_]\w|\w\.[a-z]{2,4}\b|[a-z][A-Z]")

# Of a sentence. Apostrophes are optional throughout, as people leave them out.
CUES = {
    "always": phrases("""
        ^(?:constraint|rule)(?=:)|always|never(?! mind)|ever|no exceptions?|under no|no matter|regardless|
        at all times|period
    """),
    "henceforth": phrases("""
        from (?:now|here|today)(?: on)?|going forwards?|in (?:the )?future|next time|any ?more|by default|
        for good|from the start|permanent(?:ly)?|in general|as a rule|generally|henceforth|no more|
        in this (?:repo|project|codebase)
    """),
    "every": phrases("""
        every\\w*|each|any(?:thing|one|where|body)?|all (?:new|our|of our|\\w+s)|whenever|nothing|nobody|
        no one|new \\w+s
    """),
    "must": phrases("""
        must(?:n'?t)?|ha(?:s|ve) to|needs? to (?:be|stay|keep|remain|work|go|run|support|fit)|gotta|
        requir(?:e[sd]?|ements?)|mandatory|non-negotiable|shall|needs? (?:an? |two |
        \\w+'s )?(?:\\w+ )?(?:approval|review|sign-?off)s?
    """),
    "forbid": phrases("""
        (?:not|isn'?t|aren'?t) (?:allowed|permitted|an option|ok|acceptable)|forbid\\w*|banned|off[ -]limits|
        may not|frozen|can'?t|cannot|can not|prohibit\\w*|hands off|read-only|(?:is|are) out|off the table|
        ruled out|won'?t (?:allow|approve|let)
    """),
    "negative_order": phrases("""
        (?:^|(?<=[,;:] )|(?<=and )|(?<=but )|(?<=so ))(?:pls |please )?(?:do not|don'?t|avoid|stop|
        no(?= \\w+))
    """),
    "limit": phrases("""
        at (?:most|least)|(?:under|below|over|above|within|than|exceed) \\W?\\d\\S*|max(?:imum)?|min(?:imum)?|
        cap(?:s|ped)?|limit(?:s|ed)?|budget|ceiling|quota|deadline|tops
    """),
    "only": phrases("only|unless|without|except"),
    "authority": phrases("""
        legal|compliance|security|polic(?:y|ies)|contracts?|contractual\\w*|audit\\w*|regulat\\w+|gdpr|hipaa|
        pci|sla|licen[sc]\\w+|finance|customers?|clients?|cto|management|rules?|convention|standard|team
    """),
    "decided": phrases("""
        (?<!n't )(?<!nt )(?<!not )deci(?:ded|sion)|settled?|agreed (?:to|on|that)|chose|chosen|opted|
        final(?: answer| call)?|signed off|verdict|(?:go|goes|going|went) (?:with|for)|stick(?:s|
        ing)? (?:with|to)|it is(?=\\W*$|,)|wins?|standardi[sz]\\w+|locked in
    """),
    "we_will": phrases("""
        we'?ll|we will|we(?:'re| are| r) (?:not |\\w+ly )?\\w+ing|were (?:not )?(?:going|using|doing|keeping)|
        we won'?t
    """),
    "lets": phrases("let'?s"),
    "we": phrases("we|our|we'(?:re|ve|ll|d)|us"),
    "switch": phrases("""
        switch(?:ed|ing)?|mov(?:e|es|ing)|migrat(?:e|ing)|replac(?:e|es|ing)|drop(?:ping)?|ditch(?:ing)?|
        scrap(?:ping)?|adopt(?:ing)?|retir(?:e|ed|ing)|deprecat\\w+|kill(?:ing)?|becomes?
    """),
    "stays": phrases("""
        stay(?:s|ing)?|remains?|keep(?:s|ing)?|lives?|belongs?|go(?:es)? (?:in|into|through|to|via|under|
        behind)|owns?
    """),
    "contrast": phrases("instead|rather than|(?<=, )not|not (?:a|an|the|in|on)|in favou?r of|over"),
    "use": phrases("us(?:e|es|ing)"),
    "reason": phrases("because|since|bc|cuz|coz|cause|so that|otherwise|or else|so"),
    "taste": phrases("""
        prefer\\w*|i(?:'?d| would)? (?:\\w+ly |much |don'?t |do not )?(?:like|love|hate|rather|dislike|want|
        find|care)|can'?t stand|not a fan|annoy\\w+|drives me|my (?:style|preference|taste)|pet peeve
    """),
    "when": phrases("""
        when (?:you|u|i|we|\\w+ing)|(?:before|after) (?:you|u|every|each|any|\\w+ing)|if (?:you|u) (?:ever|
        need|touch|add|change)
    """),
    "cause": phrases("""
        root cause|(?:the )?(?:cause|culprit|problem|issue|bug|reason|failure|leak) (?:is|was|turned)|
        caused by|turn(?:s|ed) out|c[ao]mes? from|came from|due to|which is why|that'?s why|happen(?:s|
        ed) (?:because|when)|traced|because
    """),
    "trouble": phrases("""
        fail\\w*|crash\\w*|br(?:eaks?|oke|oken)|hangs?|hung|leak\\w*|deadlock\\w*|race|tim(?:ed|es|ing) out|
        oom\\w*|corrupt\\w*|silently|stale|flak\\w+|twice|duplicat\\w+|wrong|outage|exhaust\\w+|overflow\\w*|
        truncat\\w+|mismatch|ignor(?:es|ed)
    """),
    "dead_end": phrases("""
        tried|(?:did|does|do|wo)(?:n'?t| not) (?:work|help|support|fix)|no (?:effect|difference)|dead end|
        made (?:it|things) worse|rolled back|reverted|gave up|burned|bit us|last time|incompatible
    """),
    "fix": phrases("""
        (?:the )?(?:fix|workaround|solution|trick) (?:is|was)|fix(?=:)|fixed (?:\\w+ ){0,3}by|(?:fix|solv|
        resolv|cur)(?:es|ed) (?:it|that|this|the)|(?:resolved|solved) by|work(?:s|ed)? around|went away|
        goes away
    """),
    "gerund_subject": phrases("""
        ^(?!(?:no|some|any|every)?thing)\\w+ing .{5,120} (?:\\w+(?:ed|s)|cut|got|made|brought|took) (?:it|
        them|that|the|this|all|both|\\w+ (?:down|from|to))
    """),
    "improvement": phrases("""
        down (?:to|from)|from \\S+ (?:\\w+ )?to \\W?\\d\\S*|no longer|(?:has|have) stopped|prevents?|avoids?
    """),
    "consequence": phrases("(?<=, )(?:so|which|and so|causing|leaving)"),
    "passive": phrases("""
        (?:is|are|r|gets?|be) (?:\\w+ly |not |never |always )?(?:\\w+ed|built|kept|sent|done|written|run|cut)
    """),
    "past": phrases("was|were|wasn'?t|had|did|didn'?t|yesterday|last (?:night|week)"),
    "myself": phrases("i|i'?m|i'?ve|me|my"),
    "enough": phrases("enough|plenty|overkill|not worth|is fine|live with|after all|out of scope|no need"),
    "scope": phrases("""
        for (?:v\\d\\S*|the (?:mvp|first (?:release|version)|launch|beta))|everywhere|across|throughout|
        source of truth
    """),
    "remember": phrases("""
        remember|keep in mind|fyi|btw|heads[ -]up|for the record|note|for (?:context|reference)|just so|
        reminder|gotcha
    """),
    "for_now": phrases("""
        for now|right now|for (?:the|a) (?:moment|sec|second|minute|bit)|this (?:time|once|one|run|pr|branch|
        session)|just this|today|tonight|yet|temporar\\w+|real quick|quick(?:ly)?|later|tomorrow|
        this (?:morning|afternoon)|at the moment|atm|first|again|meanwhile
    """),
    "now": phrases("now|currently|still|already|so far"),
    "pointing": phrases("""
        ^(?:\\w+[,.]? )?(?:it|it'?s|that|that'?s|this|these|those|they|there|here|here'?s|both)
    """),
    "deictic": phrases("this|that|these|those|here|it|them"),
    "request": phrases("""
        (?:can|could|would|will) (?:you|u)|(?:show|give|tell|send|walk|remind) me|take a look|have a look|
        go ahead|lemme|let me know
    """),
    "task": phrases("""
        ^(?:(?:ok|okay|k|now|also|and|then|pls|please|just|yes|yeah|yep|cool|great|good|nice|next|
        let'?s)[,.]? )*(?:add|fix|run|re-?run|check|look|show|write|update|open|push|commit|rename|remove|
        delete|try|find|see|read|make|create|bump|revert|clean|print|list|explain|paste|start|finish|merge|
        deploy|ship|test|grep|dig|figure|wire|draft|pull|rebase|undo|continue|carry|implement|build|change|
        set|get|do|refactor|investigate|help|summari[sz]e)
    """),
    "narration": phrases("""
        let me|i'?ll|i will|i'?m (?:now |still |also )?(?:going|\\w+ing)|next(?=,| i| up| step)|^(?:now |
        first,? |re-?)?(?:looking|checking|running|reading|searching|starting|opening|working|writing|adding|
        updating)
    """),
    "report": phrases("""
        ^(?:i(?:'ve| have)? )?(?:also |just )?(?:added|updated|created|removed|renamed|wrote|written|moved|
        pushed|committed|opened|ran|deleted|changed|bumped|merged|deployed|found|checked|made|done|left|read|
        replaced|implemented|wired)
    """),
    "result": phrases("""
        pass(?:es|ed|ing)?|green|clean(?:ly)?|succe\\w+|compiles?|\\d+ (?:\\w+ )?(?:tests?|files?|errors?|
        warnings?|lines?|specs?|places|rows)|finished|complete[d]?|ready|is up|no (?:errors|warnings|changes)
    """),
    "proposal": phrases("""
        (?:i|we|you) (?:could|can|might|would)|i'?d|(?:i )?(?:suggest|recommend|propose)\\w*|options?|
        alternative\\w*|one way|if you(?:'?d)? (?:want|like|prefer)|want me to|would|worth|happy to|either
    """),
    "doubt": phrases("""
        maybe|perhaps|might|probably|possibly|likely|not sure|idk|dunno|i (?:think|guess|wonder|suspect)|
        seems?|looks like|may be|could be|hmm+|wondering|thinking (?:about|of)|someday|at some point|what if|
        tbd|haven'?t decided|hypothesis|guess
    """),
    "courtesy": phrases("""
        thanks?|thx|ty|sorry|apolog\\w+|lol|haha|brb|lunch|coffee|morning|nice|great|cool|perfect|awesome|
        lgtm|ugh|wow|you'?re right|good (?:catch|point|call)|never mind|nvm|meeting|gtg|bye
    """),
    "assent": phrases("""
        ^(?:understood|noted|got it|will do|ok|okay|sure|agreed|right|makes sense|alright|all right)
    """),
    "refusal": phrases("^(?:no|nope|nah|not|actually|wait|scratch that|change of plan|correction)"),
    "question_word": phrases("""
        ^(?:(?:ok|so|and|but|also|hm+|wait),? )?(?:what'?s?|why|how|where'?s?|which|who|is|are|does|did|can|
        should|do (?:we|you|u|i)|any)
    """),
    "place": phrases("""
        (?:is|are|runs?|lives?|hosted|stored|kept|sits?) (?:on|in|at|under|behind)|owns?|maintains?|is called|
        port|region
    """),
    "schedule": phrases("""
        (?:mon|tues|wednes|thurs|fri|satur|sun)days?|nightly|daily|weekly|monthly|quarterly|utc|q[1-4]|until|
        per
    """),
    "future": phrases("will(?: not)?|won'?t|gets?"),
    "should": phrases("should(?:n'?t)?"),
    "you": phrases("you|your|u|ur"),
}  # fmt: skip

# Cues that also bear on the next sentence, as a cause does on its fix.
LEADING = frozenset(
    {"assent", "refusal", "cause", "consequence", "trouble", "dead_end", "decided", "proposal"}
)

# Of the opening of the user's answer to an assistant's turn.
REPLIES = {
    "accepted": phrases("""
        ^(?:yes|yeah|yea|yep|yup|ya|sure|agreed?|sounds (?:good|right)|do (?:it|that)|go (?:ahead|for it|
        with that)|lgtm|\\+1|deal|approved|makes sense|works for me|good (?:idea|call|plan)|(?:ok|okay|k|
        fine),? (?:do|go|let'?s do)|let'?s do (?:it|that))
    """),
    "refused": phrases("""
        ^(?:(?:hm+|ugh|eh|uh),? )?(?:no|nope|nah|not|don'?t|wait|stop|absolutely not|too|overkill|rather not|
        i'?d rather)
    """),
}  # fmt: skip

# Commits that say nothing worth remembering, unless their body does.
CHORES = phrases("""
    ^(?:\\w+(?:\\([^)]*\\))?!?: )?(?:wip|tmp|temp|oops|typos?|nits?|whitespace|cosmetics?|
    (?:re)?format(?:ting)?(?! \\w+s? (?:as|in|with))|(?:fix(?:e[sd])?|correct) (?:an? |the |some |
    more )?(?:typos?|spelling|lint(?:ing|er)?|formatting|whitespace|indentation|style)|(?:run|apply) (?:black|
    prettier|gofmt|rustfmt|ruff|the formatter|formatting|(?:code )?review|suggestions?)|(?:minor|small|misc|
    more|various|some) (?:fix(?:es)?|changes?|tweaks?|clean-?ups?|updates?|stuff|work)|
    address(?:ed)? (?:\\w+ )?(?:comments|feedback|review)|(?:initial|first|empty) commit|(?:re)?trigger (?:ci|
    build)|updated? (?:the )?(?:readme|changelog|docs|lock ?file|dependencies|deps|snapshots?|
    \\S+\\.\\w+)(?:\\.md)?\\W*$)|^style(?:\\(.*\\))?(?=:)
""")
# Commits that say nothing whatever their body, which a program wrote.
MECHANICAL = re.compile(
    r"(?:fixup|squash|amend)! |Merge (?:branch|remote-tracking|tag)\b"
    r"|(?:\w+\([^)]*\): |\w+: )?bump \S+ from \S+ to ",
    re.IGNORECASE,
)
MERGED_REQUEST = re.compile(r"Merge pull request (?P<number>#\d+) from \S+\s*")
TRAILER = re.compile(
    r"^(?:[A-Z][a-z]+(?:-[A-Za-z]+)*-(?:[Bb]y|[Ii]d|[Oo]n|[Tt]o):|Cc:|git-svn-id:"
    r"|\(cherry picked from|This reverts commit|\W*Generated with ).*",
    re.MULTILINE,
)
MENDS = phrases("^(?:\\w+: )?(?:(?:hot|bug)?fix(?:e[sd])?|revert(?:ed|s)?|mend|repair|work around|roll back)")
CHOOSES = phrases("""
    ^(?:\\S+: )?(?:use|switch(?:ed)?|replaced?|adopt|migrated?|drop(?:ped)?|pin|prefer|standardi[sz]e)|
    instead of|in favou?r of
""")

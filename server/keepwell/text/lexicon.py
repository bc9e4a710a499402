"""The closed classes of English words that several modules need, and ways to write a list of words."""

import re


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


DETERMINERS = word_set("""
    a an the this that these those my your his her its our their some any each every either neither both
    all such another no
""")
PRONOUNS = word_set("""
    i me mine myself you yours yourself yourselves he him himself she hers herself it itself we us ours
    ourselves they them theirs themselves what which who whom whose when where why how there here
""")
PREPOSITIONS = word_set("""
    about above across after against along among around as at before behind below beside between by during
    for from in into of on onto over per since through to toward towards under until upon via with within
    without
""")
CONJUNCTIONS = word_set("and or but nor so if because while although though whether than unless")
AUXILIARIES = word_set("""
    am is are was were be been being have has had having do does did doing done will would shall should
    can cannot could might must
""")
STOP_WORDS = (
    DETERMINERS
    | PRONOUNS
    | PREPOSITIONS
    | CONJUNCTIONS
    | AUXILIARIES
    | word_set("not also just very too then really quite ever please other up out s")
)

# Each entry is a base form and its irregular forms. Forms that more often mean something else
# (bit, ground, rose, wound, lay, lives, leaves) are left out.
_IRREGULAR_VERBS = """
    arise arose arisen, awake awoke awoken, beat beaten, become became, begin began begun, bend bent,
    bite bitten, bleed bled, blow blew blown, break broke broken, breed bred, bring brought, build built,
    burn burnt, buy bought, catch caught, choose chose chosen, come came, creep crept, deal dealt, dig dug,
    draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen,
    feed fed, feel felt, fight fought, find found, flee fled, fly flew flown, forbid forbade forbidden,
    forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got gotten, give gave given,
    go went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lead led, learn learnt, leave left, lend lent, lose lost, make made, mean meant,
    meet met, mistake mistook mistaken, overcome overcame, override overrode overridden,
    oversee oversaw overseen, overwrite overwrote overwritten, pay paid, rebuild rebuilt, rerun reran,
    rewrite rewrote rewritten, ride rode ridden, ring rang rung, rise risen, run ran, say said,
    see saw seen, seek sought, sell sold, send sent, shake shook shaken, shine shone, shoot shot,
    show shown, shrink shrank shrunk, sing sang sung, sink sank sunk, sit sat, sleep slept, slide slid,
    speak spoke spoken, speed sped, spend spent, spin spun, stand stood, steal stole stolen, stick stuck,
    strike struck, swear swore sworn, sweep swept, swim swam swum, swing swung, take took taken,
    teach taught, tear tore torn, tell told, think thought, throw threw thrown, undergo underwent undergone,
    understand understood, undo undid undone, wake woke woken, wear wore worn, weep wept, win won,
    withdraw withdrew withdrawn, write wrote written
"""
_OTHER_IRREGULARS = """
    analysis analyses, appendix appendices, bus buses, calf calves, child children, crisis crises,
    criterion criteria, diagnosis diagnoses, foot feet, go goes, goose geese, grandchild grandchildren,
    half halves, hypothesis hypotheses, index indices, knife knives, loaf loaves, man men, matrix matrices,
    mouse mice, person people, phenomenon phenomena, quiz quizzes, scarf scarves, schema schemata,
    shelf shelves, thesis theses, thief thieves, tooth teeth, vertex vertices, wife wives, wolf wolves,
    woman women
"""


def _base_forms(table: str) -> dict[str, str]:
    return {form: base for base, *forms in map(str.split, table.split(",")) for form in forms}


IRREGULAR_PASTS = _base_forms(_IRREGULAR_VERBS)
BASE_FORMS = IRREGULAR_PASTS | _base_forms(_OTHER_IRREGULARS)


def phrases(block: str) -> re.Pattern[str]:
    """Whole-word regular expressions separated by `|`. Line breaks and their indentation are ignored."""
    choices = re.sub(r"\n\s*", "", block)
    return re.compile(rf"(?<![\w-])(?:{choices})(?![\w-])", re.IGNORECASE)

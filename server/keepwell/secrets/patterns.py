"""What counts as a secret, in RE2 syntax. Where two rules find the same text, the earlier one names it."""

from collections.abc import Callable
from dataclasses import dataclass

from keepwell.secrets import checks as checks

TOKENS = {
    # Models
    "anthropic_key": r"sk-ant-[a-z]+\d\d-[\w-]{20,}",
    "openrouter_key": r"sk-or-v1-[[:alnum:]]{32,}",
    "langfuse_key": r"sk-lf-[[:xdigit:]-]{32,}",
    "openai_key": r"sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[[:alnum:]]{20}[\w-]*)",
    "google_api_key": r"AIza[\w-]{30,}",
    "groq_key": r"gsk_[[:alnum:]]{32,}",
    "xai_key": r"xai-[[:alnum:]]{40,}",
    "perplexity_key": r"pplx-[[:alnum:]]{40,}",
    "huggingface_token": r"hf_[[:alnum:]]{30,}",
    "replicate_token": r"r8_[[:alnum:]]{30,}",
    "nvidia_key": r"nvapi-[\w-]{40,}",
    "pinecone_key": r"pcsk_\w{40,}",
    "langsmith_key": r"lsv2_(?:pt|sk)_\w{32,}",
    "tavily_key": r"tvly-(?:dev-|prod-)?[[:alnum:]]{28,}",
    # Clouds and hosting
    "aws_access_key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "google_oauth_token": r"ya29\.[\w.-]{20,}[\w-]",
    "google_client_secret": r"GOCSPX-[\w-]{24,}",
    "alibaba_access_key": r"LTAI[[:alnum:]]{16,20}\b",
    "digitalocean_token": r"do[opr]_v1_[[:xdigit:]]{64,}",
    "heroku_key": r"HRKU-[\w-]{32,}",
    "netlify_token": r"nf[pcoub]_[[:alnum:]]{32,}",
    "fly_token": r"(?:fo1_|fm[12][ar]?_)[\w+/=-]{40,}",
    "tailscale_key": r"tskey-[a-z]+-[[:alnum:]]+-[[:alnum:]]{20,}",
    "databricks_token": r"dapi[[:xdigit:]]{32}(?:-\d)?\b",
    "supabase_key": r"sbp_[[:xdigit:]]{40,}|sb_secret_[\w-]{20,}",
    "planetscale_token": r"pscale_(?:tkn|pw|oauth)_[\w-]{32,}",
    # Code and packages
    "github_token": r"gh[pousr]_[[:alnum:]]{20,}|github_pat_\w{40,}",
    "gitlab_token": r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{20,}(?:\.\w\w\.\w{9})?",
    "atlassian_token": r"AT[AC]TT3[\w=-]{40,}",
    "npm_token": r"npm_[[:alnum:]]{36,}",
    "pypi_token": r"pypi-Ag[\w-]{40,}",
    "rubygems_key": r"rubygems_[[:xdigit:]]{48,}",
    "docker_token": r"dckr_(?:pat|oat)_[\w-]{24,}",
    "circleci_token": r"CCI(?:PAT|PRJ)_\w{40,}",
    "sonar_token": r"sq[upa]_[[:xdigit:]]{40,}",
    # Secret stores and infrastructure
    "vault_token": r"hv[sbr]\.[\w-]{24,}",
    "terraform_token": r"[[:alnum:]]{14}\.atlasv1\.[\w=-]{40,}",
    "pulumi_token": r"pul-[[:xdigit:]]{40,}",
    "doppler_token": r"dp\.(?:pt|st|sa|ct)\.(?:[\w-]+\.)?[[:alnum:]]{40,}",
    "onepassword_token": r"ops_eyJ[\w+/=-]{40,}",
    "age_key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "grafana_token": r"glsa_\w{32,}|glc_[[:alnum:]+/=]{32,}",
    "sentry_token": r"sntry[su]_[\w+/=]{40,}",
    "new_relic_key": r"NRAK-[A-Z0-9]{27,}",
    # Messages
    "slack_token": r"(?:xox[abeprs]|xapp)-\d[[:alnum:]-]{16,}",
    "slack_webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{30,})",
    "discord_webhook": r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})",
    "discord_token": r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    "telegram_token": r"(?:bot)?(\d{8,10}:AA[\w-]{30,})",
    "twilio_key": r"SK[0-9a-f]{32}\b",
    "sendgrid_key": r"SG\.[\w-]{20,}\.[\w-]{40,}",
    "mailchimp_key": r"[0-9a-f]{32}-us\d\d?\b",
    "brevo_key": r"xkeysib-[[:alnum:]-]{64,}",
    # Payments and workplace tools
    "stripe_key": r"[sr]k_(?:live|test)_[[:alnum:]]{16,}",
    "webhook_secret": r"whsec_[[:alnum:]+/=]{24,}",
    "square_token": r"sq0(?:atp|csp)-[\w-]{22,}",
    "shopify_token": r"shp(?:at|ca|pa|ss)_[[:xdigit:]]{32,}",
    "notion_token": r"ntn_[[:alnum:]]{40,}|secret_[[:alnum:]]{43}\b",
    "linear_key": r"lin_(?:api|oauth)_[[:alnum:]]{32,}",
    "figma_token": r"figd_[\w-]{32,}",
    "airtable_token": r"pat[[:alnum:]]{14}\.[[:xdigit:]]{64,}",
    "postman_key": r"PMAK-[[:xdigit:]-]{50,}",
    "jwt": r"eyJ[\w-]{8,}\.(?:eyJ[\w-]{4,}|e30)\.[\w-]*",
}


@dataclass(frozen=True)
class Rule:
    """The secret is the first group that took part in the match, or else the whole match."""

    kind: str
    pattern: str
    check: Callable[[str], bool] = bool


# Quotes may be escaped, as they are inside a JSON string.
QUOTE = r"""\\*["'`]"""
ASSIGN = rf"(?:{QUOTE}\]?|\*\*)?[ \t]*(?::[ \t]*(?:str|string)[ \t]*=|:=|=>|[:=：])(?:\*\* )?[ \t]*"
QUOTED = r"""[bru]?(?:"((?:[^"\\\n]|\\.)+)"|\\+"([^"\\\n]+)\\+"|'([^'"\n]+)'|`([^`"\n]+)`|“([^”"\n]+)”)"""
STOP = rf"(?:[.,;:?)\]}}]*(?:\s|{QUOTE}|$)|[&;,][\w ]+=|[，。]|</)"
BARE = rf"""([^\s"'`\\][^\s"'`]*?){STOP}"""
WORD = r"([A-Za-z][A-Za-z-]+)"
LINE_END = rf"(?:[\r\n]|{QUOTE}|$)"

# A number that is no part of a longer number, word or decimal.
BEFORE = r"(?:^|[^\w.+/-]|[A-Za-z]\.)"
AFTER = r"(?:$|[^\w.-]|[.-](?:$|\W))"

PASSWORD = (
    r"(?i:pass(?:word|wd|phrase|code|wort)|(?:\b|_)pwd|[a-z]_(?:pass|pw)|mot de passe|contraseña|\bsenha"
    r"|пароль|密码|パスワード)"
)
API_KEY = (
    r"(?i:(?:api|access|secret|private|auth|signing|encryption|master|license|account)[ _-]?key(?:_base)?)"
)
SECRET = r"(?i:secret)"
TOKEN = r"(?i:token)"
OWNER = r"(?: (?:for|of|to|on)(?: [\w.@-]+){1,4}?)?"
IS = rf"{OWNER} (?:is|was)(?: now| still)?:?"
SAID = rf"(?:{IS}|{OWNER}(?: \w+)? (?:set|changed|reset) to) "

PEM_LABEL = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
PEM_HEADERS = r"(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\"]*)*"
PEM_BODY = r"(?:[\s>]*[[:alnum:]+/=]{16,})+"


@dataclass(frozen=True)
class Named:
    """A secret that is known by the name beside it, with the checks for a delimited and for a bare value."""

    kind: str
    name: str
    quoted: Callable[[str], bool]
    bare: Callable[[str], bool]


NAMED = [
    Named("password", PASSWORD, checks.is_quoted_password, checks.is_bare_password),
    Named("api_key", API_KEY, checks.is_random, checks.is_random),
    Named("secret", SECRET, checks.is_random, checks.is_random),
    Named("token", TOKEN, checks.is_random, checks.is_random),
]

# Programs that take a password after a short option, which means something else to other programs.
PASSWORD_OPTIONS = {
    r"mysql\w*|mariadb[\w-]*|7z[arz]?|(?:un)?rar": "-p",
    r"mongo\w*|(?:docker|podman|buildah|skopeo|helm registry|az|oc|cf) login": "-p[ =]",
    r"sshpass": "-p ?",
    r"(?:redis|valkey)-cli": "-a ",
    r"sqlcmd|bcp|isql|(?:un)?zip|mosquitto_[ps]ub|ipmitool": "-P ?",
    r"ldap[a-z]+": "-w ?",
    r"smbclient|rpcclient": r"-U ?[\w.\\/@-]+%",
    r"openssl": r"-pass(?:in|out|word)? pass:",
    r"keytool|jarsigner": r"-(?:src|dest)?(?:store|key)pass ",
}
# The other words of the same command, which may go on in lines that start with an option.
ARGUMENTS = r"(?:[ \t]+[^\s|;&]+|\s+-[^\s|;&]+)*?\s+"


def cell_named(name: str) -> str:
    """A table's cell that holds only a label, such as `**Admin password**` or `DB_PASSWORD`."""
    return rf"[*`]*(?:[\w.-]+ ){{0,3}}[\w.-]*{name}(?: \([\w ]+\))?:?[*`]*"


def _named(named: Named) -> list[Rule]:
    """The ways in which prose, code, commands, markup and tables put a value beside its name."""
    kind, name = named.kind, named.name
    assigned = f"{name}(?:{ASSIGN}|{SAID})"
    option = rf"(?:^|[\s`])--[\w-]*{name} +"
    # As in <add key="password" value="..."/>, or a variable in a Kubernetes manifest.
    paired = rf"(?i:name|key){ASSIGN}(?:{QUOTE})?[\w.:-]*{name}(?:{QUOTE})?,?\s+(?i:value){ASSIGN}"
    element = rf"<[\w.:-]*{name}(?:\s[^<>]*[^<>/])?>\s*"
    next_element = rf">{cell_named(name)}(?:</\w+>\s*){{1,2}}<(?:td|dd|string|value)(?:\s[^<>]*)?>(?:<code>)?"
    row = rf"(?m:^|\|) *{cell_named(name)} *[|\t][ \t]*[*`]*"
    return [
        *(Rule(kind, lead + QUOTED, named.quoted) for lead in (assigned, option, paired)),
        *(Rule(kind, lead + BARE, named.bare) for lead in (assigned, paired)),
        Rule(kind, rf"""{option}([^\s"'`\\-][^\s"'`]*?){STOP}""", named.bare),
        Rule(kind, rf"{element}(?:<!\[CDATA\[([^\n]+?)\]\]>|([^\s<](?:[^<\n]*[^\s<])?))\s*</", named.quoted),
        Rule(kind, rf"{next_element}([^\s<]+)</", named.bare),
        Rule(kind, rf"""{row}([^\s|`"]+?)[*`]* *(?:[|\t\r]|(?m:$))""", named.bare),
        Rule(kind, rf"""(?m:^)"?{cell_named(name)}"?[,;]"?([^\s,;"]+)"?\r?(?m:$)""", named.bare),
    ]


def _password_option(program: str, option: str) -> Rule:
    value = rf"""(?:{QUOTED}|([^\s"'`\\-][^\s"'`]*?){STOP})"""
    return Rule("password", rf"\b(?:{program})(?:\.exe)?{ARGUMENTS}{option}{value}", checks.is_argument)


def _labelled(label: str, value: str) -> str:
    return rf"\b(?i:{label})(?i:[ _]?(?:number|no\.?|#))?(?:{ASSIGN}| is | )(?:{QUOTE})?({value})\b"


CREDENTIALS = [
    # The end is optional, because output gets cut off.
    Rule(
        "private_key",
        rf"-----BEGIN {PEM_LABEL}{PEM_HEADERS}{PEM_BODY}(?:(?:[\s>]+[[:alnum:]+/=]+){{0,2}}[\s>]*-----END {PEM_LABEL})?",
    ),
    *(Rule(kind, rf"\b(?:{pattern})", checks.is_token) for kind, pattern in TOKENS.items()),
    Rule(
        "aws_secret_key",
        rf"(?i:secret[ _]?access[ _]?key|aws_secret(?:_key)?)(?:{ASSIGN}|{SAID})(?:{QUOTE})?([[:alnum:]/+]{{40,}})",
        checks.is_token,
    ),
    Rule("azure_key", r"(?:AccountKey|SharedAccessKey)=([[:alnum:]+/]{40,}=*)", checks.is_token),
    Rule("url_signature", r"[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{32,})", checks.is_token),
    Rule("url_password", r"""\w://[^\s:/"'\[]*:([^\s/"]+)@[\w\[/${<]""", checks.is_literal),
    # A slash ought to be escaped, and often is not. What starts with a digit is a port.
    Rule("url_password", r"""\w://\w+:([A-Za-z][^\s/"@:]*/[^\s"@:]*[^\s/"@:])@\w""", checks.is_literal),
    Rule("bearer_token", r"\b(?i:bearer) +([\w.~+/-]{8,}[\w~+/-]=*)", checks.is_random),
    Rule("basic_auth", r"\bBasic +([[:alnum:]+/]{8,}=*)", checks.is_basic_credential),
    *(rule for named in NAMED for rule in _named(named)),
    *(_password_option(program, option) for program, option in PASSWORD_OPTIONS.items()),
    Rule("password", rf"{PASSWORD}={WORD}(?:[\s&;]|\.\s|\.?{LINE_END})", checks.is_quoted_password),
    Rule(
        "password", rf"\b(?i:changed?|set|reset) (?:\w+ ){{1,2}}password to {BARE}", checks.is_bare_password
    ),
    Rule("password", rf"{PASSWORD}: {WORD}{LINE_END}", checks.is_word_password),
    Rule(
        "password",
        rf"\b(?i:my|our|wi-?fi|admin|root|new) {PASSWORD}{IS} {WORD}(?:[.!]\s|[.!]?{LINE_END})",
        checks.is_word_password,
    ),
    Rule(
        "password",
        rf"(?:--pass|\b(?:PASSWORD|IDENTIFIED BY)) {QUOTED}",
        checks.is_quoted_password,
    ),
    Rule(
        "password",
        rf"(?:--pass|\brequirepass|\b(?i:with|using|and|login \S+)\s+password) {BARE}",
        checks.is_bare_password,
    ),
    Rule("password", rf"\bcurl (?:\S+ ){{0,8}}?(?:-u|--user) (?:{QUOTE})?[\w.@-]+:{BARE}", checks.is_literal),
]

IBAN_LENGTHS = {
    15: "NO",
    16: "BE",
    18: "DK|FI|NL",
    19: "SI",
    20: "AT|EE|LT|LU",
    21: "CH|HR|LI|LV",
    22: "BG|DE|GB|IE|RS",
    23: "AE|IL",
    24: "CZ|ES|PK|RO|SA|SE|SK",
    25: "PT",
    26: "IS|TR",
    27: "FR|GR|IT|MC",
    28: "CY|HU|PL",
    29: "BR|UA",
    31: "MT",
}
IBAN = "|".join(rf"(?:{lands})\d\d(?: ?[A-Z0-9]){{{length - 4}}}" for length, lands in IBAN_LENGTHS.items())

PERSONAL = [
    Rule(
        "payment_card",
        rf"{BEFORE}([2-6]\d{{3}}(?:\d{{10,12}}|(?:[ -]\d{{4}}){{3}}|[ -]\d{{6}}[ -]\d{{4,5}})){AFTER}",
        checks.is_card,
    ),
    # Numbers of these lengths are more often ids, so it takes a label or the grouping to tell.
    Rule(
        "payment_card", rf"{BEFORE}([456]\d{{3}}(?:[ -]\d{{4}}){{3}}[ -]\d{{3}}){AFTER}", checks.passes_luhn
    ),
    Rule("payment_card", _labelled("card|visa|maestro", r"[3-6](?:[ -]?\d){12,18}"), checks.passes_luhn),
    Rule("card_security_code", _labelled("cvv2?|cvc", r"\d{3,4}")),
    Rule("iban", rf"\b(?:{IBAN})\b", checks.is_iban),
    Rule("us_ssn", rf"{BEFORE}(\d{{3}}-\d\d-\d{{4}}){AFTER}", checks.is_ssn),
    Rule("us_ssn", _labelled("ssn|social[ _]security", r"\d{3} ?\d\d ?\d{4}"), checks.is_ssn),
    Rule(
        "canada_sin", _labelled("sin|social[ _]insurance", r"\d{3}[ -]?\d{3}[ -]?\d{3}"), checks.passes_luhn
    ),
    Rule(
        "uk_nino", rf"{BEFORE}([A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: \d\d \d\d \d\d |\d{{6}})[A-D]){AFTER}"
    ),
    Rule("brazil_cpf", rf"{BEFORE}(\d{{3}}\.\d{{3}}\.\d{{3}}-\d\d){AFTER}", checks.is_cpf),
    Rule("spain_dni", _labelled("dni|nif", r"\d{8}-?[A-Z]"), checks.is_dni),
    Rule("india_aadhaar", _labelled("aadhaa?r", r"[2-9]\d{3} ?\d{4} ?\d{4}")),
    Rule(
        "china_resident_id",
        rf"{BEFORE}([1-8]\d{{5}}(?:19|20)\d\d(?:0\d|1[012])[0-3]\d{{4}}[\dXx]){AFTER}",
        checks.is_resident_id,
    ),
    Rule("passport_number", _labelled("passport", r"[A-Z]{0,2}\d{6,9}")),
]

CONTACTS = [
    Rule("email", r"\b[\w.%+-]*\w@(?:[[:alnum:]-]+\.)+[[:alpha:]]{2,}\b", checks.is_email),
    Rule("phone", rf"{BEFORE}(\+[1-9]\d{{0,2}}(?:[ -]?\(?\d{{1,4}}\)?){{2,6}}){AFTER}", checks.is_phone),
    Rule("phone", rf"{BEFORE}((?:1-)?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{{3}}[.-]\d{{4}}){AFTER}"),
    Rule(
        "phone",
        _labelled("phone|tel|mobile|cell|call me (?:at|on)", r"\(?\d[\d ()-]{6,18}\d"),
        checks.is_phone,
    ),
]

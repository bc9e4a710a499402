import base64
import hashlib
import json
import random
import string
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.exceptions import InvalidInput
from keepwell.secrets.patterns import TOKENS
from keepwell.secrets.scanner import CUSTOM_REACH, KINDS, Scanner, Secret

SCANNER = Scanner()
UPPER, HEX = string.ascii_uppercase + string.digits, "0123456789abcdef"
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def card(start):
    doubled = [int(digit) * (2 - place % 2) for place, digit in enumerate(reversed(start))]
    return start + str(-sum(value // 10 + value % 10 for value in doubled) % 10)


PASSWORD = "hunter" + "2"
GITHUB = "ghp_" + noise(36)
CARD = card("4" + noise(14, string.digits))
PEM = "\n".join(f"-----BEGIN @-----|{noise(64)}|{noise(64)}|Ab==|-----END @-----".split("|")).replace(
    "@", "RSA PRIVATE KEY"
)

PREFIXED = {
    "anthropic_key": "sk-ant-api03-", "openrouter_key": "sk-or-v1-", "openai_key": "sk-proj-",
    "google_api_key": "AIza", "groq_key": "gsk_", "xai_key": "xai-", "perplexity_key": "pplx-",
    "huggingface_token": "hf_", "replicate_token": "r8_", "nvidia_key": "nvapi-", "pinecone_key": "pcsk_",
    "langsmith_key": "lsv2_pt_", "tavily_key": "tvly-", "google_oauth_token": "ya29.",
    "google_client_secret": "GOCSPX-", "heroku_key": "HRKU-", "netlify_token": "nfp_", "fly_token": "fo1_",
    "tailscale_key": "tskey-auth-k1-", "planetscale_token": "pscale_tkn_", "gitlab_token": "glpat-",
    "atlassian_token": "ATATT3", "npm_token": "npm_", "pypi_token": "pypi-Ag", "docker_token": "dckr_pat_",
    "circleci_token": "CCIPAT_", "vault_token": "hvs.", "doppler_token": "dp.st.prd.", "figma_token": "figd_",
    "onepassword_token": "ops_eyJ", "grafana_token": "glsa_", "sentry_token": "sntryu_", "pulumi_token": "pul-",
    "slack_token": "xoxb-1234-", "brevo_key": "xkeysib-", "stripe_key": "sk_live_", "webhook_secret": "whsec_",
    "square_token": "sq0atp-", "notion_token": "ntn_", "linear_key": "lin_api_", "langfuse_key": "sk-lf-",
    "digitalocean_token": "dop_v1_", "supabase_key": "sbp_", "rubygems_key": "rubygems_", "sonar_token": "squ_",
    "shopify_token": "shpat_", "postman_key": "PMAK-",
}  # fmt: skip
SHAPED = {kind: prefix + noise(64, HEX) for kind, prefix in PREFIXED.items()} | {
    "github_token": GITHUB,
    "aws_access_key": "AKIA" + noise(16, UPPER),
    "alibaba_access_key": "LTAI" + noise(20),
    "databricks_token": "dapi" + noise(32, HEX),
    "terraform_token": f"{noise(14)}.atlasv1.{noise(67)}",
    "age_key": "AGE-SECRET-KEY-1" + noise(58, UPPER),
    "new_relic_key": "NRAK-" + noise(27, UPPER),
    "discord_token": f"M{noise(25)}.{noise(6)}.{noise(38)}",
    "telegram_token": "123456789:AA" + noise(33),
    "twilio_key": "SK" + noise(32, HEX),
    "sendgrid_key": f"SG.{noise(22)}.{noise(43)}",
    "mailchimp_key": noise(32, HEX) + "-us6",
    "airtable_token": f"pat{noise(14)}.{noise(64, HEX)}",
    "jwt": f"eyJ{noise(20)}.eyJ{noise(30)}.{noise(43)}",
    "private_key": PEM,
    "payment_card": CARD,
    "iban": " ".join(["GB82", "WEST", "1234", "5698", "7654", "32"]),
    "us_ssn": "-".join(["219", "09", "9999"]),
    "uk_nino": " ".join(["AB", "12", "34", "56", "C"]),
    "brazil_cpf": ".".join(["111", "444", "777-35"]),
    "china_resident_id": "110105" + "19491231" + "002X",
}
IN_CONTEXT = [
    ("url_password", "postgres://app:§@db.internal:5432/main", "p@ss" + noise(5)),
    ("url_password", "redis://:§@cache", "swordfish"),
    ("password", "password=§", PASSWORD),
    ("password", "Log in with password=§, then wait.", PASSWORD),
    ("password", "my password is §.", PASSWORD),
    ("password", "my password is §", "swordfish"),
    ("password", "The password for the staging box is § now", "Tr0ub4dor&3"),
    ("password", "export DB_PASSWORD=§\nls", "swordfish"),
    ("password", "Server=a;Pwd=§;Database=b", PASSWORD),
    ("password", "db:\n  password: §\n", "swordfish"),
    ("password", "**Password:** §", PASSWORD + "!"),
    ("password", 'connect(password="§")', "correct horse battery"),
    ("password", "{'password': '§'}", PASSWORD),
    ("password", "CREATE USER a WITH PASSWORD '§';", PASSWORD),
    ("password", 'password = "§"', "supersecret"),
    ("password", "password=§", "monkeying"),
    ("password", "I changed my password to § today", PASSWORD),
    ("url_password", "postgres://app:§@db/main", f"a{noise(5)}/{noise(4)}"),
    ("password", "mysql --password § db", PASSWORD),
    ("password", "curl -s -u admin:§ localhost", PASSWORD),
    *(
        ("password", frame, "Zx81" + "kqpL0w")
        for frame in (
            "mysql -uroot -p§",
            "Run `mysqldump -h db -u root -p'§' shop` nightly.",
            "docker run -p8080:80 mysql:8 mysql -u app \\\n  -p§ shop",
            "redis-cli -h cache -a § ping",
            "mongosh -u app -p § shop",
            "docker login -u ada -p § registry.test",
            'sqlcmd -S db -U sa -P "§"',
            "sshpass -p§ ssh box",
            "smbclient //nas/share -U ada%§",
            "openssl rsa -in a.pem -passin pass:§",
            "keytool -list -storepass §",
            "deploy --db-password § --force",
            "machine a.test login ada password §",
            "| user | ada |\n| password | § |\n",
            "| **Admin password** | `§` | since May |",
            "user\tada\npassword\t§\n",
            "user,ada\npassword,§\n",
            "| Host | Password | Port |\n|---|---|---|\n| a | none | 80 |\n| b | § | 5432 |",
            "user,password,city\nada,§,Leeds\n",
            "<tr><td>Password</td><td>§</td></tr>",
            "<password>§</password>",
            '<wsse:Password Type="text">\n  §\n</wsse:Password>',
            "<dbPassword><![CDATA[§]]></dbPassword>",
            "<key>Password</key>\n<string>§</string>",
            '<add key="DbPassword" value="§"/>',
            "- name: DB_PASSWORD\n  value: §\n",
        )
    ),
    ("api_key", "<apiKey>§</apiKey>", noise(24)),
    ("api_key", "| API key | § |", noise(24)),
    ("token", "vault login --token § now", noise(24)),
    ("payment_card", "card number: §", card("4" + noise(11, string.digits))),
    ("payment_card", "my Maestro is §.", card("67" + noise(16, string.digits))),
    ("password", "数据库密码：§。", PASSWORD),
    ("api_key", "X-Api-Key: §", noise(32, HEX)),
    ("secret", 'client_secret = "§"', noise(24)),
    ("token", "https://a.test/?access_token=§&page=2", noise(24)),
    ("bearer_token", "Authorization: Bearer §", noise(30)),
    ("basic_auth", "Authorization: Basic §", base64.b64encode(f"a:{PASSWORD}".encode()).decode()),
    ("aws_secret_key", "aws_secret_access_key = §", noise(40)),
    ("azure_key", "AccountName=a;AccountKey=§;", noise(86) + "=="),
    ("url_signature", "https://a.test/b?sv=1&sig=§", noise(44)),
    ("slack_webhook", "https://hooks.slack.com/services/§", f"T{noise(8)}/B{noise(8)}/{noise(24)}"),
    ("discord_webhook", "https://discord.com/api/webhooks/12/§", noise(68)),
    ("private_key", "cut off: §", PEM[:90]),
    ("payment_card", "since 2024 § 12/29", " ".join(CARD[i : i + 4] for i in range(0, 16, 4))),
    ("card_security_code", "CVV: §", "123"),
    ("canada_sin", "SIN §", card("04645428")),
    ("spain_dni", "DNI §", "12345678" + "Z"),
    ("india_aadhaar", "Aadhaar number is §", "2" + noise(11, string.digits)),
    ("passport_number", "passport no. §", "X" + noise(7, string.digits)),
]
EXAMPLES = IN_CONTEXT + [(kind, "Café “§” here", secret) for kind, secret in SHAPED.items()]


def test_every_kind_has_an_example():
    assert {kind for kind, _, _ in EXAMPLES} | {"email", "phone"} == set(KINDS) > set(TOKENS)
    assert len(KINDS) >= 50


@pytest.mark.parametrize(("kind", "frame", "secret"), EXAMPLES, ids=[kind for kind, _, _ in EXAMPLES])
def test_only_the_secret_part_is_masked_in_plain_text_and_in_nested_json(kind, frame, secret):
    text, masked = frame.replace("§", secret), frame.replace("§", f"[REDACTED:{kind}]")
    assert SCANNER.find(text) == [Secret(kind, frame.index("§"), frame.index("§") + len(secret))]
    for _ in range(3):
        assert SCANNER.mask(text) == (masked, [kind])
        assert SCANNER.mask(masked) == (masked, [])
        text, masked = (json.dumps({"said": "Look:\n" + each}) for each in (text, masked))


@pytest.mark.parametrize(
    "text",
    [
        f"commit {hashlib.sha1(b'a').hexdigest()} sha256:{hashlib.sha256(b'a').hexdigest()}",
        str(uuid.uuid5(uuid.NAMESPACE_DNS, "a")),
        'password = os.environ["X"]',
        "password = b64decode(raw)",
        "connect(user=user, password=password, token=self.token2)",
        "def login(token: str, password: SecretStr | None = None):",
        'input("Password: ") + "x"',
        "if password == other1:",
        'private_key: Ed25519PrivateKey, {"password": "Enter your password"}, {password:!0,range:!0}',
        "PASSWORD=${DB_PASSWORD} api_key=<your-key> password=$PGPASS password=****",
        "postgres://user:password@localhost and postgres://app:${PW}@db and http://host:8080/a@b",
        "The password is stored in Vault, and my password is wrong.",
        "The password is base64-encoded. The password is 12 characters long. The secret is patience.",
        "PWD=/home/user1/app max_tokens=4096 password_file=/run/secrets/db1",
        "mysql -u root -p shop2024, mysql -P3306 -p$DB_PASS, mkdir -p build2/x, ssh -p2222 box",
        "mysql -uroot -p && cp -pr2 a b",
        "| Username | Password | Role |\n|---|---|---|\n| ada | required | admin1 |",
        "| password | varchar(255) |\n| password | The user's 2nd factor |\n| token | 4096 |",
        "<password>${env.DB_PASSWORD}</password> <password></password> login <user> <password> now</p>",
        "connect(\n    password,\n    timeout=30,\n    sha256,\n)",
        "docker login --password-stdin and login --password --verbose2",
        "Send a Bearer token or use Basic authentication.",
        "ghp_" + "x" * 36,
        f"order {CARD[:-1]}{(int(CARD[-1]) + 1) % 10} at 1735120000000, ratio 0.{CARD}",
        "It starts with -----BEGIN " + "PRIVATE KEY----- and goes on.",
    ],
)
def test_hashes_code_placeholders_and_prose_are_untouched(text):
    assert SCANNER.mask(text) == (text, [])


def test_contacts_are_a_separate_choice():
    text = "ana@example.org, +44 20 7946 0958 or (415) 555-0132; git@example.org:a on 2024-05-01 10:00"
    assert SCANNER.find(text) == []
    found = Scanner(contacts=True).find(text)
    assert [text[each.start : each.end] for each in found] == [
        "ana@example.org",
        "+44 20 7946 0958",
        "(415) 555-0132",
    ]


def test_json_numbers_and_escaped_quotes_stay_valid():
    line = json.dumps({"card": int(CARD), "password": 'a"b\\c1', "n": 1})
    masked = json.dumps({"card": "[REDACTED:payment_card]", "password": "[REDACTED:password]", "n": 1})
    assert SCANNER.mask(f"{line}\n{line}")[0] == f"{masked}\n{masked}"


@pytest.mark.parametrize(
    ("key", "value", "kind"),
    [
        ("password", PASSWORD, "password"),
        ("dbPassword", 'two "odd"\nwords', "password"),
        ("X-API-Key", noise(20), "api_key"),
        ("cvv", "123", "card_security_code"),
        ("password", "${PASSWORD}", None),
        ("password", "[REDACTED:password]", None),
        ("token", "plus", None),
        ("commit", noise(40, HEX), None),
        ("note", f"use {GITHUB} here", None),
    ],
)
def test_a_key_can_make_its_value_a_secret(key, value, kind):
    assert SCANNER.is_secret_field(key, value) == kind


def test_custom_patterns_mask_their_match_or_their_secret_group():
    scanner = Scanner(custom={"staff": r"É-(\d)+", "login": r"CORP\\(?P<secret>\w+)"})
    assert scanner.mask(r"É-12 is CORP\nina")[0] == r"[REDACTED:staff] is CORP\[REDACTED:login]"
    for gap in range(CUSTOM_REACH - 6, 2 * CUSTOM_REACH + 9, CUSTOM_REACH // 2 + 1):
        assert scanner.find(" " * gap + "É-123456") == [Secret("staff", gap, gap + 8)]


@pytest.mark.parametrize("custom", [{"a": "("}, {"a": "(?=b)c"}, {"a": "b*"}, {"Bad name]": "b"}])
def test_a_bad_custom_pattern_or_name_is_refused(custom):
    with pytest.raises(InvalidInput):
        Scanner(custom=custom)


@pytest.mark.parametrize(
    "unit", ["a", "\\", "token=", "eyJ", "a://b:", "4 ", "mysql ", "|password\n", "[REDACTED:"]
)
def test_text_that_would_make_a_pattern_backtrack_is_scanned_to_its_end(unit):
    scanner = Scanner(contacts=True, custom={"nested": "(a+)+z"})
    assert scanner.mask(f"{unit * 50_000} . {GITHUB}")[0].endswith("[REDACTED:github_token]")


PIECES = [
    GITHUB,
    CARD,
    PEM,
    PASSWORD,
    "password",
    "token",
    "a://b",
    "[REDACTED:jwt]",
    "\ud800",
    *"=:@ \n\"'\\,né1",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5
)


@seeded
@given(TEXTS)
def test_finds_are_in_order_and_redacting_twice_changes_nothing(text):
    edges = [edge for found in SCANNER.find(text) for edge in (found.start, found.end)]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)
    masked, _ = SCANNER.mask(text)
    assert SCANNER.mask(masked) == (masked, [])


@seeded
@given(TEXTS, TEXTS)
def test_a_token_never_survives_whatever_surrounds_it(before, after):
    text = f"{before} {GITHUB} {after}"
    assert text.count(GITHUB) > SCANNER.mask(text)[0].count(GITHUB)


@seeded
@given(st.lists(VALUES, max_size=3), st.booleans())
def test_json_stays_json_even_under_a_careless_custom_pattern(value, ensure_ascii):
    text = json.dumps(value, ensure_ascii=ensure_ascii)
    for scanner in (SCANNER, Scanner(custom={"careless": r"[n1\\].{0,5}"})):
        assert len(json.loads(scanner.mask(text)[0])) == len(value)
    masked, _ = SCANNER.mask(text)
    assert SCANNER.mask(masked)[0] == masked

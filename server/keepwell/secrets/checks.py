"""Tells a secret from what only stands where one could: code, a placeholder, a word, a wrong checksum."""

import base64
import re

PLACEHOLDER = re.compile(
    r"""(?ix)
    ^(?: [<\[].*[>\]]$ | <[a-z_ -]+$ | \$[{(] | \$(?-i:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_]*|\d)$ | \$env: | \{
       | %[(\w]\w*(?:[%)]s?)?$ | \#\{ | (?:your|my|the|some|an?)[-_ ]?(?:[a-z]+[-_ ])*
         (?:pass(?:word|phrase)?|pwd|secret|token|key)(?:[-_ ]?here)?$ | your[-_ ] | [\W_]+$ | x+$ )
    | \{\w*\} | \.\.\. | … | \*\*\* | x{6} | redacted | placeholder | change[-_]?me | [-_]here$
    """
)
# The name of a variable or of a place where the secret is kept.
REFERENCE = re.compile(r"[A-Z]+(?:_[A-Z]+\d?)+$|(?:~|\.\.?)?/[a-z_.-]+/[\w./-]*$|\w+://|arn:|[A-Z]:\\")
CODE = re.compile(
    r"""(?x)
    [*&!@:]{0,2}[A-Za-z_$][\w.$]*(?:[(\[<][^!@\#%^]*|(?:->|::|\?\.)[A-Za-z_].*)$
    | [A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+!?$ | [*&:_]*[A-Za-z]+\d{0,3}(?:_+[A-Za-z]+\d{0,3})*_[A-Za-z]+$
    | [(\[=>|] | ![01](?:,|$) | [*&:][A-Za-z_]+$ | [A-Za-z]+(?:\|[A-Za-z]+)+$
    """
)
TYPE_NAME = re.compile(r"[A-Z][A-Za-z\d]*(?:Str|String|Types?|Field|Bytes|Callback|Key|Token)$")
CREDENTIAL_WORDS = {"password", "passwords", "passwd", "passphrase", "pass", "pwd", "pw", "token", "key"}
# Words with digits in them that describe a password rather than give it.
DESCRIPTION = re.compile(
    r"(?i)(?:(?:sha|md|aes|rsa|utf|base|argon|pbkdf|pkcs|u?int|bytes|oauth)-?\d+(?:id)?|\d+(?:-\d+)?\+?(?=-[a-z])"
    r"|\d{1,3}(?:[-.]\d{1,3})?[+%]?|1password)(?:-[a-z]+)*$"
)
ORDINARY = frozenset(
    """
    none null nil true false undefined empty blank string bytes text bool boolean integer number object
    value values data input args kwargs self this default optional required hidden unknown unset name user
    test example sample dummy fake yes same different wrong right correct incorrect invalid valid weak strong
    long short safe secure insecure good bad fine okay easy hard simple complex private public gone lost
    forgotten stolen broken here there somewhere elsewhere below above what that mine ready reset fresh random
    unique mandatory necessary important terrible awful great stale todo type field prompt callable function
    """.split()
)
VERB_ENDINGS = ("ed", "ing", "ly", "able")

# Shorter values are mostly flags and variables; providers' tokens are far longer than this.
SHORTEST_PASSWORD = 4
SHORTEST_TOKEN = 8
# Changes of character class that start no word. Names in code have few; 20 random characters have about 6.
SWITCH = re.compile(r"\d[A-Za-z]|[a-z][A-Z](?![a-z]{2})")
RANDOM_SWITCHES = 4

CARD_ISSUERS = re.compile(r"4\d{15}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6[0245])\d{14}")


def is_token(value: str) -> bool:
    """For a known prefix: not a run of one letter, a lower-case name or a documented example."""
    tail = value[-16:]
    return len(set(tail)) > 3 and not re.fullmatch(r"[a-z_-]+", value) and "EXAMPLE" not in tail


def is_literal(value: str) -> bool:
    """For a place that can only hold a password, such as a URL."""
    return not (value.lower() in CREDENTIAL_WORDS or PLACEHOLDER.search(value) or REFERENCE.match(value))


def is_quoted_password(value: str) -> bool:
    between_strings = value != value.strip() or value.startswith((",", "+", ")"))
    ordinary = len(value) < SHORTEST_PASSWORD or value.lower() in ORDINARY
    return not (_is_label(value) or between_strings or ordinary) and is_literal(value)


def is_argument(value: str) -> bool:
    """For an option that takes a password. A container's `-p8080:80` may stand in the same command."""
    return not re.fullmatch(r"[\d.]+(?::[\d.]+)+", value) and is_quoted_password(value)


def is_bare_password(value: str) -> bool:
    """With no quotes, it takes a digit or a symbol to tell a password from a variable or a word."""
    unusual = re.search(r"[\d!@#$%^&*+=~]", value.removesuffix("!"))
    return bool(unusual) and not _is_code_or_description(value) and is_quoted_password(value)


def is_word_password(value: str) -> bool:
    return not (TYPE_NAME.match(value) or value.endswith(VERB_ENDINGS)) and is_quoted_password(value)


def is_random(value: str) -> bool:
    """For names such as `token`, which code also gives to harmless things."""
    if len(value) < SHORTEST_TOKEN or not re.fullmatch(r"[!-~]+", value) or not is_literal(value):
        return False
    if len(SWITCH.findall(value)) >= RANDOM_SWITCHES and not re.search(r"[(\[]", value):
        return True
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(mixed) and not _is_code_or_description(value)


def is_basic_credential(value: str) -> bool:
    try:
        decoded = base64.b64decode(value, validate=True).decode()
    except ValueError:
        return False
    return ":" in decoded and decoded.isprintable()


def is_card(value: str) -> bool:
    digits = re.sub(r"\D", "", value)
    return bool(CARD_ISSUERS.fullmatch(digits)) and passes_luhn(digits)


def passes_luhn(value: str) -> bool:
    digits = _digits(value)[::-1]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def is_iban(value: str) -> bool:
    compact = value.replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in compact[4:] + compact[:4])) % 97 == 1


def is_ssn(value: str) -> bool:
    return not re.match(r"000|666|9|...00|.....0000", re.sub(r"\D", "", value))


def is_cpf(value: str) -> bool:
    digits = _digits(value)
    sums = {n: sum(digit * (n + 1 - place) for place, digit in enumerate(digits[:n])) for n in (9, 10)}
    return len(set(digits)) > 1 and all(total * 10 % 11 % 10 == digits[n] for n, total in sums.items())


def is_dni(value: str) -> bool:
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(value[:8]) % 23] == value[-1]


def is_resident_id(value: str) -> bool:
    total = sum(digit << (17 - place) for place, digit in enumerate(_digits(value[:17])))
    return "10X98765432"[total % 11] == value[-1].upper()


def is_email(value: str) -> bool:
    return not re.search(r"^git@|@\dx\.(?:png|jpe?g|gif|webp|svg)$", value)


def is_phone(value: str) -> bool:
    return 8 <= len(_digits(value)) <= 15


def _is_label(value: str) -> bool:
    """Such as "Enter your password" or "newPassword"."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value)}
    return bool(words & CREDENTIAL_WORDS and re.fullmatch(r"[A-Za-z_ ,.:?-]+", value))


def _is_code_or_description(value: str) -> bool:
    return any(shape.match(value) for shape in (CODE, TYPE_NAME, DESCRIPTION))


def _digits(value: str) -> list[int]:
    return [int(sign) for sign in value if sign.isdigit()]

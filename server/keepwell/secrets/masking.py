"""Every field of a write passes through a `Masker` before it is stored or sent anywhere."""

import hashlib
import hmac
from functools import lru_cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from keepwell.exceptions import InvalidInput
from keepwell.policy import Policy, policy_of
from keepwell.secrets.scanner import Scanner
from keepwell.store.records import Bank
from keepwell.vocabulary import Origin

# Says that the bank was found to hold no secret. It is dropped when the policy changes, and is not exported.
CLEAN_MARK = "maintenance:secrets"
# Fields of an answer that Keepwell fills itself. A bank's own pattern may match a part of them.
OWN_FIELDS = frozenset({"id", "date", "bank", "type", "kind", "status", "superseded_by", "conflicts_with"})

T = TypeVar("T")


def scanner_for(policy: Policy) -> Scanner:
    return _scanner(policy.defend_contacts, tuple(policy.defense_patterns.items()))


@lru_cache(maxsize=64)
def _scanner(contacts: bool, patterns: tuple[tuple[str, str], ...]) -> Scanner:
    return Scanner(contacts=contacts, custom=dict(patterns))


def masked_answer(bank: Bank, shown: T) -> T:
    """A text or an answer, without the secrets that the bank took in before its policy kept them out."""
    if not policy_of(bank).keeps_secrets_out:
        return shown
    return cast(T, _masked_value(Masker(bank, "captured"), shown))


def _masked_value(masker: "Masker", value: Any, field: str = "") -> Any:
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _masked_value(masker, inner, name) for name, inner in value})
    if isinstance(value, list):
        return [_masked_value(masker, inner, field) for inner in value]
    if isinstance(value, dict):
        return masker.metadata(value)
    return masker.text(value) if isinstance(value, str) and field not in OWN_FIELDS else value


class Masker:
    """Applies one bank's policy on secrets to each field given, and remembers the kinds that it found."""

    def __init__(self, bank: Bank, origin: Origin = "retained") -> None:
        policy = policy_of(bank)
        self._bank = bank
        self._scanner = scanner_for(policy)
        # Nobody chose to save what was captured, and nobody is there to be told or refused.
        self.mode = "redact" if origin == "captured" else policy.defense
        self.kinds: list[str] = []

    def text(self, text: str, field: str = "content") -> str:
        if self.mode == "off":
            return text
        masked, kinds = self._scanner.mask(text)
        self._found(kinds, field)
        return masked if self.mode == "redact" else text

    def optional(self, text: str | None, field: str) -> str | None:
        return text and self.text(text, field)

    def name(self, name: str, field: str) -> str:
        """Names that differ only in their secrets stay different."""
        masked = self.text(name, field)
        if masked == name:
            return name
        suffix = hmac.new(self._bank.secret, name.encode(), hashlib.sha256).hexdigest()[:8]
        return f"{masked}#{suffix}"

    def tags(self, tags: list[str]) -> list[str]:
        return list(dict.fromkeys(self.text(tag, "tags") for tag in tags))

    def metadata(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self.name(inner, "metadata"): self.metadata(item, inner) for inner, item in value.items()}
        if isinstance(value, list):
            return [self.metadata(item, key) for item in value]
        if self.mode == "off" or value is None or isinstance(value, bool):
            return value
        kind = self._scanner.is_secret_field(key, str(value))
        if kind:
            self._found([kind], "metadata")
            return f"[REDACTED:{kind}]" if self.mode == "redact" else value
        masked = self.text(str(value), "metadata")
        return value if masked == str(value) else masked

    @property
    def redacted(self) -> list[str]:
        return self.kinds if self.mode == "redact" else []

    @property
    def notice(self) -> dict[str, Any]:
        """The fields that tell a caller what was done about secrets, where there were any."""
        return {name: told for name, told in (("redacted", self.redacted), ("note", self.warning)) if told}

    @property
    def warning(self) -> str | None:
        if self.mode != "warn" or not self.kinds:
            return None
        return (
            f"This looks like it holds a secret ({', '.join(self.kinds)}), and was stored as given. "
            "Erase it with forget, or set the bank's defense to redact."
        )

    def _found(self, kinds: list[str], field: str) -> None:
        if not kinds:
            return
        if self.mode == "block":
            raise InvalidInput(
                f"`{field}` holds a secret ({', '.join(dict.fromkeys(kinds))}), and bank '{self._bank.name}' "
                "blocks those. Nothing was stored. Take it out and send the rest."
            )
        self.kinds = list(dict.fromkeys([*self.kinds, *kinds]))

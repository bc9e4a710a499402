"""A bank's policy."""

import json
from functools import lru_cache
from typing import Literal

from pydantic import Field

from keepwell.arguments import Arguments
from keepwell.store.records import Bank


class Policy(Arguments):
    defense: Literal["off", "warn", "redact", "block"] = Field(
        "redact", description="What to do about secrets."
    )
    defend_contacts: bool = Field(False, description="Count e-mail addresses and phone numbers as secrets.")
    defense_patterns: dict[str, str] = Field(
        {}, description="More kinds of secret: a regular expression for each."
    )
    hold_digests: bool = Field(False, description="Keep a digest out of memory until it is approved.")
    save_conclusions: bool = Field(
        False, description="Let an LLM's reflect save what it concludes, as inferred."
    )

    @property
    def keeps_secrets_out(self) -> bool:
        return self.defense in ("redact", "block")


def policy_of(bank: Bank) -> Policy:
    """It is asked for with each text of an answer, so equal policies share one object."""
    return _policy(json.dumps(bank.policy) if bank.policy else "{}")


@lru_cache(maxsize=256)
def _policy(stored: str) -> Policy:
    return Policy.model_construct(**json.loads(stored))

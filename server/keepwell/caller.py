"""Who is calling, and what they may do. The bank is the only boundary."""

from dataclasses import dataclass

from keepwell.exceptions import Forbidden
from keepwell.vocabulary import Access

_RANKS: dict[Access, int] = {"read": 0, "write": 1, "admin": 2}


@dataclass(frozen=True)
class Caller:
    name: str  # for the audit log
    access: Access = "admin"
    banks: frozenset[str] | None = None  # in lower case; None for all

    def sees(self, bank: str) -> bool:
        return self.banks is None or bank.lower() in self.banks

    def may(self, access: Access) -> bool:
        return _RANKS[self.access] >= _RANKS[access]

    def require(self, access: Access, bank: str | None = None) -> None:
        """The refusal is the same whether or not the bank exists."""
        if bank is not None and not self.sees(bank):
            raise Forbidden(f"This key is not for bank '{bank}'. Use one made with `--bank {bank}`.")
        if not self.may(access):
            raise Forbidden(f"This needs a key with {access} access, and this one has {self.access}.")


# Whoever can open the database itself, or reach a server that asks for no key.
LOCAL = Caller("local")

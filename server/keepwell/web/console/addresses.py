"""Where the console's pages are."""

from urllib.parse import urlencode

from keepwell.store.ids import RecordType, parse_id

HOME = "/ui"
SIGN_IN = f"{HOME}/sign-in"
STATIC = f"{HOME}/static"

# Where the pages of each type of record are, beneath their bank's.
SECTIONS: dict[RecordType, str] = {
    "mem": "memories",
    "obs": "beliefs",
    "doc": "documents",
    "ent": "entities",
    "mm": "mental-models",
    "dig": "digests",
}


def is_console(path: str) -> bool:
    return path == HOME or path.startswith(f"{HOME}/")


def is_public(path: str) -> bool:
    return path in ("/", SIGN_IN) or path.startswith(f"{STATIC}/")


def bank_url(bank: str, section: str = "", **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{HOME}/banks/{bank}" + (f"/{section}" if section else "") + (f"?{given}" if given else "")


def record_url(bank: str, record: str) -> str | None:
    """None if this is not the id of a record that has a page."""
    reference = parse_id(record)
    if reference is None or reference.type not in SECTIONS:
        return None
    return bank_url(bank, f"{SECTIONS[reference.type]}/{record.strip().strip('[]').lower()}")


def within_console(address: str | None, otherwise: str = HOME) -> str:
    """A form may say where to go next, but not send the visitor elsewhere."""
    path = (address or "").partition("?")[0]
    climbs = "/../" in f"{path}/".lower().replace("%2e", ".").replace("\\", "/")
    return address if address and address.isprintable() and is_console(path) and not climbs else otherwise

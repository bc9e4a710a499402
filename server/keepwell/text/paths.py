"""The paths that a commit or a conversation changed, as a memory's metadata holds them."""

from collections.abc import Iterable, Mapping
from typing import Any

PATHS = "paths"  # the key, whose value is a list

# Together these keep well within the limit on metadata. A larger change says little about any one file.
MOST_PATHS = 100
MOST_BYTES = 6000
LONGEST_PATH = 200


def kept_paths(paths: Iterable[str]) -> list[str]:
    """The first that fit, each once. One with a line break or another control character is left out."""
    kept: list[str] = []
    room = MOST_BYTES
    for path in dict.fromkeys(paths):
        if path.strip() and path.isprintable() and len(path) <= LONGEST_PATH:
            room -= len(path.encode())
            if room < 0 or len(kept) == MOST_PATHS:
                break
            kept.append(path)
    return kept


def paths_in(metadata: Mapping[str, Any]) -> list[str]:
    listed = metadata.get(PATHS)
    return kept_paths(each for each in listed if isinstance(each, str)) if isinstance(listed, list) else []

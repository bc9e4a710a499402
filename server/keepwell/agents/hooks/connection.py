"""What `keepwell connect` tells a hook, which reads no other settings."""

import json
from pathlib import Path
from typing import NamedTuple


class Connection(NamedTuple):  # importing dataclasses would take a quarter of a hook's time
    path: str
    agent: str
    bank: str
    folder: str | None  # None where the agent is connected in every folder
    data_dir: str
    env_file: str | None
    address_file: str
    store: str
    url: str | None
    key: str | None
    repository: str | None = None  # the same in every worktree and clone of `folder`

    @classmethod
    def load(cls, path: Path) -> "Connection":
        return cls(**json.loads(path.read_bytes()))

    def covers(self, folder: Path) -> bool:
        return self.folder is not None and folder.is_relative_to(self.folder)

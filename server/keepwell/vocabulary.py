"""The closed sets of words that every layer shares."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

MemoryType = Literal["world", "experience"]
ResultType = Literal["world", "experience", "observation"]
BeliefKind = Literal["fact", "decision", "preference", "constraint", "failure", "event", "take", "todo"]
Kind = Literal[BeliefKind, "handoff"]  # a handoff says where work stands, and founds no belief
# A to-do is `done` on its caller's word, and `closed` if a later note or a retraction ended it.
TodoState = Literal["open", "done", "closed"]
Origin = Literal["retained", "captured", "imported", "inferred"]
Status = Literal["active", "contested", "superseded", "retracted"]
Budget = Literal["low", "mid", "high"]
TagsMatch = Literal["any", "all", "any_strict", "all_strict", "exact"]
Access = Literal["read", "write", "admin"]
Lane = Literal["semantic", "keyword", "graph", "temporal"]

Vector = NDArray[np.float32]

COMMIT = "commit"  # the key of a memory's metadata that holds the start of its commit's hash

"""The models used unless others are chosen, and where they are kept."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDING_PRESETS = {"english": EMBEDDING_MODEL, "multilingual": MULTILINGUAL_MODEL}
RERANK_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENTAILMENT_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"


@dataclass(frozen=True)
class Pin:
    """A commit on the hub, and the hash of the files that Keepwell reads there (`PublishedModel.files_hash`)."""

    revision: str
    files_hash: str


# Stored vectors and fitted thresholds hold only for exactly these files.
PINS = {
    EMBEDDING_MODEL: Pin(
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "92badc7eccbcc082a19705748306b6673c7bc39f912d46574173ec4bca6abafb",
    ),
    MULTILINGUAL_MODEL: Pin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        "acaebe9e55285bfd8c46b0064a3a3042e3307800e79103dae40956b39faff5e0",
    ),
    RERANK_MODEL: Pin(
        "233902d25c440f23af6f7d6e94d2946bac0bee0a",
        "4dd2d70587c4e7b482d82b5c3713bf881269eef921a10756669018d5cefaebc0",
    ),
    ENTAILMENT_MODEL: Pin(
        "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
        "cd684bac366c01e5361f7383ee9995d7f50cd1985b3ae57ffbc7d44651c4971f",
    ),
}


def default_cache() -> Path:
    return platformdirs.user_cache_path("keepwell") / "models"

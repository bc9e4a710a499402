"""A model as its publisher ships it, in a local folder or downloaded from the hub."""

import hashlib
import json
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)
from huggingface_hub.utils.tqdm import disable_progress_bars

from keepwell.exceptions import Unavailable
from keepwell.models.bert import is_buildable
from keepwell.models.manifest import TOKENIZER_FILE

CONFIG = "config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SENTENCE_CONFIG = "sentence_bert_config.json"
POOLING_CONFIG = "1_Pooling/config.json"
MODULES = "modules.json"
SETTINGS = (CONFIG, TOKENIZER_FILE, TOKENIZER_CONFIG, SENTENCE_CONFIG, POOLING_CONFIG, MODULES)

SAFETENSORS = "model.safetensors"
USUAL_EXPORTS = ("model.onnx", "onnx/model.onnx")

HUB_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Source:
    folder: Path
    # The safetensors file, or an ONNX graph followed by its external data.
    weights: tuple[str, ...]

    def settings(self, name: str) -> Any:
        return _read_settings(self.folder / name)

    def weights_hash(self) -> str:
        with (self.folder / self.weights[0]).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name in (*self.weights, TOKENIZER_FILE, SENTENCE_CONFIG, POOLING_CONFIG):
            if (self.folder / name).is_file():
                with (self.folder / name).open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]


def open_folder(folder: Path) -> Source:
    paths = [*folder.glob("*"), *folder.glob("onnx/*")]
    return Source(folder, _choose_weights(folder, [path.relative_to(folder).as_posix() for path in paths]))


def download(model: str, folder: Path) -> Source:
    try:
        # Unlike the other calls this one is not retried, so being offline is reported at once.
        listing = huggingface_hub.model_info(model, timeout=HUB_TIMEOUT_SECONDS).siblings or []
        files = [file.rfilename for file in listing]
        print(f"Downloading {model}. This happens once.", file=sys.stderr)
        with disable_progress_bars():
            _fetch(model, [name for name in SETTINGS if name in files], folder)
        weights = _choose_weights(folder, files)
        _fetch(model, weights, folder)
    except HFValidationError as error:
        raise Unavailable("it is neither a folder nor a hub name such as owner/model") from error
    except HfHubHTTPError as error:
        raise Unavailable(
            f"it is not a folder, and the hub answered {error.response.status_code} when asked for it "
            "(check the spelling; a private model needs HF_TOKEN)"
        ) from error
    except (httpx2.TransportError, LocalEntryNotFoundError, OfflineModeIsEnabled) as error:
        raise Unavailable(
            f"it is not in the cache, and the hub cannot be reached ({error}). "
            "Connect to the network once to download it"
        ) from error
    return Source(folder, weights)


def _fetch(model: str, names: Iterable[str], folder: Path) -> None:
    for name in names:
        huggingface_hub.hf_hub_download(model, name, local_dir=folder)


def _choose_weights(folder: Path, files: Collection[str]) -> tuple[str, ...]:
    if TOKENIZER_FILE not in files:
        raise Unavailable(f"it has no {TOKENIZER_FILE}")
    config = _read_settings(folder / CONFIG)
    if SAFETENSORS in files and is_buildable(config):
        return (SAFETENSORS,)
    exports = sorted(name for name in files if name.endswith(".onnx"))
    if exports:
        graph = next((name for name in USUAL_EXPORTS if name in exports), exports[0])
        return tuple(sorted(name for name in files if name.startswith(graph)))
    if SAFETENSORS in files:
        raise Unavailable(
            f"its architecture ({config.get('model_type', f'not named in {CONFIG}')}) is not plain BERT or "
            "RoBERTa, and it has no ONNX export"
        )
    raise Unavailable(f"it has neither {SAFETENSORS} nor an ONNX export")


def _read_settings(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise Unavailable(f"its {path.name} is not valid JSON ({error})") from error

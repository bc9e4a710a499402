"""The process that turns a published model into a cache entry. `cache.py` starts it.

It shows progress on stderr, and the cause of a failure on stdout.
"""

import hashlib
import json
import os
import shutil
import sys
import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any, cast

import httpx2
import huggingface_hub
import safetensors.numpy
from filelock import FileLock
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)
from huggingface_hub.utils.tqdm import disable_progress_bars

from keepwell.exceptions import Unavailable
from keepwell.models import adapter
from keepwell.models.cache import local_folder
from keepwell.models.defaults import PINS
from keepwell.models.graph import Bert, GraphWriter, first_position, is_buildable
from keepwell.models.network import GRAPH_FILE, TOKENIZER_FILE, Manifest, ModelTask, Network, Pooling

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
class PublishedModel:
    folder: Path
    # The safetensors file, or an ONNX graph followed by its external data.
    weights: tuple[str, ...]

    def settings(self, name: str) -> Any:
        return _read_settings(self.folder / name)

    def weights_hash(self) -> str:
        return _file_hash(self.folder / self.weights[0]).hex()

    def files_hash(self) -> str:
        """The hash of everything that a build reads."""
        return self._hash_of([*self.weights, *SETTINGS])

    def fingerprint(self) -> str:
        """The hash of what decides an embedder's vectors. A store keeps it as the name of a local model."""
        return self._hash_of([*self.weights, TOKENIZER_FILE, SENTENCE_CONFIG, POOLING_CONFIG])[:16]

    def _hash_of(self, names: Iterable[str]) -> str:
        paths = (self.folder / name for name in names)
        return hashlib.sha256(b"".join(_file_hash(path) for path in paths if path.is_file())).hexdigest()


def _file_hash(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def open_folder(folder: Path) -> PublishedModel:
    paths = [*folder.glob("*"), *folder.glob("onnx/*")]
    return PublishedModel(
        folder, _choose_weights(folder, [path.relative_to(folder).as_posix() for path in paths])
    )


def download(model: str, folder: Path) -> PublishedModel:
    """A default model or a preset must be the one that this release was made with."""
    pin = PINS.get(model)
    try:
        revision, files = _listing(model, pin.revision if pin else None)
        print(f"Downloading {model}. This happens once.", file=sys.stderr)
        with disable_progress_bars():
            _fetch(model, revision, [name for name in SETTINGS if name in files], folder)
        weights = _choose_weights(folder, files)
        _fetch(model, revision, weights, folder)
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
    source = PublishedModel(folder, weights)
    if pin and source.files_hash() != pin.files_hash:
        raise Unavailable(
            "the files that the hub sent are not those that this release was made with. "
            "Check HF_ENDPOINT if it is set, or upgrade Keepwell"
        )
    return source


def _listing(model: str, revision: str | None) -> tuple[str | None, list[str]]:
    """The revision that can be had, and its files. A mirror may have only the main branch."""
    try:
        # Unlike the other calls this one is not retried, so being offline is reported at once.
        info = huggingface_hub.model_info(model, revision=revision, timeout=HUB_TIMEOUT_SECONDS)
    except HfHubHTTPError:
        if revision is None:
            raise
        return _listing(model, None)
    return revision, [file.rfilename for file in info.siblings or []]


def _fetch(model: str, revision: str | None, names: Iterable[str], folder: Path) -> None:
    for name in names:
        huggingface_hub.hf_hub_download(model, name, revision=revision, local_dir=folder)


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


# Time grows faster than length. The classifiers read short pairs, many to a request.
MAX_TOKENS: dict[ModelTask, int] = {"embedding": 512, "rerank": 256, "entailment": 256}

POOLING_FLAGS: dict[str, Pooling] = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean",  # The same once scaled to unit length.
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_lasttoken": "lasttoken",
}
KNOWN_MODULES = {"Transformer", "Pooling", "Normalize"}
MAX_CAUSE_LENGTH = 600


def build(task: ModelTask, model: str, entry: Path) -> None:
    """An entry appears whole or not at all, and only one process works on it at a time."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        if entry.is_dir():
            return
        partial = entry.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        try:
            _assemble(task, model, partial).rename(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _assemble(task: ModelTask, model: str, partial: Path) -> Path:
    built = partial / "built"
    built.mkdir(parents=True)
    folder = local_folder(model)
    if folder:
        source = open_folder(folder)
        name = f"local:{source.fingerprint()}"
    else:
        source = download(model, partial / "download")
        name = model
    pooling = _pooling(source) if task == "embedding" else "cls"
    adapts = task in adapter.ADAPTERS and source.weights_hash() == adapter.ADAPTERS[task].base
    is_judge = adapts and task == "entailment"
    labels = [*adapter.RELATIONS, *adapter.KINDS] if is_judge else _labels(source)
    Manifest(name, _max_tokens(task, source), pooling, labels).write(built)
    shutil.copyfile(source.folder / TOKENIZER_FILE, built / TOKENIZER_FILE)
    _write_graph(task, source, built, adapts)
    if not is_judge:
        _check_output(task, Network(built))
    for path in built.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    return built


def _write_graph(task: ModelTask, source: PublishedModel, built: Path, adapts: bool) -> None:
    main, *external_data = (source.folder / name for name in source.weights)
    if main.name == SAFETENSORS:
        config, weights = source.settings(CONFIG), safetensors.numpy.load_file(main)
        if adapts:
            weights = adapter.merged(weights, safetensors.numpy.load_file(adapter.ADAPTERS[task].file))
        bert = Bert(config, weights, GraphWriter())
        if task == "embedding":
            model = bert.encoder()
        else:
            model = bert.token_classifier() if adapts and task == "entailment" else bert.classifier()
        model.save(built / GRAPH_FILE)
    else:
        shutil.copyfile(main, built / GRAPH_FILE)
        for path in external_data:
            shutil.copyfile(path, built / path.name)


def _max_tokens(task: ModelTask, source: PublishedModel) -> int:
    config = source.settings(CONFIG)
    limits = [MAX_TOKENS[task], source.settings(SENTENCE_CONFIG).get("max_seq_length")]
    limits.append(source.settings(TOKENIZER_CONFIG).get("model_max_length"))
    positions = config.get("max_position_embeddings")
    if positions:
        limits.append(positions - first_position(config))
    return int(min(limit for limit in limits if limit))


def _pooling(source: PublishedModel) -> Pooling:
    modules = {module["type"].rpartition(".")[2] for module in source.settings(MODULES)}
    unknown = modules - KNOWN_MODULES
    if unknown:
        raise Unavailable(f"it needs a module that is not supported ({', '.join(sorted(unknown))})")
    config = source.settings(POOLING_CONFIG) or {"pooling_mode": "mean"}
    modes = [POOLING_FLAGS.get(flag, flag) for flag, on in config.items() if "_mode_" in flag and on]
    modes = modes or [config.get("pooling_mode")]
    if len(modes) > 1 or modes[0] not in POOLING_FLAGS.values():
        raise Unavailable(f"its pooling ({', '.join(map(str, modes))}) is not supported")
    return cast(Pooling, modes[0])


def _labels(source: PublishedModel) -> list[str]:
    labels = source.settings(CONFIG).get("id2label", {})
    return [labels[index].lower() for index in sorted(labels, key=int)]


def _check_output(task: ModelTask, network: Network) -> None:
    output = network.run("A first text.", None if task == "embedding" else "A second text.")
    if task == "embedding" and output.shape[-1] <= len(network.manifest.labels):
        raise Unavailable("it gives class scores, not vectors")
    if task == "rerank" and output.shape != (1,):
        raise Unavailable("it does not give one score for a pair of texts")
    labels = sorted(network.manifest.labels)
    if task == "entailment" and (output.shape, labels) != ((3,), ["contradiction", "entailment", "neutral"]):
        raise Unavailable("its labels are not entailment, contradiction and neutral")


def _report(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
    cause = str(error) if isinstance(error, Unavailable) else f"{kind.__name__}: {error}"
    sys.stdout.buffer.write(" ".join(cause.split())[:MAX_CAUSE_LENGTH].encode(errors="replace"))


def _exit_with_parent() -> None:
    """The parent never writes to our stdin, and it closes however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    sys.excepthook = _report
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    build(cast(ModelTask, sys.argv[1]), sys.argv[2], Path(sys.argv[3]))

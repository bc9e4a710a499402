"""A built model: the files in its folder, and running it on a text."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

ModelTask = Literal["embedding", "rerank", "entailment"]
Pooling = Literal["mean", "cls", "max", "lasttoken"]

GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    name: str
    max_tokens: int
    pooling: Pooling
    labels: list[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / MANIFEST_FILE).read_bytes()))

    def write(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(json.dumps(asdict(self), indent=2), encoding="utf-8")


# English averages 4 to 5 characters a token, so this cut only drops what the token limit would drop too.
CHARACTERS_PER_TOKEN = 16

# The outputs that exporters name, best first. Failing these, a graph's first output is read.
OUTPUTS = ("logits", "sentence_embedding", "last_hidden_state", "token_embeddings")

# onnxruntime's errors share no base class.
LOAD_ERRORS = (
    OSError,
    TypeError,
    ValueError,
    RuntimeError,
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.InvalidProtobuf,
    runtime.NoSuchFile,
    runtime.RuntimeException,
)


class Network:
    """Runs one text, or one pair, at a time on the calling thread. Any number of threads may share it.

    Nothing is batched: int8 scales are taken over the whole input, so a batch would make a text's
    result depend on its neighbours.
    """

    def __init__(self, folder: Path) -> None:
        self.manifest = Manifest.read(folder)
        self._tokenizer = _open_tokenizer(folder / TOKENIZER_FILE, self.manifest.max_tokens)
        self._session = _open_session(folder / GRAPH_FILE)
        self._inputs = {node.name for node in self._session.get_inputs()}
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = next((name for name in OUTPUTS if name in outputs), outputs[0])

    def run(self, text: str, second: str | None = None) -> NDArray[np.float32]:
        subject = self._bounded(text) if second is None else (self._bounded(text), self._bounded(second))
        # The flag sends a spelled-out "[SEP]" through the vocabulary like any other word.
        encoding = self._tokenizer.encode(subject, encode_special_tokens=True)
        fields = {
            "input_ids": encoding.ids,
            "token_type_ids": encoding.type_ids,
            "attention_mask": encoding.attention_mask,
        }
        feed = {name: np.array([row], np.int64) for name, row in fields.items() if name in self._inputs}
        (batch,) = self._session.run([self._output], feed)
        return np.asarray(batch[0], np.float32)

    def tokens(self, text: str) -> list[int]:
        """The text's own tokens, without the special ones around it."""
        words = self._bounded(text)
        return list(self._tokenizer.encode(words, add_special_tokens=False, encode_special_tokens=True).ids)

    def run_rows(self, tokens: Sequence[int], rows: Sequence[int]) -> NDArray[np.float32]:
        """The logits of the tokens at `rows`, from a graph that was built with the adapter."""
        ids = np.array([tokens], np.int64)
        feed = {"input_ids": ids, "token_type_ids": np.zeros_like(ids), "rows": np.array(rows, np.int64)}
        (batch,) = self._session.run([self._output], feed)
        return np.asarray(batch[0], np.float32)

    def _bounded(self, text: str) -> str:
        head = text[: self.manifest.max_tokens * CHARACTERS_PER_TOKEN]
        return head.encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.


_tokenizers: dict[bytes, CompiledTokenizer] = {}


def _open_tokenizer(file: Path, max_tokens: int) -> CompiledTokenizer:
    """Models that have the same one share it, as the default embedder and reranker do."""
    tokenizer = Tokenizer.from_file(file)
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=max_tokens)
    settings_hash = hashlib.sha256(tokenizer.to_str().encode()).digest()
    if settings_hash not in _tokenizers:
        _tokenizers[settings_hash] = tokenizer.compile()
    return _tokenizers[settings_hash]


def _open_session(graph: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # No pool, so nothing spins and the caller's priority applies.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    options.log_severity_level = 4  # Errors are raised as well as logged.
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

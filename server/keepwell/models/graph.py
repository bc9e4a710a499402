"""BERT and RoBERTa as an ONNX graph of onnxruntime's fused operators, with the large weights in int8.

The graph takes one unpadded sequence, so it has no attention mask.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepwell.exceptions import Unavailable
from keepwell.models.onnx_file import ELEMENT_TYPES, Graph, Node, Shape

Floats = NDArray[np.float32]

FUSED = "com.microsoft"
OPSETS = {"": 17, FUSED: 1}

# Without VNNI, x86 sums pairs of products in 16 bits, which weights of more than 7 bits can overflow.
MATRIX_LEVELS = 63
TABLE_LEVELS = 127

# GELU never goes below minus this, so it bounds a token's negative values.
GELU_DEPTH = 0.17
# Keeps a channel that is all zeros from being divided by.
TINY = 1e-5


class GraphWriter:
    """Each method appends nodes and returns the name of the value that they produce.

    A matrix has a row for each output. onnxruntime rounds an activation to 8 bits on one scale, so a few
    large values would blur the rest: `balanced` and `multiply_by_token` even them out first. Together they
    more than halve the three default models' error against float32.
    """

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def node(self, operator: str, *inputs: str | NDArray[Any], domain: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(Node(operator, names, [output], domain, attributes))
        return output

    def lookup(self, ids: str, table: Floats) -> str:
        rows, scales = _quantize_rows(table, TABLE_LEVELS)
        found = self.node("Cast", self.node("Gather", rows, ids), to=ELEMENT_TYPES["float32"])
        return self.node("Mul", found, self.node("Gather", scales[:, None], ids))

    def multiply(self, value: str, matrix: Floats) -> str:
        rows, scales = _quantize_rows(matrix, MATRIX_LEVELS)
        return self.node("DynamicQuantizeMatMul", value, rows.T, scales, domain=FUSED)

    def multiply_by_token(self, value: str, matrix: Floats) -> str:
        """Multiplies the output of a GELU, giving each token a scale of its own."""
        peaks = self.node("Max", self.node("ReduceMax", value, axes=[-1]), np.array(GELU_DEPTH, np.float32))
        return self.node("Mul", self.multiply(self.node("Div", value, peaks), matrix), peaks)

    def attend(self, value: str, matrix: Floats, bias: Floats, heads: int) -> str:
        rows, scales = _quantize_rows(matrix, MATRIX_LEVELS)
        levels, scale, zero = (f"{value}.{part}" for part in ("levels", "scale", "zero"))
        self._nodes.append(Node("DynamicQuantizeLinear", [value], [levels, scale, zero], "", {}))
        no_mask = ""
        return self.node(
            "QAttention", levels, rows.T, bias, scale, scales, no_mask, zero, domain=FUSED, num_heads=heads
        )

    def balanced(self, value: str, sizes: Floats, matrix: Floats) -> tuple[str, Floats]:
        """A value and a matrix with the same product, which share each channel's usual size equally."""
        shift = np.sqrt(np.maximum(sizes, TINY) / np.maximum(np.abs(matrix).max(axis=0), TINY))
        return self.node("Mul", value, 1 / shift), matrix * shift

    def model(self, inputs: Sequence[str], value: str, output: str, lists: Sequence[str] = ()) -> Graph:
        """`inputs` have a number for each token, and `lists` have any length."""
        shapes: dict[str, Shape] = {name: [1, "tokens"] for name in inputs}
        shapes |= {name: [name] for name in lists}
        nodes = [*self._nodes, Node("Identity", [value], [output], "", {})]
        return Graph(nodes, self._constants, shapes, output, OPSETS)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = array
        return name


def _quantize_rows(matrix: Floats, levels: int) -> tuple[NDArray[np.int8], Floats]:
    scales = np.maximum(np.abs(matrix).max(axis=1), TINY) / levels
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales


INPUTS = ("input_ids", "token_type_ids")
Rows = str | NDArray[np.int64] | None

# The two dense layers of a sequence classifier, for each architecture that can be built.
HEADS = {
    "bert": ("pooler.dense", "classifier"),
    "roberta": ("classifier.dense", "classifier.out_proj"),
    "xlm-roberta": ("classifier.dense", "classifier.out_proj"),
}
OLD_SPELLINGS = {".gamma": ".weight", ".beta": ".bias"}


def is_buildable(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") in HEADS
        and config.get("hidden_act", "gelu") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def first_position(config: Mapping[str, Any]) -> int:
    """RoBERTa numbers its positions from just after the padding token's id."""
    return config.get("pad_token_id", 1) + 1 if "roberta" in config.get("model_type", "") else 0


@dataclass(frozen=True)
class Normalized:
    """The output of a layer normalization, whose weights tell the usual size of each channel."""

    value: str
    sizes: Floats


class Bert:
    def __init__(
        self, config: Mapping[str, Any], weights: Mapping[str, NDArray[Any]], writer: GraphWriter
    ) -> None:
        self._config = config
        self._weights = {_plain_name(name): tensor for name, tensor in weights.items()}
        self._writer = writer
        self._node = writer.node

    def encoder(self) -> Graph:
        return self._writer.model(INPUTS, self._encode(rows=None), "last_hidden_state")

    def classifier(self) -> Graph:
        logits = self._head(self._encode(rows=np.array([0], np.int64)))
        return self._writer.model(INPUTS, self._node("Flatten", logits), "logits")

    def token_classifier(self) -> Graph:
        """Classifies the tokens at the places that its input `rows` gives."""
        return self._writer.model(INPUTS, self._head(self._encode(rows="rows")), "logits", lists=["rows"])

    def _head(self, value: str) -> str:
        pooler, output = HEADS[self._config["model_type"]]
        return self._dense(self._node("Tanh", self._dense(value, pooler)), output)

    def _encode(self, *, rows: Rows) -> str:
        """Most of the last layer is worked out only for `rows`, or for every token if that is None."""
        hidden = self._embeddings()
        layers = self._config["num_hidden_layers"]
        for index in range(layers):
            is_last = index == layers - 1
            hidden = self._attention(hidden, f"encoder.layer.{index}.attention", rows if is_last else None)
            hidden = self._feed_forward(hidden, f"encoder.layer.{index}")
        return hidden.value

    def _embeddings(self) -> Normalized:
        words = self._writer.lookup("input_ids", self._weight("embeddings.word_embeddings.weight"))
        table = self._weight("embeddings.position_embeddings.weight")[first_position(self._config) :]
        length = self._node("Shape", "input_ids", start=1)
        positions = self._node("Slice", table, np.array([0], np.int64), length)
        segments = self._weight("embeddings.token_type_embeddings.weight")
        segment_ids = self._node("Min", "token_type_ids", np.array(len(segments) - 1, np.int64))
        places = self._node("Add", positions, self._node("Gather", segments, segment_ids))
        return self._normalize(words, places, "embeddings")

    def _attention(self, hidden: Normalized, name: str, rows: Rows) -> Normalized:
        parts = [f"{name}.self.{part}" for part in ("query", "key", "value")]
        matrix = np.concatenate([self._weight(f"{part}.weight") for part in parts])
        bias = np.concatenate([self._weight(f"{part}.bias") for part in parts])
        value, matrix = self._writer.balanced(hidden.value, hidden.sizes, matrix)
        context = self._writer.attend(value, matrix, bias, self._config["num_attention_heads"])
        skip = hidden.value
        if rows is not None:
            context, skip = (self._node("Gather", each, rows, axis=1) for each in (context, skip))
        product = self._writer.multiply(context, self._weight(f"{name}.output.dense.weight"))
        return self._normalize(product, skip, f"{name}.output", self._weight(f"{name}.output.dense.bias"))

    def _feed_forward(self, hidden: Normalized, name: str) -> Normalized:
        up, down = f"{name}.intermediate.dense", f"{name}.output.dense"
        value, matrix = self._writer.balanced(hidden.value, hidden.sizes, self._weight(f"{up}.weight"))
        wide = self._writer.multiply(value, matrix)
        active = self._node("BiasGelu", wide, self._weight(f"{up}.bias"), domain=FUSED)
        narrow = self._writer.multiply_by_token(active, self._weight(f"{down}.weight"))
        return self._normalize(narrow, hidden.value, f"{name}.output", self._weight(f"{down}.bias"))

    def _normalize(self, value: str, skip: str, name: str, *bias: Floats) -> Normalized:
        norm = self._weight(f"{name}.LayerNorm.weight"), self._weight(f"{name}.LayerNorm.bias")
        epsilon = float(self._config.get("layer_norm_eps", 1e-12))
        total = self._node("SkipLayerNormalization", value, skip, *norm, *bias, domain=FUSED, epsilon=epsilon)
        return Normalized(total, np.hypot(*norm))

    def _dense(self, value: str, name: str) -> str:
        product = self._node("MatMul", value, self._weight(f"{name}.weight").T)
        return self._node("Add", product, self._weight(f"{name}.bias"))

    def _weight(self, name: str) -> Floats:
        if name not in self._weights:
            raise Unavailable(f"its weights lack {name}, so it was made for another task")
        return np.asarray(self._weights[name], np.float32)


def _plain_name(name: str) -> str:
    for old, new in OLD_SPELLINGS.items():
        name = name.replace(old, new)
    return name.removeprefix("bert.").removeprefix("roberta.")

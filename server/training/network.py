"""The published models in PyTorch, frozen, with a low-rank adapter on each linear layer."""

from collections.abc import Mapping, Sequence

import torch
from tokenizers import Encoding
from torch import Tensor, nn
from torch.nn import functional

from keepwell.models.adapter import KINDS, RELATIONS
from training.examples import Example

JUDGE_RANK = 32  # 5.3 MB in float16, with 1.2 MB for the head
RERANKER_RANK = 16  # 1.3 MB
LAYERS, HEADS = 6, 12  # of both models
DROPOUT = 0.1
# Each relation starts as the published model's nearest class: contradiction, entailment or neutral.
STARTS_AS = {"apart": 2, "same": 1, "ends": 0, "partly": 0}
PARTS = (
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)


class AdaptedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = weight.bfloat16(), bias.bfloat16()
        self.down = nn.Parameter(torch.randn(rank, weight.shape[1]) / weight.shape[1] ** 0.5)
        self.up = nn.Parameter(torch.zeros(weight.shape[0], rank))

    def forward(self, value: Tensor) -> Tensor:
        flat = value.flatten(0, -2).bfloat16()
        base = functional.linear(flat, self.weight, self.bias)
        total = torch.addmm(base, flat @ self.down.T.bfloat16(), self.up.T.bfloat16())
        return total.unflatten(0, value.shape[:-1])


class AdaptedEncoder(nn.Module):
    """The matrix products are in bfloat16, which is twice as fast on a processor that has it."""

    def __init__(self, weights: Mapping[str, Tensor], family: str, rank: int) -> None:
        super().__init__()
        self._weights = weights
        self._family = family
        self._padding, self._first_position = (1, 2) if family == "roberta" else (0, 0)
        names = [f"{family}.encoder.layer.{layer}.{part}" for layer in range(LAYERS) for part in PARTS]
        self._linears = {
            name: AdaptedLinear(weights[f"{name}.weight"], weights[f"{name}.bias"], rank) for name in names
        }
        self.linears = nn.ModuleList(self._linears.values())
        self._heads: dict[str, nn.Linear] = {}  # the layers that are trained whole, by their published names

    def encode(
        self, rows: Sequence[Sequence[int]], segments: Sequence[Sequence[int]] | None, first_only: bool
    ) -> Tensor:
        tokens = _padded(rows, self._padding)
        mask = (tokens != self._padding)[:, None, None, :]
        hidden = self._embed(tokens, 0 if segments is None else _padded(segments, 0))
        for layer in range(LAYERS):
            name = f"{self._family}.encoder.layer.{layer}"
            hidden = self._layer(name, hidden, mask, first_only and layer == LAYERS - 1)
        return hidden

    def adapter(self) -> dict[str, Tensor]:
        """The tensors that `keepwell.models.adapter.merged` takes."""
        tensors: dict[str, Tensor] = {}
        for name, linear in self._linears.items():
            tensors |= {f"{name}.weight.down": linear.down, f"{name}.weight.up": linear.up}
        for name, head in self._heads.items():
            tensors |= {f"{name}.weight": head.weight, f"{name}.bias": head.bias}
        return {name: tensor.detach().half().contiguous() for name, tensor in tensors.items()}

    def _embed(self, tokens: Tensor, segments: Tensor | int) -> Tensor:
        name = f"{self._family}.embeddings"
        words = self._weights[f"{name}.word_embeddings.weight"][tokens]
        places = self._weights[f"{name}.position_embeddings.weight"][self._first_position :][
            : tokens.shape[1]
        ]
        return self._normalize(
            name, words + places + self._weights[f"{name}.token_type_embeddings.weight"][segments]
        )

    def _layer(self, name: str, hidden: Tensor, mask: Tensor, first_only: bool) -> Tensor:
        wanted = hidden[:, :1] if first_only else hidden
        query, key, value = (
            self._linears[f"{name}.attention.self.{part}"](given).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for part, given in (("query", wanted), ("key", hidden), ("value", hidden))
        )
        context = functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
        attended = self._linears[f"{name}.attention.output.dense"](context)
        hidden = self._normalize(f"{name}.attention.output", wanted + self._drop(attended))
        wide = functional.gelu(self._linears[f"{name}.intermediate.dense"](hidden))
        return self._normalize(
            f"{name}.output", hidden + self._drop(self._linears[f"{name}.output.dense"](wide))
        )

    def _drop(self, value: Tensor) -> Tensor:
        return functional.dropout(value, DROPOUT, self.training)

    def _normalize(self, name: str, value: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.LayerNorm.weight"], self._weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(value, weight.shape, weight, bias)


class AdaptedJudge(AdaptedEncoder):
    """The entailment model, with a new head."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__(weights, "roberta", JUDGE_RANK)
        self.dense = _linear(weights["classifier.dense.weight"], weights["classifier.dense.bias"])
        rows = [STARTS_AS[relation] for relation in RELATIONS]
        weight, bias = weights["classifier.out_proj.weight"][rows], weights["classifier.out_proj.bias"][rows]
        bias[RELATIONS.index("partly")] -= 2
        kinds = torch.zeros(len(KINDS), weight.shape[1])
        self.out = _linear(torch.cat([weight, kinds]), torch.cat([bias, kinds[:, 0]]))
        self._heads = {"classifier.dense": self.dense, "classifier.out_proj": self.out}

    def forward(self, batch: Sequence[Example]) -> Tensor:
        """The logits for each label in the batch, which holds only pairs or only kinds."""
        hidden = self.encode([each.tokens for each in batch], None, first_only=batch[0].is_pair)
        logits = self.out(torch.tanh(self.dense(hidden)))
        logits = logits[..., : len(RELATIONS)] if batch[0].is_pair else logits[..., len(RELATIONS) :]
        spans = [logits[row, at.start : at.stop] for row, each in enumerate(batch) for at in each.labels]
        return torch.stack([span.mean(dim=0) for span in spans])


class AdaptedReranker(AdaptedEncoder):
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__(weights, "bert", RERANKER_RANK)

    def forward(self, pairs: Sequence[Encoding]) -> Tensor:
        """A logit for each pair of a query and a text."""
        hidden = self.encode([each.ids for each in pairs], [each.type_ids for each in pairs], first_only=True)
        return self._dense("classifier", torch.tanh(self._dense("bert.pooler.dense", hidden))).flatten()

    def _dense(self, name: str, value: Tensor) -> Tensor:
        return functional.linear(value, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])


def _padded(rows: Sequence[Sequence[int]], padding: int) -> Tensor:
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, padding)


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.weight, linear.bias = nn.Parameter(weight.clone()), nn.Parameter(bias.clone())
    return linear

"""The entailment model in PyTorch, frozen, with a low-rank adapter on each linear layer and a new head."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepwell.models.adapter import KINDS, RELATIONS
from training.examples import Example

RANK = 32  # 5.3 MB in float16, with 1.2 MB for the head
LAYERS, HEADS, PADDING, FIRST_POSITION = 6, 12, 1, 2
DROPOUT = 0.1
# Each relation starts as the published model's nearest class: contradiction, entailment or neutral.
STARTS_AS = {"apart": 2, "same": 1, "ends": 0, "partly": 0}
PARTS = (
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)


class AdaptedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = weight.bfloat16(), bias.bfloat16()
        self.down = nn.Parameter(torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5)
        self.up = nn.Parameter(torch.zeros(weight.shape[0], RANK))

    def forward(self, value: Tensor) -> Tensor:
        flat = value.flatten(0, -2).bfloat16()
        base = functional.linear(flat, self.weight, self.bias)
        total = torch.addmm(base, flat @ self.down.T.bfloat16(), self.up.T.bfloat16())
        return total.unflatten(0, value.shape[:-1])


class AdaptedModel(nn.Module):
    """The matrix products are in bfloat16, which is twice as fast on a processor that has it."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._weights = weights
        names = [f"roberta.encoder.layer.{layer}.{part}" for layer in range(LAYERS) for part in PARTS]
        self._linears = {
            name: AdaptedLinear(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names
        }
        self.linears = nn.ModuleList(self._linears.values())
        self.dense = _linear(weights["classifier.dense.weight"], weights["classifier.dense.bias"])
        rows = [STARTS_AS[relation] for relation in RELATIONS]
        weight, bias = weights["classifier.out_proj.weight"][rows], weights["classifier.out_proj.bias"][rows]
        bias[RELATIONS.index("partly")] -= 2
        kinds = torch.zeros(len(KINDS), weight.shape[1])
        self.out = _linear(torch.cat([weight, kinds]), torch.cat([bias, kinds[:, 0]]))

    def forward(self, batch: Sequence[Example]) -> Tensor:
        """The logits for each label in the batch, which holds only pairs or only kinds."""
        tokens = nn.utils.rnn.pad_sequence([torch.tensor(each.tokens) for each in batch], True, PADDING)
        mask = (tokens != PADDING)[:, None, None, :]
        hidden = self._embed(tokens)
        for layer in range(LAYERS):
            first_only = batch[0].is_pair and layer == LAYERS - 1
            hidden = self._layer(f"roberta.encoder.layer.{layer}", hidden, mask, first_only)
        logits = self.out(torch.tanh(self.dense(hidden)))
        logits = logits[..., : len(RELATIONS)] if batch[0].is_pair else logits[..., len(RELATIONS) :]
        spans = [logits[row, at.start : at.stop] for row, each in enumerate(batch) for at in each.labels]
        return torch.stack([span.mean(dim=0) for span in spans])

    def adapter(self) -> dict[str, Tensor]:
        """The tensors that `keepwell.models.adapter.merged` takes."""
        tensors: dict[str, Tensor] = {}
        for name, linear in self._linears.items():
            tensors |= {f"{name}.weight.down": linear.down, f"{name}.weight.up": linear.up}
        for name, head in (("classifier.dense", self.dense), ("classifier.out_proj", self.out)):
            tensors |= {f"{name}.weight": head.weight, f"{name}.bias": head.bias}
        return {name: tensor.detach().half().contiguous() for name, tensor in tensors.items()}

    def _embed(self, tokens: Tensor) -> Tensor:
        name = "roberta.embeddings"
        words = self._weights[f"{name}.word_embeddings.weight"][tokens]
        places = self._weights[f"{name}.position_embeddings.weight"][FIRST_POSITION:][: tokens.shape[1]]
        return self._normalize(
            name, words + places + self._weights[f"{name}.token_type_embeddings.weight"][0]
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


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.weight, linear.bias = nn.Parameter(weight.clone()), nn.Parameter(bias.clone())
    return linear

import json

import numpy as np
import pytest
import safetensors.numpy

from keepwell.models.cache import load_network
from keepwell.models.defaults import ENTAILMENT_MODEL, RERANK_MODEL, default_cache
from keepwell.models.graph import FUSED, Bert, GraphWriter
from keepwell.models.network import GRAPH_FILE, TOKENIZER_FILE, Network

PAIRS = [
    ("Nadia works at the city library.", "Nadia is employed by the library."),
    ("Deploys are on Monday.", "Deploys moved to Wednesday."),
    ("The gateway enforces rate limits.", "Omar has two cats."),
    ("Who owns the search index?", "The search index has belonged to Lena's team since March."),
    ("I never drink coffee after noon.", "I avoid coffee in the afternoon."),
    ("What does the backup job do?", "Every night it copies each table to cold storage. " * 6),
]


class Float32Writer(GraphWriter):
    def lookup(self, ids, table):
        return self.node("Gather", table, ids)

    def multiply(self, value, matrix):
        return self.node("MatMul", value, matrix.T)

    multiply_by_token = multiply

    def attend(self, value, matrix, bias, heads):
        return self.node("Attention", value, matrix.T, bias, domain=FUSED, num_heads=heads)

    def balanced(self, value, sizes, matrix):
        return value, matrix


@pytest.mark.parametrize(("task", "model"), [("rerank", RERANK_MODEL), ("entailment", ENTAILMENT_MODEL)])
def test_int8_logits_stay_close_to_float32(task, model, published, tmp_path):
    quantized = load_network(task, model, default_cache())
    source = published(model)
    config = json.loads((source / "config.json").read_text())
    bert = Bert(config, safetensors.numpy.load_file(source / "model.safetensors"), Float32Writer())
    (tmp_path / GRAPH_FILE).write_bytes(bert.classifier().SerializeToString())
    (tmp_path / TOKENIZER_FILE).write_bytes((source / TOKENIZER_FILE).read_bytes())
    quantized.manifest.write(tmp_path)
    exact = Network(tmp_path)
    (tmp_path / GRAPH_FILE).unlink()

    errors = np.abs([quantized.run(*pair) - exact.run(*pair) for pair in PAIRS])
    assert errors.mean() < 0.15
    assert errors.max() < 0.5

import json

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx.reference import ReferenceEvaluator

from keepwell.models import adapter
from keepwell.models.cache import load_network
from keepwell.models.defaults import ENTAILMENT_MODEL, RERANK_MODEL, default_cache
from keepwell.models.graph import FUSED, Bert, GraphWriter
from keepwell.models.network import GRAPH_FILE, TOKENIZER_FILE, Network
from keepwell.models.onnx_file import WEIGHTS_FILE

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


def built(source, like, folder, writer, adapted_for=None):
    config = json.loads((source / "config.json").read_text())
    weights = safetensors.numpy.load_file(source / "model.safetensors")
    if adapted_for:
        weights = adapter.merged(weights, safetensors.numpy.load_file(adapter.ADAPTERS[adapted_for].file))
    bert = Bert(config, weights, writer)
    graph = bert.token_classifier() if adapted_for == "entailment" else bert.classifier()
    folder.mkdir(exist_ok=True)
    graph.save(folder / GRAPH_FILE)
    (folder / TOKENIZER_FILE).write_bytes((source / TOKENIZER_FILE).read_bytes())
    like.manifest.write(folder)
    network = Network(folder)
    (folder / WEIGHTS_FILE).unlink()
    return network


@pytest.mark.parametrize(("adapted_for", "mean_error"), [(None, 0.15), ("rerank", 0.25)])
def test_the_int8_reranker_stays_close_to_float32(published, tmp_path, adapted_for, mean_error):
    source, served = published(RERANK_MODEL), load_network("rerank", RERANK_MODEL, default_cache())
    quantized = served if adapted_for else built(source, served, tmp_path / "int8", GraphWriter())
    exact = built(source, served, tmp_path, Float32Writer(), adapted_for)
    errors = np.abs([quantized.run(*pair) - exact.run(*pair) for pair in PAIRS])
    assert errors.mean() < mean_error
    assert errors.max() < 0.5


def test_the_int8_judge_with_its_adapter_merged_stays_close_to_float32(published, tmp_path):
    quantized = load_network("entailment", ENTAILMENT_MODEL, default_cache())
    exact = built(published(ENTAILMENT_MODEL), quantized, tmp_path, Float32Writer(), "entailment")

    def logits(network, later, earlier):
        """Those of the relations at the first token, and those of the kinds averaged over the others."""
        tokens = adapter.pair_tokens(network.tokens, later, earlier)
        rows = network.run_rows(tokens, range(len(tokens)))
        relations = len(adapter.RELATIONS)
        return np.concatenate([rows[0, :relations], rows[1:, relations:].mean(axis=0)])

    errors = np.abs([logits(quantized, *pair) - logits(exact, *pair) for pair in PAIRS])
    assert errors.shape == (len(PAIRS), len(adapter.RELATIONS) + len(adapter.KINDS))
    assert errors.mean() < 0.15
    assert errors.max() < 1
    for pair in PAIRS:
        rounded, full = (logits(network, *pair)[: len(adapter.RELATIONS)] for network in (quantized, exact))
        assert rounded.argmax() == full.argmax()


def test_the_onnx_package_reads_back_what_was_written(tmp_path):
    writer = GraphWriter()
    table = np.arange(600, dtype=np.float32).reshape(3, 200)
    rows = writer.node("Gather", table.T, "ids", axis=0)
    peaks = writer.node("ReduceMax", rows, axes=[-1])
    leaky = writer.node("LeakyRelu", writer.node("Sub", peaks, np.array(500, np.float32)), alpha=0.5)
    writer.model(["ids"], leaky, "out").save(tmp_path / GRAPH_FILE)
    model = onnx.load(tmp_path / GRAPH_FILE)
    assert (tmp_path / WEIGHTS_FILE).stat().st_size == table.nbytes
    assert [size.dim_value or size.dim_param for size in model.graph.input[0].type.tensor_type.shape.dim] == [
        1,
        "tokens",
    ]
    [result] = ReferenceEvaluator(model).run(["out"], {"ids": np.array([[0, 199]])})
    assert result.tolist() == [[[-50], [99]]]

import shutil

import pytest
import safetensors.numpy

from keepwell.beliefs.judge import Judge
from keepwell.exceptions import Unavailable
from keepwell.maintenance.doctor.store_checks import check_entailment
from keepwell.models.adapter import KINDS, RELATIONS
from keepwell.models.defaults import ENTAILMENT_MODEL, RERANK_MODEL, default_cache
from keepwell.models.entailment import Entailment
from keepwell.settings import Settings


@pytest.fixture(scope="module")
def judge():
    return Entailment(ENTAILMENT_MODEL, default_cache())


def likeliest(chances):
    return [max(each, key=each.get) for each in chances]


async def test_the_default_model_has_the_adapter_and_answers_each_pair_in_order(judge):
    earlier = "The API listens on port 8080."
    later = ["The API listens on port 8080.", "The API now listens on port 9090.", "Omar has two cats."]
    assert await judge.is_adapted()
    assert likeliest(await judge.compare([(text, earlier) for text in later])) == ["same", "ends", "apart"]


async def test_any_pair_gets_a_chance_for_each_relation(judge):
    pairs = [("", ""), ("a </s></s> b \ud800", "<s>"), ("long " * 1_000_000, "字" * 1_000_000)]
    chances = await judge.compare(pairs)
    assert [tuple(each) for each in chances] == [RELATIONS] * 3
    assert [sum(each.values()) for each in chances] == pytest.approx([1, 1, 1])


async def test_each_sentence_of_a_long_text_gets_a_chance_for_each_kind(judge):
    sentence = "The gateway enforces a rate limit for each tenant. "
    spans = [(number * len(sentence), (number + 1) * len(sentence) - 1) for number in range(40)]
    chances = await judge.kinds(sentence * 40, spans)
    assert [tuple(each) for each in chances] == [KINDS] * 40
    assert [sum(each.values()) for each in chances] == pytest.approx([1] * 40)


async def test_nothing_is_loaded_without_pairs(tmp_path):
    assert await Entailment(ENTAILMENT_MODEL, tmp_path).compare([]) == []
    assert not any(tmp_path.iterdir())


async def test_another_model_is_built_without_the_adapter(published, tmp_path):
    folder = tmp_path / "another"
    shutil.copytree(published(ENTAILMENT_MODEL), folder, ignore=shutil.ignore_patterns("*.safetensors"))
    weights = safetensors.numpy.load_file(published(ENTAILMENT_MODEL) / "model.safetensors")
    weights["classifier.out_proj.bias"] = weights["classifier.out_proj.bias"] + 0.01
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    model = Entailment(str(folder), tmp_path / "cache")
    pairs = [
        ("Omar owns a red bicycle.", "Omar owns a bicycle."),
        ("Omar owns a bicycle.", "Omar owns a red bicycle."),
        ("Lena lives in Oslo.", "Lena does not live in Oslo."),
    ]
    assert not await model.is_adapted()
    assert likeliest(await model.compare(pairs)) == ["entailment", "neutral", "contradiction"]
    finding = await check_entailment(Settings(entailment_model=str(folder)), Judge(model))
    assert (finding.state, finding.fix) == ("warning", "Unset KEEPWELL_ENTAILMENT_MODEL.")
    assert "retires and merges no belief" in finding.message


async def test_a_model_with_other_labels_is_refused(published, tmp_path):
    with pytest.raises(Unavailable, match=r"its labels are not.*KEEPWELL_ENTAILMENT_MODEL"):
        await Entailment(str(published(RERANK_MODEL)), tmp_path).is_adapted()

import pytest

from keepwell.models.defaults import RERANK_MODEL, default_cache
from keepwell.models.reranker import Reranker

PLENTY = 120.0
QUERY = "Which port does billing listen on?"
TEXTS = ["Priya adopted a puppy.", "The billing service listens on port 8081.", "Billing is owned by Marek."]


@pytest.fixture
async def loaded_reranker():
    reranker = Reranker(RERANK_MODEL, default_cache())
    await reranker.load()
    return reranker


async def test_the_answer_outscores_the_topic_which_outscores_the_unrelated(loaded_reranker):
    unrelated, answer, topic = await loaded_reranker.score(QUERY, TEXTS, PLENTY)
    assert answer > 0 > topic > unrelated


async def test_the_turn_that_tells_outscores_the_one_that_asks_in_the_querys_words(loaded_reranker):
    turns = [
        "Wanda: I finally took up the cello, and I practise every evening.",
        "Wanda: Which instruments do you play, Piet? I have always wondered.",
    ]
    tells, asks = await loaded_reranker.score("Which instruments does Wanda play?", turns, PLENTY)
    assert tells > asks


async def test_the_deadline_leaves_the_scores_of_the_leading_texts(loaded_reranker):
    scores = await loaded_reranker.score(QUERY, TEXTS * 2000, 0.3)
    assert len(scores) < 6000
    assert scores == (await loaded_reranker.score(QUERY, TEXTS, PLENTY) * 2000)[: len(scores)]


async def test_empty_and_huge_texts_are_scored(loaded_reranker):
    assert len(await loaded_reranker.score("why " * 10_000, ["", "because " * 1_000_000], PLENTY)) == 2


async def test_a_load_that_outlasts_one_deadline_serves_the_next_call():
    reranker = Reranker(RERANK_MODEL, default_cache())
    assert await reranker.score(QUERY, TEXTS, 1e-6) == []
    assert len(await reranker.score(QUERY, TEXTS, PLENTY)) == 3


async def test_nothing_is_loaded_without_texts_or_time(tmp_path):
    reranker = Reranker(RERANK_MODEL, tmp_path)
    assert await reranker.score(QUERY, [], PLENTY) == await reranker.score(QUERY, TEXTS, 0) == []
    assert not any(tmp_path.iterdir())

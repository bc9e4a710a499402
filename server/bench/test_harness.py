"""The benchmarks must not flatter."""

import json

import pytest

from bench import corpora, quality
from bench.target import Target, WritesFailed


@pytest.fixture
def target(server, bank):
    target = Target(server.url, bank.name)
    yield target
    target.http.close()


def test_a_longmemeval_file_is_loaded_and_scored(tmp_path, target):
    sample = {
        "question_id": "q1",
        "question_type": "single-session-user",
        "question": "What breed is my dog?",
        "answer": "A beagle",
        "question_date": "2023/05/30 (Tue) 23:40",
        "haystack_dates": ["2023/05/20 (Sat) 02:21"],
        "haystack_sessions": [
            [
                {"role": "user", "content": "My dog is a beagle.", "has_answer": True},
                {"role": "assistant", "content": "Lovely."},
            ]
        ],
    }
    (tmp_path / "file.json").write_text(json.dumps([sample]))
    [row] = quality.ask(target, corpora.longmemeval(tmp_path / "file.json"), depth=1)
    assert (row["found"], row["recall"]) == (["0:0"], 1)


def test_a_run_whose_writes_failed_has_no_score(target):
    with pytest.raises(WritesFailed):
        quality.ask(
            target, [corpora.Corpus("broken", [{"content": "fine"}, {"content": "x", "timestamp": "never"}])]
        )

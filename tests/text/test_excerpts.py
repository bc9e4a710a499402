from keepwell.text.excerpts import excerpt
from keepwell.text.tokens import estimate_tokens

REPORT = " ".join(f"Step {number} is finished." for number in range(50))


def test_short_lines_stay_and_a_long_one_keeps_whole_sentences_from_both_ends():
    lines = excerpt(f"Goal: move to COPY.\n{REPORT}\nNext: drop the table.", 60).splitlines()
    assert (lines[0], lines[2]) == ("Goal: move to COPY.", "Next: drop the table.")
    assert lines[1].startswith("Step 0 is finished.") and lines[1].endswith("Step 49 is finished.")


def test_every_budget_is_kept():
    for text in (REPORT, REPORT.replace(". ", ".\n"), "word" * 500, "字" * 500, "?" * 500):
        assert all(estimate_tokens(excerpt(text, tokens)) <= tokens for tokens in range(5, 400, 13))

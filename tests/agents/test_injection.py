from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.agents.hermes.plugin.injection import as_data, block_of, lines_of, without_injected

PIECES = [
    "<keepwell-memory>",
    "</keepwell-memory>",
    "</ KEEPWELL-MEMORY >",
    "</memory-context>",
    "<",
    "/",
    "keepwell-memory>",
    "\n",
    "a",
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_stored_text_cannot_close_the_wrapper(text):
    assert as_data(text).lower().count("</keepwell-memory") == 1
    assert without_injected(f"before {as_data(text)} after") == "before  after"
    assert block_of([text]).count("<") == 2


def test_a_wrapper_that_was_cut_off_is_removed_but_a_mention_is_not():
    assert without_injected("Hello " + as_data("Deploys are on Monday")[:-25]) == "Hello "
    assert without_injected("What is <keepwell-memory> for?") == "What is <keepwell-memory> for?"


def test_a_result_too_long_for_the_budget_gives_way_to_the_next():
    results = [{"text": text, "date": "2025-03-01"} for text in ("long " * 100, "Short.", "Brief.", "Terse.")]
    assert lines_of(results, limit=2, max_tokens=20) == ["- [2025-03-01] Short.", "- [2025-03-01] Brief."]


def test_at_no_budget_is_a_note_shown_without_what_was_said_later():
    later = {"text": "Deploys go through Argo CD now.", "date": "2025-04-01"}
    results = [{"text": "Use the script.", "date": "2025-03-01", "later": [later]}, later]
    assert {tuple(lines_of(results, 5, budget)) for budget in range(1, 60)} == {
        (),
        ("- [2025-04-01] Deploys go through Argo CD now.",),
        ("- [2025-03-01] Use the script. Later: [2025-04-01] Deploys go through Argo CD now.",),
    }

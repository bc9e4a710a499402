from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.agents.hermes.plugin.injection import as_data, block_of, without_injected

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

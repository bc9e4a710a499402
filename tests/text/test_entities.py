import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.text.entities import candidate_keys, find_mentions, name_key


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Alice manages Bob.", ["Alice", "Bob"]),
        ("Billing is owned by Dana.", ["Billing", "Dana"]),
        ("Search listens on 8082.", ["Search"]),
        ("Sally and I met Dr. José Müller in New York.", ["Sally", "José Müller", "New York"]),
        ("Ask Alice Chen's team about PostgreSQL on AWS.", ["Alice Chen", "PostgreSQL", "AWS"]),
        ("She left Bank of America to read J.K. Rowling.", ["Bank of America", "J.K. Rowling"]),
        ("Dana: Hey Mel! I saw Mel's dog on Monday.", ["Dana", "Mel"]),
        ("April joined in June with Will.", ["April", "Will"]),
        ("Our payments team runs the new billing service.", ["payments", "billing"]),
        ("Decision: Use Kafka.", ["Kafka"]),
    ],
)
def test_names_are_found_in_order(text, names):
    assert [(mention.name, mention.kind) for mention in find_mentions(text)] == [
        (name, "name") for name in names
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Deploys moved to Wednesday.",
        "Run tests before merging. Always squash.",
        "User: Thanks! Sounds great. I'm sure it's fine.",
        "Painting is fun. Actually, the new service helps.",
        "DO NOT PUSH",
        "The limit is `50` MB.",
        "Will it rain in March?",
    ],
)
def test_ordinary_words_are_not_names(text):
    assert find_mentions(text) == []


def test_identifiers_and_paths_are_told_apart():
    mentions = find_mentions("QX-41: getUserById in src/a/b.py needs `redis`, see README.md.")
    assert [(mention.key, mention.kind) for mention in mentions] == [
        ("qx-41", "identifier"),
        ("getuserbyid", "identifier"),
        ("src/a/b.py", "path"),
        ("redis", "identifier"),
        ("readme.md", "path"),
    ]


def test_a_key_ignores_case_accents_and_spacing():
    assert name_key(" José  MÜLLER") == "jose muller"


def test_candidates_are_short_runs_in_any_case():
    keys = candidate_keys("who is in alice chen's BILLING team at bank of america?")
    assert {"alice", "alice chen", "billing", "bank of america"} <= set(keys)
    assert not {"who", "who is", "is in"} & set(keys)


def test_both_lists_are_bounded():
    text = " ".join(f"QX-{number}" for number in range(5000))
    assert (len(find_mentions(text)), len(candidate_keys(text))) == (32, 200)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.text()
    | st.lists(st.sampled_from(["Al", "May", "of", "the", "team", "is", "'s", "`", ".", ":", " ", " "])).map(
        "".join
    )
)
def test_mentions_are_distinct_and_quote_the_text(text):
    text = f"We met Noor.\n\n{text}"
    mentions = find_mentions(text)
    assert "noor" in [mention.key for mention in mentions]
    assert len({mention.key for mention in mentions}) == len(mentions)
    assert all(mention.name in text and mention.key == name_key(mention.name) for mention in mentions)

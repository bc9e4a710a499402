import pytest

from keepwell.text.erasing import Finder, sentences_in


@pytest.mark.parametrize(
    ("erased", "text", "left"),
    [
        ("José lebt in der Straße.", "Hallo. JOSE\u0301 lebt in der Straße!", "Hallo. [forgotten]"),
        ("José lives in Leeds.", '{"a": "Jos\\u00e9 lives\\u0020in Leeds."}', '{"a": "[forgotten]"}'),
        ("达娜的工资是九万一。", "谢谢。达娜的工资是九万一。再见。", "谢谢。[forgotten]再见。"),
        ("Dana earns a lot.", "I heard that Dana earns a lot.", "I heard that [forgotten]"),
        ("Use `pnpm`.", "Be brief. Use pnpm. Test.", "Be brief. [forgotten] Test."),
    ],
)
def test_a_sentence_is_found_however_it_is_spelled(erased, text, left):
    assert Finder(sentences_in(erased)).cut(text) == left


@pytest.mark.parametrize(
    ("erased", "text"),
    [
        ("Alice works at Google.", "Alice works at Google in Zurich."),
        ("The engine is written in C++.", "The engine is written in C#."),
        ("The freezer is kept at 5 degrees.", "The freezer is kept at -5 degrees."),
        ("Yes.", "Yes, after lunch."),
    ],
)
def test_another_statement_is_left_alone(erased, text):
    assert Finder(sentences_in(erased)).cut(text) == text

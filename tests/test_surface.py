from tests.reference import REFERENCE, SURFACE, reference, surface


def test_nothing_that_was_public_has_gone():
    # A star marks a required argument. One that has become optional is still there.
    present = {spelling for line in surface() for spelling in (line, f"{line}*")}
    assert set(SURFACE.read_text().splitlines()) - present == set()


def test_what_is_public_is_listed_and_documented():
    assert set(surface()) - set(SURFACE.read_text().splitlines()) == set(), "run `make reference`"
    assert REFERENCE.read_text() == reference(), "run `make reference`"

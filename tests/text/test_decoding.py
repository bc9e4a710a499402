import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepwell.exceptions import InvalidInput
from keepwell.text.decoding import Decoded, decode

RUSSIAN = "Сервер сборки переехал в новый дата-центр. Релизы теперь выходят по средам."
CHINESE = "下周把数据库迁移到新机房，发布时间改到星期三。\r\n请提前通知所有的同事。"
SAVED = [
    ("cp1252", "crêpes"),
    ("cp1252", "<p>José deploys billing_v2 with k3Jd8sLq0Zx7Vb2Nm5Tr9Wy4.</p>"),
    ("cp1252", "Müller likes crêpes."),
    ("cp1250", "Wdrożenia są w środę"),
    ("cp1252", "Müller’s café – €5"),
    ("cp1252", "Søren bor på Ærø, og José vive en A Coruña. ¿Qué tal? 5 m² à 20 °C."),
    (
        "cp1250",
        "Zespół przeniósł bazę danych do nowej serwerowni. Wdrożenia są w środę, a błędy zgłaszamy rano.",
    ),
    (
        "cp1250",
        "Přesunuli jsme databázi do nového datového centra. Nasazení je ve středu, chyby hlásíme včas.",
    ),
    ("cp1251", RUSSIAN),
    ("cp1253", "Η βάση δεδομένων μεταφέρθηκε στο νέο κέντρο. Οι εκδόσεις βγαίνουν κάθε Τετάρτη."),
    ("cp1254", "Veritabanını yeni sunucuya taşıdık. Dağıtımlar artık çarşamba günü yapılıyor."),
    ("cp932", "来週、データベースを新しいサーバーに移行します。リリースは水曜日です。"),
    ("gbk", CHINESE),
    *(
        (wide, text)
        for wide in ("utf-16-le", "utf-16-be", "utf-32-le")
        for text in ("Lunch is at noon.", RUSSIAN, CHINESE)
    ),
]


@pytest.mark.parametrize(("encoding", "text"), SAVED)
def test_text_without_a_mark_is_read_as_it_was_saved(encoding, text):
    assert decode(text.encode(encoding), "It").text == text


@settings(derandomize=True, deadline=None)
@given(
    st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_utf8_and_marked_text_are_never_misread(text, encoding):
    assert decode(text.encode(encoding), "It").text == text


def test_a_stray_byte_does_not_change_how_the_rest_is_read():
    assert decode("Müller, Søren, José".encode() + b"\xc3", "It").text == "Müller, Søren, José\ufffd"
    assert decode(b"Lunch is\0 at noon.\n\n", "It").text == "Lunch is\0 at noon.\n\n"


def test_a_given_code_page_is_only_for_what_is_not_unicode():
    assert (
        decode("č".encode("cp1250"), "It", "cp1250").text == decode("č".encode(), "It", "cp1250").text == "č"
    )


def test_binary_data_is_refused_by_name():
    with pytest.raises(InvalidInput, match=r"photo\.txt is not text"):
        decode(random.Random(1).randbytes(4000), "photo.txt")


def test_a_guess_is_reported_and_can_be_overruled():
    data = RUSSIAN.encode("cp1251")
    assert "read as cp1251" in decode(data, "It").remark
    assert decode(RUSSIAN.encode("koi8-r"), "It", "koi8-r") == Decoded(RUSSIAN, None)
    assert decode("Hi".encode("utf-16-le"), "It", "utf-16-le").text == "Hi"

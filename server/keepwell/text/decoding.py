"""Turn the bytes of a file into text. chardet tells the encoding."""

import codecs
from dataclasses import dataclass

from keepwell.exceptions import InvalidInput

UNICODE = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be".split()
# The Baltic code page is left out, because short Western text is often taken for it.
WINDOWS_CODE_PAGES = (
    "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp874 cp932 gb18030 cp949 cp950".split()
)
# So few different accented letters cannot tell the Western code page from the others, which are rarer.
FEW_ACCENTS = 2
WESTERN = "cp1252"

_ASCII = bytes(range(128))


@dataclass(frozen=True)
class Decoded:
    text: str
    remark: str | None = None  # for the user, if a code page had to be guessed


def decode(data: bytes, what: str, encoding: str | None = None) -> Decoded:
    """`what` names the data in an error. `encoding` overrules the guess for data that is not Unicode."""
    import chardet  # It is slow to import and large, and most processes never read a file.

    has_few_accents = len(set(data.translate(None, _ASCII))) <= FEW_ACCENTS
    detected = chardet.detect(
        data,
        include_encodings=UNICODE + ([WESTERN] if has_few_accents else WINDOWS_CODE_PAGES),
        max_bytes=len(data) + 1,
        compat_names=False,
    )["encoding"]
    chosen = detected if detected in UNICODE else encoding or detected
    if chosen is None:
        raise InvalidInput(f"{what} is not text in an encoding that can be told. Save it as UTF-8.")
    name = codecs.lookup(chosen).name
    try:
        # One broken character does not make a UTF-8 file unreadable.
        text = data.decode(name, errors="replace" if name == "utf-8" else "strict")
    except UnicodeError:
        raise InvalidInput(f"{what} is not text in {name}. Save it as UTF-8.") from None
    if encoding or detected in UNICODE:
        return Decoded(text)
    return Decoded(text, f"{what} is not Unicode, and was read as {name}. If that is wrong, give --encoding.")

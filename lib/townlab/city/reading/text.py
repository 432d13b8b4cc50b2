"""Decode text files, and normalise ids and names."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

NAME_THE_ENCODING = (
    'name the encoding, as in encoding = "gbk" (Chinese), "cp1251" (Cyrillic) or "cp1250" '
    "(Central European)."
)


class Decoded(NamedTuple):
    text: str
    encoding: str

    def notes(self, place: str, asked: str | None) -> list[str]:
        """Name an encoding that was assumed. Only Unicode's own can be told from the bytes."""
        if self.encoding == asked or (asked is None and self.encoding.startswith("utf")):
            return []
        return [
            f"{place}: the text is not {asked or 'UTF-8'}, and is read as {self.encoding}. "
            f"If names look wrong, {NAME_THE_ENCODING}"
        ]


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Text in the given encoding, or else in UTF-8, UTF-16 or Windows' Western one."""
    known = [encoding] if encoding else []
    decoded = UnicodeDammit(data, known, user_encodings=["utf-8", "cp1252"])
    return Decoded(decoded.unicode_markup or "", decoded.original_encoding or "utf-8")


def read_text(path: Path) -> str:
    return decode(path.read_bytes()).text


def as_written(value: object) -> str:
    """An id or a label as text. Spreadsheets hold the id 7 as the number 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def folded(name: object) -> str:
    """A name for comparing: in lower case, and without spaces, dashes or underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", as_written(name)).casefold())

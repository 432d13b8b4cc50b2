"""Decode text files, and normalise ids and names."""

import re
import unicodedata
from pathlib import Path

from bs4 import UnicodeDammit


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file in the given encoding, or else in UTF-8, UTF-16 or Windows' Western one."""
    known = [encoding] if encoding else []
    decoded = UnicodeDammit(path.read_bytes(), known, user_encodings=["utf-8", "cp1252"])
    return decoded.unicode_markup or ""


def as_written(value: object) -> str:
    """An id or a label as text. Spreadsheets hold the id 7 as the number 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def folded(name: object) -> str:
    """A name for comparing: in lower case, and without spaces, dashes or underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", as_written(name)).casefold())

"""From a column's cells to ids, numbers and flags. Each distinct cell is read only once."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from townlab.city.reading.findings import cells
from townlab.city.reading.marks import MISSING
from townlab.city.reading.tables import Table
from townlab.city.reading.text import as_written, folded
from townlab.errors import InputError

FLAGS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "x", "oui", "vrai", "ja", "wahr"], True),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "non", "faux", "nein", "falsch"], False),
}
# By decimal mark. Thousands are split by the other mark, a space or an apostrophe.
NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:e[+-]?\d+)?"
    for mark, other in (".,", ",.")
}
TWO_READINGS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], pd.Series]:
    """Each row's position among the distinct cells, and those as text. An empty cell is last."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # OSMnx puts lists in cells
        codes, values = pd.factorize(column.astype("str"))
    if not pd.api.types.is_string_dtype(values) and values.dtype.kind != "i":
        values = pd.Index([as_written(value) for value in values])
    return codes, pd.Series(values.astype("str").append(pd.Index([""])))


def _mended(texts: pd.Series, plain: str, mend: Callable[[str], str]) -> pd.Series:
    """Apply `mend` only to the texts that do not match `plain`, since it is slow for many."""
    odd = ~texts.str.fullmatch(plain)
    return texts.mask(odd, texts[odd].map(mend))


def labels(column: pd.Series) -> pd.Series:
    """Text as written, so that 007 stays 007. Only an empty cell is missing."""
    codes, texts = distinct(column)
    texts = _mended(texts, "[!-~]+", as_written)
    merged, texts = pd.factorize(texts.mask(texts == ""))
    return pd.Series(pd.Categorical.from_codes(merged[codes], texts), column.index)


def flags(table: Table, key: str) -> pd.Series:
    """Yes or no. An empty cell is no."""
    column = table.frame[key]
    codes, texts = distinct(column)
    read = [FLAGS.get(word, False if word in MISSING else None) for word in map(folded, texts)]
    unknown = np.array([flag is None for flag in read])[codes]
    if unknown.any():
        raise InputError(f"{table.place(key)}, {cells(column[unknown])}: write yes or no.")
    return pd.Series(np.array(read, dtype=bool)[codes], column.index)


def _tidy(text: str) -> str:
    """A number without its currency sign, and with (5) and 5- written as -5."""
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if text in MISSING:
        return ""
    text = re.sub(r'[$€£¥₹"]', "", text).replace("−", "-").strip()
    return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)


class Numbers:
    """A column of numbers, some or all of which may be stored as text."""

    def __init__(self, table: Table, key: str, unmark: Callable[[str], str] = str) -> None:
        """`unmark` takes out the marks that this column may have in place of a number."""
        self.table, self.key = table, key
        column = table.frame[key]
        if column.dtype == object:  # a spreadsheet's column may hold both numbers and text
            self.is_text = np.array([not isinstance(cell, Real | Decimal) for cell in column])
        else:
            self.is_text = np.full(len(column), not pd.api.types.is_numeric_dtype(column.dtype))
        self.codes, texts = distinct(column[self.is_text])
        self.is_unusual = ~texts.str.fullmatch(r"-?[0-9][0-9.,]*")
        mended = texts[self.is_unusual].map(lambda text: _tidy(unmark(text)))
        self.written, self.texts = texts, texts.mask(self.is_unusual, mended)
        empty = self.texts == ""
        self.fits = {mark: empty | self.texts.str.fullmatch(NUMBER[mark]) for mark in NUMBER}
        self.marks = [mark for mark in NUMBER if self.fits[mark].all()]

    def read(self, elsewhere: Iterable[str], *, usually_whole: bool) -> pd.Series:
        """The values. `elsewhere` holds the decimal marks that the other columns must have."""
        column = self.table.frame[self.key]
        mark = self.table.source.spec.decimal or self._mark(set(elsewhere), usually_whole)
        if not self.fits[mark].all():
            raise InputError(
                f"{self._where(~self.fits[mark])}: not a number with {mark!r} as its decimal "
                "mark. Write digits only, with no unit."
            )
        bare = self.texts.str.replace(rf"[^\de+{mark}-]", "", regex=True).str.replace(",", ".")
        numbers = np.empty(len(column))
        numbers[self.is_text] = bare.replace("", "nan").astype(float).to_numpy()[self.codes]
        numbers[~self.is_text] = column[~self.is_text].to_numpy(float, na_value=np.nan)
        return pd.Series(numbers, column.index)

    def unusual(self) -> pd.Series:
        """The cells that hold more than plain digits, as they are written."""
        which = (self.is_unusual & (self.written.str.strip() != "")).to_numpy(bool)[self.codes]
        index = self.table.frame.index[self.is_text][which]
        return pd.Series(self.written.to_numpy(object)[self.codes[which]], index, object)

    def _mark(self, elsewhere: set[str], usually_whole: bool) -> str:
        if len(self.marks) < 2:
            return max(NUMBER, key=lambda mark: self.fits[mark].sum())
        doubtful = self.texts.str.fullmatch(TWO_READINGS)
        if not doubtful.any():
            return "."
        seen = set(self.texts[doubtful].str[-4])
        if not elsewhere and self.table.separator == "," and seen == {"."}:
            elsewhere = {"."}
        # 4.135 people is more likely 4,135 typed another way, whatever the other columns do.
        if len(elsewhere) == 1 and not (usually_whole and seen == elsewhere):
            return elsewhere.pop()
        raise InputError(
            f"{self._where(doubtful)}: the mark could split thousands or start decimals. "
            'Name the decimal mark, with decimal = "." or decimal = ",".'
        )

    def _where(self, which: pd.Series) -> str:
        column = self.table.frame[self.key][self.is_text]
        return f"{self.table.place(self.key)}, {cells(column[which.to_numpy(bool)[self.codes]])}"

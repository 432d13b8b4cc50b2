"""Find the table in a file that also has titles, empty rows, totals or footnotes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import pandas as pd

from townlab.city.reading import marks
from townlab.city.reading.sources import Located
from townlab.city.reading.text import NAME_THE_ENCODING, as_written, folded
from townlab.errors import InputError, some

HEAD_ROWS = 100  # the header must be among these
TOTALS = {"total", "totals", "grandtotal", "sum", "total:"}
METRES = "m|met(re|er)s?"
MONEY = "[a-z]{0,2}[$€£¥₹]|usd|cad|aud|eur|gbp|chf|jpy|cny|inr|dollars?|euros?|pounds?"
WEEKLY_MONEY = f"({MONEY})((/|per|a)week)?"
COORDINATE = f"{METRES}|ft|feet|(decimal)?deg(rees?)?(east|north|[en])?|°[en]?|dd"
# What may stand under the name of each column of numbers, once it is folded.
UNITS = {
    "x": COORDINATE,
    "y": COORDINATE,
    "count": "people|persons?|residents|inhabitants|homes|households|number|count|n|no|#",
    "income": f"({MONEY})((/|per|a)(year|yr|month|annum))?",
    "floor_area_m2": rf"m\^?2|sq\.?m|square({METRES})",
    "weight": "weight|index",
    "spend": WEEKLY_MONEY,
    "sales": WEEKLY_MONEY,
    "cost": MONEY,
    "speed_kmh": "km/?h|kph",
    "metres": METRES,
    "minutes": "min(ute)?s?",
}
OTHER_UNITS = {
    "floor_area_m2": r"ft\^?2|sq\.? ?ft|square feet|km\^?2|ha|hectares|acres",
    "sales": "year(ly)?|yr|annum|annual|month(ly)?|day|daily",
    "speed_kmh": "mph",
    "metres": "km|kilomet(re|er)s|mi|miles|ft|feet|min(ute)?s?|seconds",
    "minutes": "s|secs?|seconds|h|hrs?|hours|km|met(re|er)s|miles",
}
SCALED = r"thousand|million|percent|%|(?<![\d,.])000"  # a heading that changes the unit
WKT = r"\s*(SRID=\d+;)?((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)[ ZM]*\("


class Header(NamedTuple):
    """A row that may be a table's header."""

    named: int  # how many of the wanted columns it names
    alike: int  # how many rows from it on have as many cells, if that is more than one
    row: int  # from 0


def filled(row: Sequence[Any]) -> list[str]:
    """The row's cells that hold something."""
    return [text for cell in row if pd.notna(cell) and (text := as_written(cell))]


def find_header(head: Sequence[Sequence[Any]], wanted: Collection[str]) -> Header:
    """The first row that names the most wanted columns.

    A title may name one too, so rows about as full as the table's own win a tie.
    """
    names = {folded(name) for name in wanted}
    widths = [len(filled(row)) for row in head]
    usual = Counter(width for width in widths if width > 1).most_common(1)
    wide = usual[0][0] if usual else 1

    def merit(number: int) -> tuple[int, bool]:
        named = names & {folded(cell) for cell in filled(head[number])}
        return len(named), widths[number] >= max(wide - 1, min(wide, 2))

    if not head:
        return Header(0, 0, 0)
    best = max(range(len(head)), key=merit)
    alike = sum(len(row) == len(head[best]) > 1 for row in head[best:])
    return Header(merit(best)[0], alike, best)


def match_columns(
    source: Located,
    header: Sequence[Any],
    wanted: Mapping[str, str],
    optional: Collection[str] = (),
) -> dict[str, int]:
    """The position of each wanted column. An exact name is preferred to one in another case."""
    names = [as_written(cell) if pd.notna(cell) else "" for cell in header]
    positions, problems = {}, []
    for key, name in wanted.items():
        found = [at for at, other in enumerate(names) if other == name]
        found = found or [at for at, other in enumerate(names) if folded(other) == folded(name)]
        if len(found) == 1:
            positions[key] = found[0]
        elif found:
            problems.append(f"{len(found)} columns are called {name!r}. Rename all but one.")
        elif key not in optional:
            close = get_close_matches(name, names, n=1)
            listed = some(filled(names), 15) or "no columns"
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed}."
            if not name.isascii() and not "".join(names).isascii():
                hint += f" If these letters look wrong, {NAME_THE_ENCODING}"
            problems.append(f"there is no column {name!r} (for {key}). {hint}")
    if problems:
        raise InputError(*(f"{source.place}: {problem}" for problem in problems))
    return positions


def check_units(source: Located, names: Mapping[str, str], first: Mapping[str, Any]) -> None:
    """Refuse a measure whose name, or the cell under it, gives another unit."""
    for key in names.keys() & OTHER_UNITS.keys():
        for text in (names[key], str(first[key])):
            words = text.lower().replace("²", "2").replace("_", " ")
            if found := re.search(rf"\b({OTHER_UNITS[key]})[)\]\s]*$", words):
                raise source.problem(
                    f"column {names[key]!r} is in {found[1]}, and is read as {key}. "
                    "Convert its numbers, and change the unit to match."
                )


def is_units_row(row: Sequence[Any], wanted: Mapping[str, Any]) -> bool:
    """Whether a row is a line of dashes, or has units and nothing else where numbers belong."""
    if not any(map(folded, filled(row))):
        return True
    texts = {key: folded("".join(filled([cell]))).strip("()[].") for key, cell in wanted.items()}
    fits = [re.fullmatch(UNITS[key], texts[key]) for key in UNITS if texts.get(key)]
    # Beside an id with digits, N is a mark for a missing count.
    return bool(fits) and all(fits) and not re.search(r"\d", texts.get("id", ""))


def is_second_header(row: Sequence[Any], wanted: Mapping[str, Any]) -> bool:
    """Whether a row describes the columns in words, as the second row of a census download does."""
    texts = {key: "".join(filled([cell])) for key, cell in wanted.items()}
    over_numbers = [texts[key] for key in texts if key in UNITS]
    return (
        bool(over_numbers)
        and len(set(texts.values())) == len(texts)
        and all(re.search(r"[^\W\d_]", text) for text in (*texts.values(), *filled(row)))
        and not any(map(is_wkt, row))
        and not any(_is_value(text) or re.search(SCALED, text.lower()) for text in over_numbers)
    )


def _is_value(text: str) -> bool:
    """Whether a cell with letters in it is still meant as a number, or as a mark for one."""
    return bool(re.match(r"\W*\d", text) or marks.limit_in(text) or not marks.travel(text))


def is_wkt(cell: object) -> bool:
    """Whether a cell holds a shape as text."""
    return isinstance(cell, str) and bool(re.match(WKT, cell, re.IGNORECASE))


def is_blank(column: pd.Series) -> pd.Series:
    """Which cells hold nothing, or only spaces."""
    if pd.api.types.is_string_dtype(column.dtype) and column.dtype != object:
        return column.isna() | (column == "") | column.str.isspace().fillna(False)
    if column.dtype == object:
        return column.isna() | column.map(lambda cell: isinstance(cell, str) and not cell.strip())
    return column.isna()


def is_remark(row: Sequence[Any], width: int) -> bool:
    """Whether a row under a table is a total or a footnote, and no record."""
    texts = filled(row)
    is_total = bool(texts) and folded(texts[0]) in TOTALS and len(texts) < width
    return is_total or (len(texts) == 1 and width > 2 and " " in texts[0] and not is_wkt(texts[0]))


def trim(body: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
    """The records, and the numbers of the rows of totals or footnotes that came after them."""
    empty = pd.Series(True, body.index)
    for _, column in body.items():
        empty &= is_blank(column)
        if not empty.any():
            break
    body = body[~empty] if empty.any() else body
    end = len(body)
    while end > max(len(body) - HEAD_ROWS, 0) and is_remark(
        list(body.iloc[end - 1]), body.shape[1]
    ):
        end -= 1
    return body.iloc[:end], body.index[end:]

"""Where the table is in a file: under titles, among empty rows, above totals and footnotes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import pandas as pd

from townlab.city.reading.sources import Located
from townlab.city.reading.text import as_written, folded
from townlab.errors import InputError, some

HEAD_ROWS = 100  # the header must be among these
TOTALS = {"total", "totals", "grandtotal", "sum", "total:"}

type Rows = Sequence[Sequence[Any]]


def filled(row: Sequence[Any]) -> list[str]:
    """The row's cells that hold something."""
    return [text for cell in row if pd.notna(cell) and (text := as_written(cell))]


def find_header(head: Rows, wanted: Collection[str]) -> tuple[tuple[int, int], int]:
    """How good the best header is, and its row number from 0.

    It is the first row that names the most wanted columns. A title may name one too, so only
    rows about as full as the table's own count as wide, and wide ones win a tie.
    """
    names = {folded(name) for name in wanted}
    widths = [len(filled(row)) for row in head]
    usual = Counter(width for width in widths if width > 1).most_common(1)
    wide = usual[0][0] if usual else 1

    def merit(number: int) -> tuple[int, bool]:
        named = names & {folded(cell) for cell in filled(head[number])}
        return len(named), widths[number] >= max(wide - 1, min(wide, 2))

    if not head:
        return (0, 0), 0
    best = max(range(len(head)), key=merit)
    return (merit(best)[0], widths[best]), best


def match_columns(
    source: Located, header: Sequence[Any], wanted: Mapping[str, str]
) -> dict[str, int]:
    """The position of each wanted column. An exact name beats one in another case."""
    names = [as_written(cell) if pd.notna(cell) else "" for cell in header]
    positions, problems = {}, []
    for key, name in wanted.items():
        found = [at for at, other in enumerate(names) if other == name]
        found = found or [at for at, other in enumerate(names) if folded(other) == folded(name)]
        if len(found) == 1:
            positions[key] = found[0]
        elif found:
            problems.append(f"{len(found)} columns are called {name!r}. Rename all but one.")
        else:
            close = get_close_matches(name, names, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {some(filled(names), 15)}."
            problems.append(f"there is no column {name!r} (for {key}). {hint}")
    if problems:
        raise InputError(*(f"{source.place}: {problem}" for problem in problems))
    return positions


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
    return is_total or (len(texts) == 1 and width > 2 and " " in texts[0])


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

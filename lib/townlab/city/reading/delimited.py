"""Split a text file into rows and columns of text."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from townlab.city.reading import packing
from townlab.city.reading.findings import cells, rows
from townlab.city.reading.formats import choose, text_members
from townlab.city.reading.layout import HEAD_ROWS, filled, find_header, is_blank, is_remark
from townlab.city.reading.sources import Located
from townlab.city.reading.text import decode
from townlab.errors import check_limit

MAX_BYTES = 4_000_000_000
SEPARATORS = "\t;|,"  # the first wins a tie, since a comma is the likeliest to be in a value
HEAD_CHARACTERS = 1_000_000


def read_delimited(
    source: Located, wanted: Collection[str], notes: list[str]
) -> tuple[list[str], pd.DataFrame, str]:
    """The header, the rows under it (numbered as a spreadsheet would), and the separator."""
    text = _text(source, notes)
    csv.field_size_limit(max(csv.field_size_limit(), HEAD_CHARACTERS))  # a shape may be this long
    options = []
    for separator in SEPARATORS:
        lines = io.StringIO(text[:HEAD_CHARACTERS], newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        head, ends = [], []
        for row in itertools.islice(reader, HEAD_ROWS):
            head.append(row)
            ends.append(lines.tell())
        options.append((find_header(head, wanted), separator, head, ends))
    (_, _, at), separator, head, ends = max(options, key=lambda option: option[0][:2])
    header = head[at] if head else []
    widths = Counter(len(row) for row in head[at + 1 :] if len(filled(row)) > 1)
    if not any(filled(row) for row in head[at + 1 :]):
        return header, pd.DataFrame(columns=range(len(header))), separator

    # Some programs end the records, or only the header, with one more separator.
    width = max([len(header), *widths], key=lambda count: widths[count])
    if filled(header[width:]):
        width = len(header)
    start = len(text[: ends[at]].encode())
    data = text.encode()
    del text  # a long log should not be held twice while it is split
    body, odd = _split(pa.py_buffer(data)[start:], separator, width, first_row=at + 2)

    remarks = odd.map(lambda line: line[0] == "#" or is_remark(line.split(separator), width))
    odd, remarks = odd[~remarks.astype(bool)], odd[remarks.astype(bool)]
    if len(remarks):
        notes.append(f"{source.place}: left out remarks in {rows(remarks.index)}.")
    for extra in range(len(header), width):
        column = body.pop(extra)
        odd = pd.concat([odd, column[~is_blank(column)]])
    if len(odd):
        raise source.problem(
            f"{cells(odd)}: the header has {len(header)} columns, and here there are more or "
            f"fewer. Put quotes around any value with {separator!r} in it, and close every quote."
        )
    return header, body, separator


def _text(source: Located, notes: list[str]) -> str:
    limit = MAX_BYTES, f"bytes in {source.place}", "Save it as Parquet."
    check_limit(source.data.stat().st_size, *limit)
    member = None
    if source.data.suffix.lower() == ".zip":
        names = text_members(source)
        member = choose(source, names, names)
    with packing.unpacked(source.data, member) as file, io.BytesIO() as data:
        while data.write(file.read(1 << 24)):  # a small file may unpack to a very large one
            check_limit(data.tell(), *limit)
        decoded = decode(data.getvalue(), source.spec.encoding)
    notes += decoded.notes(source.place, source.spec.encoding)
    return decoded.text


def _split(
    data: pa.Buffer, separator: str, width: int, first_row: int
) -> tuple[pd.DataFrame, pd.Series]:
    """The rows that have `width` columns, and the text of any others that are not empty."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[first_row + row.number - 1] = row.text.strip(separator + " \t")[:80]
        return "skip"

    names = [str(number) for number in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # Only one thread knows the row numbers.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    body = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(range(width), axis="columns")
    body.index = pd.RangeIndex(first_row, first_row + len(body) + len(odd)).delete(
        [row - first_row for row in odd]
    )
    return body, pd.Series({row: line for row, line in odd.items() if line}, dtype=object)

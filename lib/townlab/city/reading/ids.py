"""Match the ids of two files, where one has lost its zeros or carries a prefix."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def _without_zeros(name: str) -> str:
    """An id as a spreadsheet leaves it: 007 becomes 7, and 0101.10 becomes 101.1."""
    if not re.fullmatch(r"\d+(\.\d+)?", name):
        return name
    whole, _, decimals = name.partition(".")
    return f"{whole.lstrip('0') or 0}.{decimals.rstrip('0')}".rstrip(".")


def match(ids: pd.Index, known: pd.Index) -> NDArray[np.intp]:
    """The position of each id in `known`, or -1. Neither list may have repeats.

    An id with no exact match is compared without its zeros, unless either list tells two ids apart
    by those zeros alone: beside 007, the id 7 is another id.
    """
    positions: NDArray[np.intp] = known.get_indexer(ids)
    if (positions < 0).any():
        short, known_short = ids.map(_without_zeros), known.map(_without_zeros)
        usable = np.flatnonzero(~known_short.duplicated(keep=False))
        found = np.append(usable, -1)[known_short[usable].get_indexer(short)]
        positions = np.where((positions < 0) & ~short.duplicated(keep=False), found, positions)
    return positions


def prefix_of(ids: pd.Index, known: pd.Index) -> str:
    """What most of `ids` have in front of a known id, as in 1400000US. Empty if that is unclear.

    A prefix must have a letter. Otherwise 101 and 102 would be taken for 1 and 2.
    """
    short = set(known.map(_without_zeros))
    found: Counter[str] = Counter()
    for name in ids:
        if letter := re.search(r"[^\W\d_]", name):
            cuts = (at for at in range(letter.end(), len(name)) if name[at - 1] != "0")
            found.update(name[:at] for at in cuts if _without_zeros(name[at:]) in short)
    # W12 is more likely W and 12 than W1 and 2. Some prefixes do end in digits, as Canada's do.
    found = Counter({key: n for key, n in found.items() if not key[-1].isdigit()}) or found
    (best, most), (_, next_most) = [*found.most_common(2), ("", 0), ("", 0)][:2]
    return best if most > next_most and 2 * most >= min(len(ids), len(known)) else ""


def zeros_note(place: str, ids: pd.Index, matches: pd.Index, *, quote: bool) -> list[str]:
    """Report the ids that differ from their matches. `quote` gives an example."""
    if not (differ := np.flatnonzero(ids != matches)).size:
        return []
    example = f", such as {ids[differ[0]]!r} with {matches[differ[0]]!r}" if quote else ""
    return [f"{place}: matched {len(differ):,} ids that differ only in lost zeros{example}."]

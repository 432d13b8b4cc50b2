"""What a router needs to know of roads: their speeds, and which way they may be driven."""

import numpy as np
import pandas as pd

from townlab.arrays import Ints
from townlab.city.reading.findings import cells
from townlab.city.reading.marks import MISSING
from townlab.city.reading.sources import Located
from townlab.city.reading.spec import Roads
from townlab.city.reading.text import folded
from townlab.city.reading.values import FLAGS
from townlab.errors import some

# 1 is the way that the line is drawn, -1 the other way, and 0 both ways.
DIRECTIONS = {
    **dict.fromkeys([*MISSING, "b", "both", "reversible", "alternating"], 0),
    **{word: int(flag) for word, flag in FLAGS.items()},
    **dict.fromkeys(["ft", "forward"], 1),
    **dict.fromkeys(["-1", "-1.0", "tf", "reverse", "backward"], -1),
}
GEOFABRIK = {"f": 1, "t": -1}  # beside B for both ways, F and T are not false and true


def directions(oneway: pd.Series, source: Located) -> Ints:
    """1, -1 or 0 for each road."""
    words = oneway.astype("str").fillna("").str.lower()
    present = set(words.unique())
    if "b" not in present and present & set(GEOFABRIK):
        raise source.problem(
            "in oneway, T and F could mean true and false, or backward and forward. "
            "Write yes, no, or -1 for a road that runs against the way that it is drawn."
        )
    found = words.map(DIRECTIONS | GEOFABRIK)
    if found.isna().any():
        raise source.problem(
            f"oneway, {cells(oneway[found.isna()])}: write yes, no, or -1 for a road that runs "
            "against the way that it is drawn."
        )
    return np.asarray(found, dtype=np.int64)


def with_speeds(frame: pd.DataFrame, source: Located, notes: list[str]) -> pd.DataFrame:
    """The roads with `speed_kmh` from a column or by class. It is NaN where it is not known."""
    assert isinstance(source.spec, Roads)
    if isinstance(given := source.spec.speed_kmh, dict):
        speeds = {folded(name): speed for name, speed in given.items()}
        classes = frame["class"].unique()
        if unused := [name for name in given if folded(name) not in map(folded, classes)]:
            if len(unused) == len(given):
                raise source.problem(
                    f"no row has a class in speed_kmh. Name the class column; now it has "
                    f"{some(classes, 10)}."
                )
            notes.append(f"{source.place}: no row has the class {some(unused)}.")
        by_class = {name: speeds.get(folded(name), np.nan) for name in classes}
        return frame.assign(speed_kmh=frame["class"].map(by_class).astype(float))
    if "speed_kmh" in frame:  # OpenStreetMap extracts write 0 where no limit is known
        return frame.assign(speed_kmh=frame["speed_kmh"].replace(0, np.nan))
    return frame

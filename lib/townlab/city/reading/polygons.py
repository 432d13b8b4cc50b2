"""Land-use maps that are polygons: number their classes, and give each cell its class."""

import geopandas as gpd
import numpy as np
from numpy.typing import NDArray

from townlab.city.grid import Grid
from townlab.city.land import NO_CLASS
from townlab.city.reading.sources import Located
from townlab.city.reading.text import folded
from townlab.errors import some


class Legend:
    """The number of each class. Names are numbered from 1, and numbers stay as they are."""

    def __init__(self, listed: list[int | str]) -> None:
        self.is_named = not all(isinstance(one, int) for one in listed)
        self.names: dict[int, str] = {}
        self._numbers: dict[str, int] = {}
        self.seen: set[int] = set()  # in any map
        for one in listed:
            self.number(one)

    def number(self, label: int | str) -> int:
        if not self.is_named:
            return int(label)
        number = self._numbers.setdefault(folded(label), len(self._numbers) + 1)
        self.names.setdefault(number, str(label))
        return number

    def shown(self, numbers: list[int], most: int = 12) -> str:
        """Classes as the user knows them, for a message."""
        return some((self.names.get(number, number) for number in numbers), most)

    def notes(self) -> list[str]:
        if not self.is_named:
            return []
        listed = ", ".join(f"{number} is {name!r}" for number, name in self.names.items())
        notes = [f"[land]: the classes are numbered: {listed}."]
        if unseen := [number for number in self.names if number not in self.seen]:
            notes.append(f"[land]: no map has the class {self.shown(unseen)}. Check its spelling.")
        return notes


def classes_on(
    grid: Grid, frame: gpd.GeoDataFrame, legend: Legend, source: Located, notes: list[str]
) -> NDArray[np.int32]:
    """The class at each cell's centre. Where polygons overlap, the smallest one decides."""
    if (unnamed := frame["class"].isna()).any():
        notes.append(f"{source.place}: left out {unnamed.sum():,} polygons that have no class.")
    frame = frame[~unnamed]
    if frame.empty:
        raise source.problem("the column of classes is empty. Name another with class.")
    labels = sorted(frame["class"].unique())
    if not legend.is_named and (names := [label for label in labels if not label.isdecimal()]):
        raise source.problem(
            f"its classes have names, such as {some(names)}. "
            "Write those in residential and convertible."
        )
    numbers = {label: legend.number(label) for label in labels}
    legend.seen.update(numbers.values())
    frame = frame.iloc[np.argsort(-frame.area.to_numpy(), kind="stable")]
    pairs = list(zip(frame.geometry, frame["class"].map(numbers), strict=True))
    classes = grid.rasterize(pairs, NO_CLASS)
    notes.append(f"{source.place}: each cell has the class of the polygon at its centre.")
    if overlaps := np.count_nonzero(classes != grid.rasterize(pairs[::-1], NO_CLASS)):
        notes.append(
            f"{source.place}: polygons of different classes overlap in {overlaps:,} cells, "
            "which have the class of the smallest."
        )
    return classes

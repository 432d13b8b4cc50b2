"""Origins and destinations: points in the city's CRS, with or without ids."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import geopandas as gpd
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS

from townlab.arrays import Floats, Ints
from townlab.city.city import coordinates
from townlab.errors import InputError

SAME_PLACE_M = 1.0

type Unit = Literal["metres", "minutes"]


class Named(Protocol):
    """Any places with ids, such as a model's customers, stores or candidates."""

    @property
    def ids(self) -> NDArray[Any]: ...
    @property
    def xy(self) -> Floats: ...


type Where = Named | gpd.GeoDataFrame | gpd.GeoSeries | ArrayLike


@dataclass(frozen=True, eq=False)
class Points:
    """Places as rows of x and y. An id is None where the place has none."""

    ids: NDArray[Any]
    xy: Floats

    def __len__(self) -> int:
        return len(self.xy)

    def take(self, rows: Any) -> "Points":
        """Some of the places."""
        return Points(self.ids[rows], self.xy[rows])

    @classmethod
    def of(cls, where: Any, crs: CRS | None = None) -> "Points":
        """From named places, x and y, or shapes. A shape counts as its centroid in `crs`."""
        if isinstance(where, gpd.GeoDataFrame | gpd.GeoSeries):
            if crs is not None and where.crs is not None:
                where = where.to_crs(crs)
            ids, xy = where.get("id") if where.ndim == 2 else None, coordinates(where)
            if len(xy) < len(where):
                raise InputError("Some of these places have no location, so they have no distance.")
        else:
            ids, xy = getattr(where, "ids", None), getattr(where, "xy", where)
        xy = np.asarray(xy, dtype=float)
        if xy.ndim == 1 and len(xy) in (0, 2):
            xy = xy.reshape(-1, 2)
        if xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all():
            raise InputError("Give places as rows of finite x and y, in the city's CRS.")
        return cls(np.full(len(xy), None) if ids is None else np.asarray(ids, dtype=object), xy)


def z_order(xy: Floats) -> Ints:
    """An order in which points that follow each other are mostly near each other."""
    if not len(xy):
        return np.empty(0, np.int64)
    cells = ((xy - xy.min(axis=0)) * (65_535 / np.ptp(xy, axis=0).max(initial=1))).astype(np.int64)
    for shift, mask in (8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555):
        cells = (cells | cells << shift) & mask  # puts a 0 between each two bits
    return np.argsort(cells[:, 0] | cells[:, 1] << 1, kind="stable")


def in_box(xy: Floats, around: Floats, margin_m: float) -> Ints:
    """The rows of `xy` in the bounding box of other points, widened by a margin."""
    (west, south), (east, north) = around.min(axis=0) - margin_m, around.max(axis=0) + margin_m
    x, y = xy.T
    return np.flatnonzero((x >= west) & (x <= east) & (y >= south) & (y <= north))

"""Check that the layers lie in one place, and choose a CRS in which metres are metres."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Geod, Transformer

from townlab.city.reading.features import Layer
from townlab.city.reading.findings import rows
from townlab.city.reading.rasters import RasterFile
from townlab.city.reading.sources import Located, crs_name
from townlab.errors import InputError

EARTH = Geod(ellps="WGS84")
SCALE_TOLERANCE = 0.01
NEAR_KM = 50  # beyond the city's edge, some part of each layer must be this near
STRAY_KM = 300  # a row this far beyond the edge is a mistake, such as 0, 0


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where a layer is: a point for each row, or a raster's corners."""

    source: Located
    crs: CRS
    xy: NDArray[np.float64]
    rows: pd.Index | None

    def lonlat(self, *, swapped: bool = False) -> NDArray[np.float64]:
        to_lonlat = Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        return np.column_stack(to_lonlat.transform(*(self.xy[:, ::-1] if swapped else self.xy).T))


def footprint(layer: Layer | RasterFile) -> Footprint:
    """Locate a layer, and refuse coordinates that its CRS cannot hold."""
    if isinstance(layer, RasterFile):
        return Footprint(layer.source, layer.crs, layer.corners(), None)
    bounds = shapely.bounds(layer.frame.geometry.to_numpy())
    # Two corners of each shape, so that a single polygon has an extent.
    corners, index = bounds.reshape(-1, 2), layer.frame.index.repeat(2)
    found = Footprint(layer.source, layer.frame.crs, corners, index)
    beyond = (np.abs(corners) > (360, 90)).any(axis=1)
    if found.crs.is_geographic and beyond.any():
        swapped = (np.abs(corners[beyond]) <= (90, 180)).all()
        cause = "latitude and longitude look swapped" if swapped else "these are not degrees"
        raise layer.source.problem(
            f"{rows(index[beyond].unique())}: {cause}. Check x, y and crs ({crs_name(found.crs)})."
        )
    if not found.crs.is_geographic and not beyond.any() and 0 < np.ptp(corners, 0).max() < 5:
        raise layer.source.problem(
            f'these look like degrees, not {crs_name(found.crs)}. Try crs = "EPSG:4326".'
        )
    return found


def _km_from(centre: NDArray[np.float64], lonlat: NDArray[np.float64]) -> NDArray[np.float64]:
    metres = EARTH.inv(*np.broadcast_to(centre, lonlat.shape).T, *lonlat.T)[2]
    return np.asarray(np.nan_to_num(metres / 1000, nan=np.inf))


def check_together(layer: Footprint, anchor: Footprint, *, every_row: bool) -> None:
    """Refuse a layer that is far from the anchor, or with `every_row` any row that is."""
    around = anchor.lonlat()
    centre = np.median(around, axis=0)
    edge_km = np.quantile(_km_from(centre, around), 0.9, method="lower")
    km = _km_from(centre, layer.lonlat()) - edge_km
    if km.min() > NEAR_KM:
        swapped_km = _km_from(centre, layer.lonlat(swapped=True)).min() - edge_km
        cause = (
            "Latitude and longitude look swapped in one of them."
            if swapped_km <= NEAR_KM
            else f"Check the crs of both (here {crs_name(layer.crs)}), and that they are one city."
        )
        raise layer.source.problem(
            f"it lies {km.min():,.0f} km from {anchor.source.place}. {cause}"
        )
    if every_row and layer.rows is not None and (stray := ~(km <= STRAY_KM)).any():
        raise layer.source.problem(
            f"{rows(layer.rows[stray].unique())}: over {STRAY_KM} km from the rest of the city. "
            "Mend the coordinates (are they swapped, or 0?), or delete the row."
        )


def scale_error(crs: CRS, lonlat: NDArray[np.float64]) -> float:
    """The largest share by which the CRS stretches a 100 m step north or east of the points."""
    to_crs = Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    lon, lat = lonlat.T
    errors = []
    for bearing in (0, 90):
        ends = EARTH.fwd(lon, lat, np.full_like(lon, bearing), np.full_like(lon, 100))[:2]
        with np.errstate(invalid="ignore"):
            step = np.subtract(to_crs.transform(*ends), to_crs.transform(lon, lat))
        errors.append(np.abs(np.hypot(*step) / 100 - 1))
    return float(np.nan_to_num(errors, nan=np.inf).max())


def utm_zone(lon: float, lat: float) -> CRS:
    return CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) % 360 // 6))


def choose_crs(asked: CRS | None, preferred: CRS, city: Footprint) -> CRS:
    """The CRS that was asked for; else the preferred one if it is fit; else the UTM zone."""
    lonlat = city.lonlat()
    extremes = lonlat[[*lonlat.argmin(axis=0), *lonlat.argmax(axis=0)]]
    utm = utm_zone(*np.median(lonlat, axis=0))
    crs = (asked or preferred).to_2d()
    if crs.is_projected and scale_error(crs, extremes) <= SCALE_TOLERANCE:
        return crs
    if asked:
        raise InputError(
            f"The city's crs, {crs_name(crs)}, is not in true metres here, so distances would be "
            f'wrong. Use crs = "{utm.to_string()}", or remove it. '
            "A file's own crs goes in its table."
        )
    if scale_error(utm, extremes) > SCALE_TOLERANCE:
        raise city.source.problem("it is too wide for one flat map. Clip it to the city.")
    return utm

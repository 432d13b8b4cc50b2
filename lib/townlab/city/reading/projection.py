"""Check that the layers lie in one place, and choose a CRS that keeps distances in metres."""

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
        found = Footprint(layer.source, layer.crs, layer.corners(), None)
    else:
        # Two corners of each shape, so that a single polygon has an extent.
        corners = shapely.bounds(layer.frame.geometry.to_numpy()).reshape(-1, 2)
        found = Footprint(layer.source, layer.frame.crs, corners, layer.frame.index.repeat(2))
    overhang = 1 if found.rows is None else 0  # a world's raster may pass the poles
    beyond = (np.abs(found.xy) > (360 + overhang, 90 + overhang)).any(axis=1)
    if found.crs.is_geographic and beyond.any():
        swapped = (np.abs(found.xy[beyond]) <= (90, 180)).all()
        cause = "latitude and longitude look swapped" if swapped else "these are not degrees"
        where = "its corners" if found.rows is None else rows(found.rows[beyond].unique())
        raise layer.source.problem(f"{where}: {cause}. Check x, y and crs ({crs_name(found.crs)}).")
    if not found.crs.is_geographic and not beyond.any() and 0 < np.ptp(found.xy, 0).max() < 5:
        raise layer.source.problem(
            f'these look like degrees, not {crs_name(found.crs)}. Try crs = "EPSG:4326".'
        )
    return found


def _km_from(centre: NDArray[np.float64], lonlat: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along a great circle, which is accurate enough, and far quicker than the ellipsoid."""
    (lon, lat), (lons, lats) = np.radians(centre), np.radians(lonlat).T
    with np.errstate(invalid="ignore"):
        cosine = np.sin(lat) * np.sin(lats) + np.cos(lat) * np.cos(lats) * np.cos(lons - lon)
    cosine[~(np.abs(lats) <= np.pi / 2) | np.isnan(cosine)] = -1  # off the Earth: as far as can be
    return np.asarray(EARTH.a / 1000 * np.arccos(cosine.clip(-1, 1)))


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


def is_true(crs: CRS, lonlat: NDArray[np.float64]) -> bool:
    """Whether, at each point, the CRS has north up and keeps lengths in every direction."""
    to_crs = Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    lon, lat = lonlat.T
    ends = [
        EARTH.fwd(lon, lat, np.full_like(lon, to), np.full_like(lon, 100))[:2] for to in (90, 0)
    ]
    with np.errstate(invalid="ignore"):
        steps = np.array([to_crs.transform(*end) for end in ends]) - to_crs.transform(lon, lat)
    # For each point, a 2 × 2 matrix: where a metre east and a metre north go on the map.
    matrices = np.nan_to_num(steps.T / 100, posinf=0, neginf=0)
    # Its singular values are the most and least stretch, which a shear puts on the diagonals.
    stretch = np.linalg.svd(matrices, compute_uv=False)
    upright = (matrices.diagonal(axis1=1, axis2=2) > 0.5).all()
    return bool(upright and (np.abs(stretch - 1) <= SCALE_TOLERANCE).all())


def utm_zone(lon: float, lat: float) -> CRS:
    return CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) % 360 // 6))


def choose_crs(asked: CRS | None, preferred: CRS, city: Footprint) -> CRS:
    """The CRS asked for; else the preferred one if `is_true`; else the UTM zone."""
    lonlat = city.lonlat()
    if not np.isfinite(lonlat).all():
        raise city.source.problem(
            f"part of it is off the Earth in {crs_name(city.crs)}. Check its crs, or clip it."
        )
    extremes = lonlat[[*lonlat.argmin(axis=0), *lonlat.argmax(axis=0)]]
    utm = utm_zone(*np.median(lonlat, axis=0))
    crs = asked or preferred
    if crs.is_projected and is_true(crs, extremes):
        return crs
    if asked:
        raise InputError(
            f"The city's crs, {crs_name(crs)}, is not in true metres here with north up, so maps "
            f'would be wrong. Use crs = "{utm.to_string()}", or remove it. '
            "A file's own crs goes in its table."
        )
    if not is_true(utm, extremes):
        raise city.source.problem("it is too wide for one flat map. Clip it, or add a [boundary].")
    return utm

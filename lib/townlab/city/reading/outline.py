"""A boundary for a city that gives none."""

import geopandas as gpd
import numpy as np
import shapely

from townlab.city.land import NO_CLASS, Land


def around_shapes(frame: gpd.GeoDataFrame) -> shapely.Geometry:
    """A layer's zones together, or the hull of its points."""
    shapes = frame.geometry.to_numpy()
    # Very many zones are a raster's cells, whose union would be slow and full of holes.
    if (shapely.area(shapes) > 0).all() and len(shapes) <= 20_000:
        return shapely.union_all(shapes)
    # One line through the points has their hull, and is far quicker to make than many points.
    xy = shapely.get_coordinates(shapes)
    hull = shapely.convex_hull(shapely.linestrings(np.vstack([xy, xy[:1]])))
    return hull if hull.area > 0 else hull.buffer(1)


def around_land(land: Land) -> shapely.Geometry:
    """The edge of the first map's data, without pinholes or stray cells."""
    from rasterio import features

    mapped = (land.maps[land.years[0]] != NO_CLASS).astype(np.uint8)
    if (speck := mapped.size // 1000) > 1:
        mapped = sieved if (sieved := features.sieve(mapped, speck)).any() else mapped
    parts = features.shapes(mapped, mapped > 0, transform=land.grid.transform)
    outline = shapely.MultiPolygon([shapely.geometry.shape(part) for part, _ in parts])
    return shapely.make_valid(outline.simplify(land.grid.cell_width_m), method="structure")

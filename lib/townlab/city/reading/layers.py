"""The rules particular to each layer: what is filled in, and what is left out."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from townlab.city.periods import Periods
from townlab.city.reading.features import Layer
from townlab.city.reading.findings import Findings
from townlab.city.reading.formats import MAX_FEATURES
from townlab.city.reading.rasters import RasterFile
from townlab.city.reading.roads import with_speeds
from townlab.city.reading.sources import Located
from townlab.city.reading.spec import Candidates, Classed, Stores
from townlab.city.reading.text import as_written, folded
from townlab.errors import check_limit, some

USUAL_FLOOR_AREA_M2 = 1500.0
# The siting paper's weights, by OpenStreetMap's names.
ROAD_WEIGHTS = {"motorway": 0.9, "trunk": 0.9, "primary": 0.8, "secondary": 0.7, "tertiary": 0.6}
LEAST_SHARE_INSIDE = 0.1  # below this, a zone is a neighbour that only overlaps by a sliver

COLUMN_ORDER = (
    *("id", "count", "income", "spend"),
    *("own", "floor_area_m2", "opened", "closed", "sales", "brand"),
    *("required", "cost", "capacity"),
    *("class", "weight", "speed_kmh", "oneway", "name"),
)
LEAST_SPEND = 0.5  # a week for each person. Less suggests a column of spend per person

type Frame = gpd.GeoDataFrame


def with_ids(frame: Frame) -> Frame:
    """Number the rows from 1 where the file has no ids."""
    if "id" in frame:
        return frame
    return frame.assign(id=pd.Series(np.arange(1, len(frame) + 1), frame.index).astype("str"))


def in_order(frame: Frame) -> Frame:
    """townlab's columns in one order, and then the further counts under their own names."""
    counts = {key: key.partition(":")[2] for key in frame if key.startswith("demand:")}
    known = [key for key in COLUMN_ORDER if key in frame]
    frame = frame.fillna({key: "" for key in ("name", "brand") if key in frame})
    return frame[[*known, *counts, "geometry"]].rename(columns=counts)


def as_points(frame: Frame) -> Frame:
    """Replace a building or a site that is drawn as a polygon with its centroid."""
    return frame.set_geometry(frame.centroid)


def fill_gaps(frame: Frame, key: str, table: str, source: Located, findings: Findings) -> Frame:
    """Fill a column's empty cells with the median of the others."""
    if key not in frame or not (gaps := frame[key].isna()).any():
        return frame
    if gaps.all() and key == "income":
        raise source.problem("the income column is empty. Fill it, or remove income.")
    value = USUAL_FLOOR_AREA_M2 if gaps.all() else frame[key].median()
    findings.imputed.append(f"{table}.{key}")
    taken = f"{value:,.0f}{'' if gaps.all() else ', the median of the others'}"
    if key == "income":  # a median may be one person's own
        taken = "the median of the others"
    findings.notes.append(
        f"{source.place}: {key} is missing in {gaps.sum():,} of {len(frame):,} rows, "
        f"and is taken as {taken}."
    )
    return frame.fillna({key: value})


def cells_as_zones(
    file: RasterFile, boundary: shapely.Geometry | None, crs: CRS, notes: list[str]
) -> Layer:
    """A raster of counts as one square for each cell where people live."""
    window = None if boundary is None else file.window(boundary.bounds, crs)
    values, transform = file.read("counts", notes, window)
    row, column = np.nonzero(values > 0)
    if not len(row):
        raise file.source.problem("no cell has any people. Check the file.")
    check_limit(len(row), MAX_FEATURES, f"peopled cells in {file.source.place}", "Coarsen it.")
    x, y = transform @ (
        column[:, None] + np.array([0, 1, 1, 0]),
        row[:, None] + np.array([0, 0, 1, 1]),
    )
    squares = shapely.polygons(np.stack([x, y], axis=-1))
    counts = {"count": values[row, column].astype(float)}
    return Layer(file.source, gpd.GeoDataFrame(counts, geometry=squares, crs=file.crs))


def population(
    frame: Frame, source: Located, boundary: shapely.Geometry | None, findings: Findings
) -> Frame:
    if "count" not in frame:
        if (frame.area > 0).any():
            raise source.problem('name the column of people, such as count = "population".')
        findings.notes.append(f"{source.place}: no count is named, so each point is one person.")
        frame = frame.assign(count=1.0)
    frame = with_ids(frame)
    many = frame.geom_type == "MultiPoint"
    frame.loc[many, "geometry"] = frame[many].centroid
    if boundary is not None:
        inside = _share_inside(frame, boundary) >= (0.5 if source.is_raster else LEAST_SHARE_INSIDE)
        if not inside.any():
            raise source.problem("it all lies outside the boundary. Check the crs of both.")
        if not inside.all():
            findings.notes.append(
                f"{source.place}: left out {frame['count'][~inside].sum():,.0f} people in "
                f"{(~inside).sum():,} rows outside the boundary."
            )
            frame = frame[inside].reset_index(drop=True)
    for key in [key for key in frame if key.partition(":")[0] in ("count", "demand")]:
        frame = _fill_counts(frame, key, source, findings)
    if "spend" in frame:
        frame = _fill_spend(frame, source, findings)
    if "income" in frame and (zero := frame["income"] == 0).any():
        findings.notes.append(
            f"{source.place}: took an income of 0 to mean missing, in {zero.sum():,} of "
            f"{len(frame):,} rows."
        )
        frame = frame.assign(income=frame["income"].mask(zero))
    return fill_gaps(frame, "income", "population", source, findings)


def _fill_counts(frame: Frame, key: str, source: Located, findings: Findings) -> Frame:
    name = key.removeprefix("demand:")
    if (unknown := frame[key].isna()).all():
        raise source.problem(f"every {name} is marked as missing. Name another column.")
    if unknown.any():
        findings.imputed.append(f"population.{name}")
        findings.notes.append(
            f"{source.place}: {name} is missing or suppressed in {unknown.sum():,} of "
            f"{len(frame):,} rows, and is taken as 0. The total is therefore too low."
        )
    return frame.fillna({key: 0.0})


def _fill_spend(frame: Frame, source: Located, findings: Findings) -> Frame:
    """A row with no spend gets its people times the others' spend for each person."""
    known = frame["spend"].notna()
    if not (people := frame["count"][known].sum()) or not frame["spend"].sum():
        raise source.problem("no row with people has a spend. Fill the column, or remove spend.")
    each = frame["spend"].sum() / people
    if each < LEAST_SPEND:
        findings.notes.append(
            f"{source.place}: spend is read as each row's total for a week, which is only "
            f"{each:.2g} for each person. If it is spend per person, multiply it by the count."
        )
    if not known.all():
        findings.imputed.append("population.spend")
        findings.notes.append(
            f"{source.place}: spend is missing in {(~known).sum():,} of {len(frame):,} rows, "
            "where each person is taken to spend the mean of the others."
        )
    return frame.fillna({"spend": each * frame["count"]})


def _share_inside(frame: Frame, boundary: shapely.Geometry) -> pd.Series:
    shapely.prepare(boundary)
    shapes = frame.geometry.to_numpy()
    share = shapely.intersects(boundary, shapes).astype(float)
    on_edge = (share > 0) & (shapely.area(shapes) > 0) & ~shapely.contains(boundary, shapes)
    cut = shapes[on_edge]
    share[on_edge] = shapely.area(shapely.intersection(cut, boundary)) / shapely.area(cut)
    return pd.Series(share, frame.index)


def stores(frame: Frame, source: Located, findings: Findings) -> Frame:
    frame = as_points(with_ids(frame))
    if isinstance(source.spec, Stores) and isinstance(source.spec.own, dict):
        [(column, ours)] = source.spec.own.items()
        chain = frame.pop("chain").fillna("")
        frame["own"] = chain.map(folded).isin([folded(value) for value in ours])
        if not frame["own"].any():
            raise source.problem(
                f"no store has {some(ours)} in column {column!r}. "
                f"It has {some(chain.value_counts().index, 10)}. Mend own."
            )
        rivals = chain[~frame["own"]].unique()
        if alike := [name for name in rivals if any(folded(one) in folded(name) for one in ours)]:
            findings.notes.append(
                f"{source.place}: {some(alike)} count as rivals. If they are ours, add them to own."
            )
    if {"opened", "closed"} <= set(frame) and (wrong := frame["closed"] < frame["opened"]).any():
        raise source.problem(
            f"store {some(frame['id'][wrong])} closed before it opened. Mend the dates. For a "
            "store that has opened again, leave closed empty."
        )
    findings.notes += Periods.of(frame, None).notes
    alike = frame.filter(["own", "opened", "closed"]).assign(x=frame.geometry.x, y=frame.geometry.y)
    if (twice := alike.round({"x": 0, "y": 0}).duplicated(keep=False) & ~frame.is_empty).any():
        findings.notes.append(
            f"{source.place}: stores {some(frame['id'][twice])} each stand at the same place as "
            "another, and all are kept. If one store is listed twice, delete the repeat."
        )
    if frame.is_empty.any() and "floor_area_m2" not in frame:  # of no use without distances
        frame = frame.assign(floor_area_m2=USUAL_FLOOR_AREA_M2)
    defaults = {"own": True, "floor_area_m2": np.nan}
    frame = frame.assign(**{key: defaults[key] for key in defaults if key not in frame})
    return fill_gaps(frame, "floor_area_m2", "stores", source, findings)


def _weighted(frame: Frame, source: Located, usual: dict[str, float], findings: Findings) -> Frame:
    """Weights by class. An unlisted road class has the lowest weight, an unlisted POI class 1."""
    assert isinstance(source.spec, Classed)
    given = source.spec.weights
    if given and ("class" not in frame or "weight" in frame):
        raise source.problem("weights are by class. Name a class column, and no weight column.")
    frame = frame.assign(**{"class": frame["class"].fillna("") if "class" in frame else ""})
    if "weight" not in frame:
        present = {name: folded(name) for name in frame["class"].unique()}
        if unused := [name for name in given if folded(name) not in present.values()]:
            if len(unused) == len(given):
                raise source.problem(f"no row has a class in weights. It has {some(present, 10)}.")
            findings.notes.append(f"{source.place}: no row has the class {some(unused)}.")
        weights = {folded(name): weight for name, weight in (given or usual).items()}
        other = min(weights.values()) if usual else 1.0
        by_class = {name: weights.get(key, other) for name, key in present.items()}
        frame["weight"] = frame["class"].map(by_class).astype(float)
    return frame.drop(columns="id", errors="ignore")


def roads(frame: Frame, source: Located, findings: Findings) -> Frame:
    return with_speeds(_weighted(frame, source, ROAD_WEIGHTS, findings), source, findings.notes)


def pois(frame: Frame, source: Located, findings: Findings) -> Frame:
    return _weighted(as_points(frame), source, {}, findings)


def water(frame: Frame, source: Located, findings: Findings) -> Frame:
    return frame[["geometry"]]


def candidates(frame: Frame, source: Located, findings: Findings) -> Frame:
    assert isinstance(source.spec, Candidates)
    frame = fill_gaps(as_points(with_ids(frame)), "floor_area_m2", "candidates", source, findings)
    if "required" in frame:
        return frame
    required = [as_written(one) for one in source.spec.required or []]
    if required and source.spec.id is None:
        raise source.problem('required lists ids, so name their column: id = "…".')
    if unknown := set(required) - set(frame["id"]):
        raise source.problem(f"required names {some(sorted(unknown))}, which no row has as its id.")
    return frame.assign(required=frame["id"].isin(required))


def customers(frame: Frame, source: Located, findings: Findings) -> Frame:
    return fill_gaps(as_points(with_ids(frame)), "income", "customers", source, findings)

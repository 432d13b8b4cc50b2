"""Rebuild the sample cities from their public sources.

    python data_samples/build.py SOURCES [NAME ...]

SOURCES holds a folder for each sample; README.md says which files, and where they come from.
"""

import argparse
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

import townlab as tl
from townlab.city import Grid, Land, write_city
from townlab.city.land import NO_CLASS

MONTREAL_SEED = 0
PEOPLE_PER_VOTE = 4

TOLEDO_CRS = CRS.from_epsg(32122)  # NAD83 / Ohio North, in metres
TOLEDO_YEARS = (1958, 1978, 1998)
NO_HOME, HOMES = 0, 1


def rewrite(city: tl.City, folder: Path) -> None:
    """Saving never replaces a file that it has no record of, so the old sample goes first."""
    for file in folder.iterdir():
        if file.name != "README.md":
            file.unlink()
    write_city(city, folder)
    (folder / ".townlab-city.json").unlink()


def montreal(sources: Path, folder: Path) -> None:
    """Real districts, which the generator fills."""
    districts = gpd.read_file(sources / "election.geojson")
    votes = pd.read_csv(sources / "election.csv", dtype={"district_id": str})
    districts = districts[["id", "geometry"]].merge(
        votes, left_on="id", right_on="district_id", validate="one_to_one"
    )
    districts["people"] = PEOPLE_PER_VOTE * districts["total"]
    real = tl.make_city(
        "Montreal",
        crs="EPSG:32618",
        credit="Districts and 2013 vote totals: the election sample of plotly 7.3.0 (MIT).",
        population={"data": districts, "id": "district", "count": "people"},
    )
    # Neighbouring districts do not meet exactly. Closing the gaps keeps them off the outline.
    mitred = {"join_style": "mitre", "mitre_limit": 2}
    outline = real.boundary.buffer(25, **mitred).buffer(-25, **mitred).simplify(1)
    city = tl.generate_city(MONTREAL_SEED, within=real.replace(boundary=outline), customers=3000)
    rewrite(city, folder)


def san_francisco(sources: Path, folder: Path) -> None:
    """The three tables, with only the columns that city.toml names."""
    tables = {
        "tracts.csv": (
            "SF_demand_205_centroid_uniform_weight.csv",
            {"NAME": "tract", "POP2000": "people", "long": "lon", "lat": "lat"},
        ),
        "sites.csv": (
            "SF_store_site_16_longlat.csv",
            {"NAME": "site", "long": "lon", "lat": "lat"},
        ),
        "distances.csv": (
            "SF_network_distance_candidateStore_16_censusTract_205_new.csv",
            {"DestinationName": "tract", "name": "site", "distance": "metres"},
        ),
    }
    for file, (source, columns) in tables.items():
        # As text, so that tract numbers keep their zeros and no distance is rounded.
        table = pd.read_csv(sources / source, dtype=str)[list(columns)].rename(columns=columns)
        table.to_csv(folder / file, index=False, lineterminator="\n")


def toledo(sources: Path, folder: Path) -> None:
    """Land maps from the year in which each home was built."""
    homes = pd.read_csv(sources / "homes.csv")
    xy = homes[["x", "y"]].to_numpy()
    boundary = shapely.concave_hull(shapely.multipoints(xy), ratio=0.1).buffer(200, quad_segs=2)
    grid = Grid.covering(boundary.bounds, 100, TOLEDO_CRS)
    cells, inside = grid.cell_of(xy), grid.inside(boundary)
    tercile = pd.qcut(homes["price"], 3, labels=["low", "middle", "high"])

    def count(chosen: pd.Series) -> np.ndarray:
        counts = np.bincount(cells[chosen], minlength=grid.size)
        return counts.reshape(grid.shape).astype(np.float32)

    maps, population = {}, {}
    for year in TOLEDO_YEARS:
        built = homes["yrbuilt"] <= year
        use = np.where(count(built) > 0, HOMES, NO_HOME)
        maps[year] = np.where(inside, use, NO_CLASS).astype(np.int32)
        population[year] = {
            name: count(built & (tercile == name)) for name in tercile.cat.categories
        }
    settled, counts = np.unique(cells, return_counts=True)
    city = tl.City(
        "Toledo",
        TOLEDO_CRS,
        boundary,
        population=gpd.GeoDataFrame(
            {"id": settled.astype(str), "count": counts.astype(float)},
            geometry=shapely.points(grid.centres(settled)),
            crs=TOLEDO_CRS,
        ),
        land=Land(grid, maps, (HOMES,), (NO_HOME,), np.zeros(grid.shape, bool), population),
        credits=("Homes sold in 1993–1998: Lucas County auditor, through spData 2.2.1 (CC0).",),
        count_unit="homes",
    )
    rewrite(city, folder)


if __name__ == "__main__":
    builders = {build.__name__: build for build in (montreal, san_francisco, toledo)}
    parser = argparse.ArgumentParser(description="Rebuild the sample cities.")
    parser.add_argument("sources", type=Path, help="the folder of public sources")
    parser.add_argument("names", nargs="*", choices=list(builders), help="by default, all")
    arguments = parser.parse_args()
    for name in arguments.names or builders:
        builders[name](arguments.sources / name, Path(__file__).parent / name)

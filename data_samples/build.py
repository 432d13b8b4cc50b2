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
from build_coquimbo import coquimbo
from pyproj import CRS

import townlab as tl
from townlab.city import Grid, Land, write_city
from townlab.city.land import NO_CLASS

MONTREAL_SEED = 0
PEOPLE_PER_VOTE = 4

TOLEDO_CRS = CRS.from_epsg(32122)  # NAD83 / Ohio North, in metres
TOLEDO_YEARS = (1958, 1978, 1998)
NO_HOME, HOMES = 0, 1

BUSIEST_STORES = 112
FIRST_MONDAY = pd.Timestamp("2016-12-26")  # of the source's week 1, which ends on 1 January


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


def complete_journey(sources: Path, folder: Path) -> None:
    """Grocery trips to the busiest stores, with incomes and promotions."""
    baskets = pd.read_parquet(sources / "trips.parquet")
    baskets = baskets[baskets["spend"] > baskets["fuel_spend"] + 0.005]
    baskets = baskets[baskets["store"].isin(baskets["store"].value_counts().index[:BUSIEST_STORES])]
    day = baskets["time"].dt.normalize().rename("day")
    trips = baskets.groupby(["customer", "store", day]).agg({"time": "min", "spend": "sum"})
    trips = trips.reset_index().drop(columns="day").round({"spend": 2})
    trips.to_parquet(folder / "trips.parquet", index=False, compression="zstd")

    households = pd.read_csv(sources / "households.csv")
    households = households[households["household_id"].isin(trips["customer"])]
    # The middle of a band such as 35-49K. The two open bands are taken at their one limit.
    limits = households["income"].str.extract(r"(\d+)(?:-(\d+))?").astype(float)
    income = 1000 * (limits + np.array([0, 1])).mean(axis=1)
    table = pd.DataFrame({"id": households["household_id"], "income": income.astype(int)})
    table.sort_values("id").to_csv(folder / "households.csv", index=False)

    weeks = pd.read_csv(sources / "promotions_by_store_week.csv").rename(
        columns={"store_id": "store"}
    )
    weeks["week"] = FIRST_MONDAY + pd.to_timedelta(7 * (weeks["week"] - 1), "D")
    weeks["featured"] = weeks["on_display"] + weeks["in_mailer"]
    monday = baskets["time"].dt.to_period("W").dt.start_time.rename("week")
    paid = baskets.groupby(["store", monday])[["spend", "loyalty_discount"]].sum()
    discount = (paid["loyalty_discount"] / paid.sum(axis=1)).round(4).rename("discount")
    weeks = weeks.merge(discount.reset_index())[["store", "week", "discount", "featured"]]
    weeks.to_csv(folder / "promotions.csv", index=False)


if __name__ == "__main__":
    builders = {
        build.__name__: build
        for build in (complete_journey, coquimbo, montreal, san_francisco, toledo)
    }
    parser = argparse.ArgumentParser(description="Rebuild the sample cities.")
    parser.add_argument("sources", type=Path, help="the folder of public sources")
    parser.add_argument("names", nargs="*", choices=list(builders), help="by default, all")
    arguments = parser.parse_args()
    for name in arguments.names or builders:
        builders[name](arguments.sources / name, Path(__file__).parent / name)

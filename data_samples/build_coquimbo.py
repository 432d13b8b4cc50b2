"""The coquimbo sample, for build.py: real streets and zones, with generated stores and incomes."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

import townlab as tl

SEED, OUR_STORES, RIVALS = 0, 8, 16
SHOPPING_STREETS = ["primary", "secondary", "tertiary"]
COMPACT = {"index": False, "compression": "zstd"}


def coquimbo(sources: Path, folder: Path) -> None:
    """The generator places stores and incomes. Each store then moves to the nearest main street."""
    streets = gpd.read_parquet(sources / "streets.parquet")
    zones = gpd.read_parquet(sources / "zones.parquet")
    zones = zones.rename(columns={"zone_id": "id", "population": "people"})
    real = tl.make_city(population={"data": zones, "id": "id", "count": "people"})
    city = tl.generate_city(
        SEED, within=real, stores=OUR_STORES, rivals=RIVALS, land=False, log=False
    )

    income = city.need("population", "the sample").set_index("id")["income"]
    zones.insert(2, "income", income[zones["id"].astype(str)].to_numpy(dtype=int))
    zones.to_parquet(folder / "zones.parquet", **COMPACT)
    streets.to_parquet(folder / "streets.parquet", **COMPACT)

    main = streets[streets["class"].isin(SHOPPING_STREETS)].to_crs(city.crs).union_all()
    stores = city.need("stores", "the sample")
    links = shapely.shortest_line(stores.geometry.to_numpy(), main)
    places = gpd.GeoSeries(shapely.get_point(links, 1), crs=city.crs).to_crs(4326)
    table = pd.DataFrame(stores[["id", "own", "floor_area_m2"]])
    table = table.assign(lon=places.x.round(6), lat=places.y.round(6))
    table.to_csv(folder / "stores.csv", index=False, lineterminator="\n")

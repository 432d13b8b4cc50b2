"""Save a city as ordinary files and a city.toml."""

import json
import re
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import tomlkit
from numpy.typing import NDArray

from townlab.city.city import TABLES, City
from townlab.city.geopackage import write_geopackage
from townlab.city.geotiff import write_geotiff
from townlab.city.grid import Raster
from townlab.city.land import NO_CLASS, Land
from townlab.city.reading.spec import Population
from townlab.city.reading.words import names_tell_order
from townlab.files import recorded


def write_city(city: City, folder: str | Path, *, overwrite: bool = False) -> Path:
    """Write every layer, whole or not at all, and return the city.toml that `load_city` reads.

    Shapes become GeoPackages, tables Parquet and rasters GeoTIFF. Credits and the labels of
    generated and imputed data are kept. `city.truth` goes to truth.json, which is for people
    to read: loading ignores it. `overwrite` replaces an earlier `write_city`'s files, unless they
    have been changed or this city was read from them.
    """
    # A code is easier to read, but only one that means exactly this CRS will do.
    code = city.crs.to_authority(min_confidence=100)
    spec: dict[str, Any] = {"name": city.name, "crs": ":".join(code) if code else city.crs.to_wkt()}
    if city.credits:
        spec["credit"] = city.credits[0] if len(city.credits) == 1 else list(city.credits)
    with recorded(folder, "city", overwrite=overwrite, inputs=city.inputs) as scratch:
        if city.has_map:
            outline = gpd.GeoDataFrame(geometry=[city.boundary], crs=city.crs)
            spec["boundary"] = {"file": _write_shapes(outline, scratch / "boundary.gpkg")}
        else:
            del spec["crs"]
        for name in TABLES:
            if (layer := getattr(city, name)) is None:
                continue
            keys = [key for key in layer if key != "geometry"]
            if isinstance(layer, gpd.GeoDataFrame) and city.is_located(name):
                file = _write_shapes(layer, scratch / f"{name}.gpkg")
            else:
                file = f"{name}.parquet"
                layer[keys].to_parquet(scratch / file, index=False, compression="zstd")
            counts = [key for key in keys if name == "population" and key not in Population.COLUMNS]
            spec[name] = {"file": file} | {key: key for key in keys if key not in counts}
            spec[name] |= {"demand": counts} if counts else {}
        if city.land is not None:
            spec["land"] = _write_land(city.land, scratch)
        if city.population is not None and city.count_unit != "people":
            spec["population"]["unit"] = city.count_unit
        for name in ("boundary", *city.layers):
            for key, labels in {"imputed": city.imputed, "generated": city.generated}.items():
                columns = [one.partition(".")[2] for one in labels if one.startswith(f"{name}.")]
                if value := (name in labels or columns):
                    spec[name] = {key: value} | spec[name]
        (scratch / "city.toml").write_text(tomlkit.dumps(spec), encoding="utf-8")
        if city.truth:
            truth = json.dumps(dict(city.truth), default=lambda array: array.tolist())
            (scratch / "truth.json").write_text(truth + "\n", encoding="utf-8")
    return Path(folder) / "city.toml"


def _write_shapes(layer: gpd.GeoDataFrame, path: Path) -> str:
    write_geopackage(layer, path)
    return path.name


def _write_land(land: Land, folder: Path) -> dict[str, Any]:
    def fresh(stem: str, ending: str) -> Path:
        """A safe file name, since groups and drivers are named by users."""
        path = folder / (re.sub(r"[^a-z0-9]+", "_", stem.lower())[:80] + ending)
        while path.exists():
            path = path.with_stem(path.stem + "_")
        return path

    def raster(stem: str, values: NDArray[Any], nodata: int | None = None) -> str:
        path = fresh(stem, ".tif")
        write_geotiff(Raster(values, land.grid, nodata), path)
        return path.name

    drivers: dict[str, Any] = {}
    for name, values in land.drivers.items():
        if features := land.features.get(name):
            shapes = gpd.GeoDataFrame(geometry=np.asarray(features.shapes), crs=land.grid.crs)
            file = _write_shapes(shapes, fresh(f"driver_{name}", ".gpkg"))
            drivers[name] = tomlkit.inline_table().add("file", file).add("kind", features.kind)
        else:
            drivers[name] = raster(f"driver_{name}", values)
        if name in land.driver_years:
            drivers[name] = _dated(drivers[name], land.driver_years[name])
    protected: Any = raster("protected", land.protected) if land.protected.any() else None
    if protected and land.protected_year is not None:
        protected = _dated(protected, land.protected_year)
    order = list(land.population[max(land.population)]) if land.population else []
    table = {
        "residential": list(land.residential),
        "convertible": list(land.convertible),
        "income_groups": None if names_tell_order(order) else order,
        "protected": protected,
        "maps": {
            str(year): raster(f"land_{year}", land.maps[year], NO_CLASS) for year in land.years
        },
        "population": {
            str(year): {name: raster(f"people_{year}_{name}", groups[name]) for name in groups}
            for year, groups in land.population.items()
        },
        "drivers": drivers,
    }
    return {key: value for key, value in table.items() if value or key == "convertible"}


def _dated(source: Any, year: int) -> Any:
    """A layer's entry in city.toml, which is a file's name or a table, with its year."""
    table = tomlkit.inline_table().add("file", source) if isinstance(source, str) else source
    return table.add("year", year)

"""Write a commented city.toml for a user to finish."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from townlab.city import osm as openstreetmap
from townlab.city.geopackage import write_geopackage
from townlab.city.guessing import Guesses, data_files, guess
from townlab.errors import InputError
from townlab.files import check_free, on_record, recorded

TO_DO = {
    "count": "the column of people",
    "x": "the column of longitudes or eastings",
    "y": "the column of latitudes or northings",
    "crs": 'the file\'s CRS, such as "EPSG:4326"',
    "residential": "the classes where people live, such as [1]",
    "convertible": "the classes that can be built on, such as [2, 3]",
    "metres": "the column of distances, which must be in metres",
}
ADVICE = {
    "stores": 'Every store is ours unless you pick a chain, as in own = { brand = "Ours" }',
    "roads": "Weigh classes as in weights = { motorway = 0.9, street = 0.6 }",
    "transactions": 'For times in UTC, add the city\'s zone, as in timezone = "Europe/Paris"',
    "land": "A driver must not date from after the year that you start from",
}
OSM_KEYS = {
    "boundary": {},
    "stores": {"id": "osm_id", "floor_area_m2": "footprint_m2"},
    "roads": {"class": "highway"},
    "pois": {"class": "amenity"},
}


def new_city(folder: str | Path, *, osm: str | None = None, overwrite: bool = False) -> str:
    """Draft `folder/city.toml`, with the place `osm` from OpenStreetMap. Says what is next."""
    folder = Path(folder)
    downloads = [f"osm_{name}.gpkg" for name in OSM_KEYS] if osm else []
    check_free(folder, ["city.toml", *downloads], overwrite=overwrite, earlier=on_record("draft"))
    files = [name for name in data_files(folder) if name not in downloads]
    guesses = guess(folder, files)
    if not osm and not guesses.tables and not guesses.unused:
        raise InputError(f'{folder} has no data files. Put some there, or add --osm "PLACE".')
    fetched = openstreetmap.fetch(osm) if osm else {}
    told = [
        f"OpenStreetMap has no {name} there." for name in OSM_KEYS if osm and name not in fetched
    ]
    for name, layer in fetched.items():
        if name in guesses.tables:  # the user's own file comes first
            guesses.unused.append(f"osm_{name}.gpkg")
            continue
        keys = {"file": f"osm_{name}.gpkg", **OSM_KEYS[name], "credit": openstreetmap.CREDIT}
        guesses.tables[name] = keys
        guesses.remarks[name] = f"{len(layer):,} rows. Columns: {', '.join(layer)}"
    if fetched:
        told.append(f"Found {fetched['boundary']['display_name'].iloc[0]}. {openstreetmap.CREDIT}")
        if "population" not in guesses.tables:
            told.append("OpenStreetMap has no population: you must add a [population] table.")

    text = "\n".join(_lines(osm or folder.resolve().name, guesses)) + "\n"
    inputs = [folder / name for name in files]
    with recorded(folder, "draft", overwrite=overwrite, inputs=inputs) as scratch:
        for name, layer in fetched.items():
            write_geopackage(layer, scratch / f"osm_{name}.gpkg")
        (scratch / "city.toml").write_text(text, encoding="utf-8")
    gaps = text.count("TO DO")
    to_do = f", and fill in what is marked TO DO ({gaps})" if gaps else ""
    return "\n".join(
        [
            f"Wrote {folder / 'city.toml'} with: {', '.join(guesses.tables) or 'no table yet'}.",
            *told,
            f"Its keys are guesses from names: read them{to_do}. Then run: townlab check {folder}",
        ]
    )


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.wrap(printable, 98, initial_indent="# ", subsequent_indent="# ")


def _value(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    inline = tomlkit.inline_table()
    inline.update({key: _value(part) for key, part in value.items()})
    return inline


def _lines(name: str, guesses: Guesses) -> Iterator[str]:
    yield "# A draft, guessed from the names of files and columns. Check every line."
    yield f"name = {_value(name).as_string()}"
    for table, keys in guesses.tables.items():
        yield f"\n[{table}]"
        yield from _comment(guesses.remarks.get(table, ""))
        for key, value in keys.items():
            if value is None:
                yield f"# {key} = ...  TO DO: {TO_DO.get(key, f'the column that holds the {key}')}"
            else:
                yield f"{key} = {_value(value).as_string()}"
        yield from _comment(ADVICE.get(table, ""))
    if not {"population", "land"} & set(guesses.tables):
        yield "\n# TO DO: siting and shopping need people: census zones, points or a GeoTIFF."
        yield '# [population]\n# file = "census.gpkg"\n# count = "population"'
    if guesses.unused:
        yield "\n# Not used. Give any of these a table like those above."
        for remark in guesses.unused:
            yield from _comment(f"- {remark}")

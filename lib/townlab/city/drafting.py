"""Write a commented city.toml for a user to finish."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from townlab.city import osm as openstreetmap
from townlab.city.geopackage import write_geopackage
from townlab.city.guessing.guesses import Choice, Guesses, ToDo
from townlab.city.guessing.layers import data_files, guess
from townlab.errors import InputError
from townlab.files import check_free, on_record, recorded

ADVICE = {
    "stores": 'Every store is ours unless you pick a chain, as in own = { brand = "Ours" }',
    "roads": "Weigh classes as in weights = { motorway = 0.9, street = 0.6 }",
    "transactions": 'For times in UTC, add the city\'s zone, as in timezone = "Europe/Paris"',
    "land": "A driver must not date from after the year that you start from",
}
OSM_KEYS = {
    "boundary": {},
    "stores": {"id": "osm_id", "floor_area_m2": "footprint_m2"},
    "roads": {"class": "highway", "oneway": "oneway", "name": "name"},
    "pois": {"class": "amenity"},
}


def new_city(
    folder: str | Path, *, osm: str | None = None, streets: bool = False, overwrite: bool = False
) -> str:
    """Draft `folder/city.toml`, with the place `osm` from OpenStreetMap. Returns advice.

    `streets` gets every street and path, which routing needs, and not only the main roads.
    """
    if streets and not osm:
        raise InputError('--streets gets them from OpenStreetMap, so add --osm "PLACE".')
    folder = Path(folder)
    downloads = [f"osm_{name}.gpkg" for name in OSM_KEYS] if osm else []
    check_free(folder, ["city.toml", *downloads], overwrite=overwrite, earlier=on_record("draft"))
    files = [name for name in data_files(folder) if name not in downloads]
    guesses = guess(folder, files)
    if not osm and not guesses.tables and not guesses.unused:
        raise InputError(f'{folder} has no data files. Put some there, or add --osm "PLACE".')
    fetched, stopped = openstreetmap.fetch(osm, folder, streets) if osm else ({}, None)
    absent = [name for name in OSM_KEYS if osm and not stopped and name not in fetched]
    told = guesses.told + [f"OpenStreetMap has no {name} there." for name in absent]
    for name, layer in fetched.items():
        if any(own.is_sure for own in guesses.tables.get(name, ())):  # the user's file comes first
            guesses.unused.append(f"osm_{name}.gpkg")
            continue
        keys = {"file": f"osm_{name}.gpkg", **OSM_KEYS[name], "credit": openstreetmap.CREDIT}
        choice = Choice(keys, f"{len(layer):,} rows. Columns: {', '.join(layer)}")
        guesses.add(name, choice)
    if fetched:
        told.append(f"Found {fetched['boundary']['display_name'].iloc[0]}. {openstreetmap.CREDIT}")
        if "roads" in fetched and not streets:
            told.append("These are only its main roads. For --travel walk or drive, add --streets.")
        if "population" not in guesses.tables:
            told.append("OpenStreetMap has no population: you must add a [population] table.")

    text = "\n".join(_lines(osm or folder.resolve().name, guesses)) + "\n"
    inputs = [folder / name for name in files]
    with recorded(folder, "draft", overwrite=overwrite, inputs=inputs) as scratch:
        for name, layer in fetched.items():
            write_geopackage(layer, scratch / f"osm_{name}.gpkg")
        (scratch / "city.toml").write_text(text, encoding="utf-8")
    if stopped:
        raise InputError(
            f"{stopped}\n{folder / 'city.toml'} has the finished layers: {', '.join(fetched)}. To "
            "get the rest, run the command again with --overwrite, before you edit that file."
        )
    if guesses.unused:
        told.append(f"Files and layers that are not used ({len(guesses.unused)}) are listed there.")
    gaps = text.count("TO DO")
    to_do = f", and fill in what is marked TO DO ({gaps})" if gaps else ""
    return "\n".join(
        [
            f"Wrote {folder / 'city.toml'} with: {', '.join(guesses.tables) or 'no table yet'}.",
            *told,
            f"Its keys are guesses from names: read them{to_do}. Then run: townlab check {folder}",
        ]
    )


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(_printable(text), 98, initial_indent="# ", subsequent_indent="# ")


def _value(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    inline = tomlkit.inline_table()
    inline.update({key: _value(part) for key, part in value.items()})
    return inline


def _to_do(key: str, left: ToDo) -> str:
    """One line, in the form that `read_spec` looks for."""
    return f"# {key} = ...  TO DO: {_printable(left.advice)}"


def _which(choices: list[Choice]) -> ToDo:
    places = ([one.keys["file"], one.keys.get("layer")] for one in choices)
    return ToDo.among(
        "remove the # from the keys of one choice below and delete the others, or delete the table",
        (f'"{file}"' + (f" (layer {layer})" if layer else "") for file, layer in places),
    )


def _keys(choice: Choice, prefix: str) -> Iterator[str]:
    for key, value in choice.keys.items():
        if isinstance(value, ToDo):
            yield _to_do(key, value)
        else:
            yield f"{prefix}{key} = {_value(value).as_string()}"


def _lines(name: str, guesses: Guesses) -> Iterator[str]:
    yield "# A draft, guessed from the names of files and columns. Check every line."
    yield f"name = {_value(name).as_string()}"
    for table, choices in guesses.tables.items():
        yield f"\n[{table}]"
        if len(choices) == 1 and choices[0].is_sure:
            yield from _comment(choices[0].remark)
            yield from _keys(choices[0], "")
        else:
            yield _to_do("file", _which(choices))
            for number, choice in enumerate(choices, 1):
                yield from _comment(f"Choice {number}: {choice.remark}")
                yield from _keys(choice, "# ")
        yield from _comment(ADVICE.get(table, ""))
    if not {"population", "land"} & set(guesses.tables):
        yield "\n# TO DO: siting and shopping need people: census zones, points or a GeoTIFF."
        yield '# [population]\n# file = "census.gpkg"\n# count = "population"'
    if guesses.unused:
        yield "\n# Not used. Give any of these a table like those above."
        for remark in guesses.unused:
            yield from _comment(f"- {remark}")

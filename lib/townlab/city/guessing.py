"""Guess from names what each file in a folder is. Only drafts guess; reading never does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from townlab.city.reading import sources
from townlab.city.reading.formats import layer_names
from townlab.city.reading.rasters import open_raster
from townlab.city.reading.spec import Source
from townlab.city.reading.tables import Table, read_table
from townlab.city.reading.text import folded
from townlab.errors import InputError

# The first table whose pattern is in the file's name wins.
FILE_NAMES = {
    "distances": "distance|matrix|network",
    "transactions": "transaction|purchase|sales|basket|receipt|trip|log$",
    "candidates": "candidate|site",
    "customers": "customer|member|client|shopper",
    "stores": "store|shop|supermarket|grocer",
    "roads": "road|street|highway",
    "pois": "poi(?!nt)|amenit|interest",
    "population": "pop|tract|census|block|people|demand|resident|zone|district",
    "boundary": "boundar|outline|border|limit",
}
COLUMN_NAMES = {
    "id": "id|osmid|geoid|code|(store|shop|customer|member|card|tract|site)(id|no|number)?",
    "x": "x|lon|lng|long|longitude|easting",
    "y": "y|lat|latitude|northing",
    "count": r"(total)?pop(ulation)?\d*|people|count|residents|inhabitants",
    "income": ".*income.*",
    "floor_area_m2": ".*(area|footprint).*(m2|sqm).?|floorarea",
    "class": "class|category|type|highway|amenity|fclass",
    "required": "required",
    "customer": "(customer|client|member|household|card)(id|no|number|key)?",
    "store": "(store|shop)(id|no|number)?",
    "time": ".*time.*|hour",
    "date": ".*date.*|day",
    "spend": r"(spend|amount|total|sales(value)?|value)(\(.*\))?",
    "origin": "origin.*|from.*",
    "destination": "dest.*|to(id)?",
    "metres": "metres|meters|distancem",
}
# What each table must have, and then what it may have.
KEYS = {
    "boundary": ((), ()),
    "population": (("count",), ("id", "income")),
    "stores": ((), ("id", "floor_area_m2")),
    "roads": ((), ("class",)),
    "pois": ((), ("class",)),
    "candidates": ((), ("id", "required")),
    "customers": ((), ("id", "income")),
    "transactions": (("customer", "store", "time", "spend"), ()),
    "distances": (("origin", "destination", "metres"), ()),
}


@dataclass
class Guesses:
    """Tables of a city.toml. A key whose value is None is for the user to fill in."""

    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)  # what is in each table's file
    unused: list[str] = field(default_factory=list)


def data_files(folder: Path) -> list[str]:
    """The files that townlab can read in a folder, and in the folders directly under it."""
    paths = (path.relative_to(folder) for path in sorted([*folder.glob("*"), *folder.glob("*/*")]))
    return [
        path.as_posix()
        for path in paths
        if path.suffix.lower() in sources.ENDINGS
        and not any(part.startswith((".", "~$")) for part in path.parts)
    ]


def guess(folder: Path, files: list[str]) -> Guesses:
    guesses = Guesses()
    for name in files:
        try:
            if Path(name).suffix.lower() in sources.RASTERS:
                _guess_raster(folder, name, guesses)
            else:
                _guess_file(folder, name, guesses)
        except InputError as error:
            guesses.unused.append(str(error).replace(" [new]", ""))
    if "transactions" in guesses.tables:  # a log refers to these by id
        for table in {"customers", "stores"} & set(guesses.tables):
            guesses.tables[table].setdefault("id", None)
    if "land" in guesses.tables and "maps" not in guesses.tables["land"]:
        land = guesses.tables.pop("land")
        years = land.get("population", {})
        if years and "population" not in guesses.tables and isinstance(years[max(years)], str):
            guesses.tables["population"] = {"file": years.pop(max(years))}
        guesses.unused += [f"{name} (no land map has a year in its name)" for name in _files(land)]
    return guesses


def _files(keys: dict[str, Any]) -> Iterator[str]:
    for value in filter(None, keys.values()):
        yield from _files(value) if isinstance(value, dict) else [value]


def _guess_file(folder: Path, name: str, guesses: Guesses) -> None:
    layers = layer_names(sources.locate(Source(file=name), "new", folder))
    found = []
    for layer in layers if len(layers) > 1 else [None]:
        try:
            source = sources.locate(Source(file=name, layer=layer), "new", folder)
            found.append(read_table(source, None, []))
        except InputError:
            if layer is None:  # an empty sheet beside others is no reason to give up
                raise
    # The largest comes first, so that a cover sheet does not take the file's name.
    for read in sorted(found, key=lambda read: -read.frame.size):
        _guess_table(name, read, guesses)


def _guess_table(name: str, read: Table, guesses: Guesses) -> None:
    layer, columns = read.source.spec.layer, list(read.frame)
    if "protect" in name.lower() and read.shapes is not None and layer is None:
        _land(guesses)["protected"] = name
        return
    labels = folded(layer or ""), folded(Path(name).stem)
    fitting = (
        table for text in labels for table in FILE_NAMES if re.search(FILE_NAMES[table], text)
    )
    table = next(fitting, None)
    listed = ", ".join(columns[:40]) or "none"
    if table is None or table in guesses.tables:
        guesses.unused.append(f"{name}{f', layer {layer}' if layer else ''} (columns: {listed})")
        return

    def column(key: str) -> str | None:
        return next((one for one in columns if re.fullmatch(COLUMN_NAMES[key], folded(one))), None)

    needed, optional = KEYS[table]
    keys: dict[str, Any] = {"file": name} | ({"layer": layer} if layer else {})
    keys |= {key: column(key) for key in needed}
    keys |= {key: column(key) for key in optional if column(key)}
    if table == "transactions" and (date := column("date")):
        if keys["time"] is None:
            keys["time"] = date
        elif re.match(r"\d?\d:\d\d", str(read.frame[keys["time"]].iloc[-1])):
            keys["date"] = date
    if table not in ("transactions", "distances"):
        if read.shapes is None:
            keys |= {"x": column("x"), "y": column("y")}
            keys["crs"] = "EPSG:4326" if folded(keys["y"]).startswith("lat") else None
        elif read.shapes.crs is None:
            keys["crs"] = None
    guesses.tables[table] = keys
    guesses.remarks[table] = f"{len(read.frame):,} rows. Columns: {listed}"


def _land(guesses: Guesses) -> dict[str, Any]:
    return guesses.tables.setdefault("land", {"residential": None, "convertible": None})


def _guess_raster(folder: Path, name: str, guesses: Guesses) -> None:
    file = open_raster(sources.locate(Source(file=name), "new", folder))
    label = Path(name).stem.lower()
    year = next(iter(re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", label)), None)
    is_people = re.search("pop|people|resident", label)
    if is_people and "population" not in guesses.tables and not year:
        guesses.tables["population"] = {"file": name}
        return
    land = _land(guesses)
    if year and is_people:
        group = next(iter(re.findall("low|middle|high", label)), None)
        years = land.setdefault("population", {})
        if group and isinstance(years.get(year, {}), dict):
            years.setdefault(year, {})[group] = name
        elif year in years:
            guesses.unused.append(name)
        else:
            years[year] = name
    elif year and re.search("land|lulc|cover|use|urban|built", label):
        land.setdefault("maps", {})[year] = name
        values = file.read("classes", [])[0]
        classes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        found = ", ".join(
            f"{c:g} ({n:,} cells)" for c, n in zip(classes[:20], counts, strict=False)
        )
        guesses.remarks["land"] = f"Classes in {year}: {found}"
    elif "protect" in label:
        land["protected"] = name
    else:
        land.setdefault("drivers", {})[label] = name

"""Read a city.toml, and check its tables and keys."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from townlab.city.reading import spec as tables
from townlab.city.reading.land_spec import LandSpec
from townlab.city.reading.spec import Crs, Part, Several, Source
from townlab.city.reading.text import read_text
from townlab.errors import InputError, some
from townlab.settings import explain

TO_DO = r"# (\w+) = \.\.\.  TO DO: (.*)"  # a line of a draft


class CitySpec(Part):
    name: Annotated[str, Field(min_length=1)] = "City"
    crs: Crs | None = None
    credit: Several[str] = Field([])
    boundary: Source | None = None
    population: tables.Population | None = None
    stores: tables.Stores | None = None
    roads: tables.Roads | None = None
    pois: tables.Classed | None = None
    water: Source | None = None
    candidates: tables.Candidates | None = None
    customers: tables.Customers | None = None
    transactions: tables.Transactions | None = None
    promotions: tables.Promotions | None = None
    distances: tables.Distances | None = None
    land: LandSpec | None = None


def parse_spec(given: Mapping[str, Any], place: str) -> CitySpec:
    """Check the tables and keys, before any file is opened."""
    try:
        return CitySpec.model_validate(given)
    except ValidationError as error:
        parts: list[type[Part]] = [CitySpec, LandSpec, tables.Roads, *Source.__subclasses__()]
        known = [field.alias or key for part in parts for key, field in part.model_fields.items()]
        raise InputError(*(f"{place}: {found}" for found in explain(error, known))) from None


def _left_to_do(text: str, given: Mapping[str, Any]) -> Iterator[str]:
    """The keys that a draft left to its user, and that have neither been given nor deleted."""
    table = None
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[(\w+)]", line):
            table = header[1]
        elif (gap := re.match(TO_DO, line)) and isinstance(keys := given.get(table or ""), dict):
            key, advice = gap.groups()
            if key not in map(str.lower, keys):
                yield f"line {number}: [{table}] {key} is missing. TO DO: {advice.strip()}"


def _escaped_paths(value: Any, key: str = "") -> Iterator[str]:
    r"""Windows paths in which TOML read \t, \n, \r, \b or \f as a control character."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _escaped_paths(part, name.lower())
    elif isinstance(value, list):
        for part in value:
            yield from _escaped_paths(part, key)
    elif key not in ("name", "credit") and re.search(r"[\t\n\r\x08\f].*\.\w{2,8}\Z", str(value)):
        yield value


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """A TOML file's text and its values."""
    text = read_text(path)
    try:
        given = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, "
            'as in file = "data/stores.csv", with / between folders.'
        ) from None
    if paths := list(_escaped_paths(given)):
        raise InputError(
            f"{path}: in double quotes a backslash changes the letter after it, so {some(paths)} "
            'is not the path that you typed. Put / between folders, as in "data/tracts.gpkg".'
        )
    return text, given


def read_spec(path: Path) -> CitySpec:
    """Read a city.toml. The city is named after its folder unless it says otherwise."""
    text, given = read_toml(path)
    if left := list(_left_to_do(text, given)):
        raise InputError(*(f"{path}, {one}" for one in left))
    spec = parse_spec(given, str(path))
    named = "name" in spec.model_fields_set
    return spec if named else spec.model_copy(update={"name": path.resolve().parent.name})

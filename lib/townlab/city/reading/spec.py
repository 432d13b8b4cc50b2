"""What a city.toml may say."""

import codecs
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

import pandas as pd
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    model_validator,
)
from pyproj import CRS
from pyproj.exceptions import CRSError

from townlab.city.reading.text import folded, read_text
from townlab.errors import InputError, some
from townlab.settings import explain

TO_DO = r"# (\w+) = \.\.\.  TO DO: (.*)"  # a line of a draft


def _crs(value: Any) -> CRS:
    try:
        return CRS.from_user_input(value).to_2d()
    except CRSError:
        raise ValueError('not a CRS. Write one such as "EPSG:4326" for lon/lat') from None


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, OSError, ValueError):
        raise ValueError('not a time zone. Write one such as "America/Toronto"') from None


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError('not an encoding. Write one such as "cp1250"') from None


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


type Crs = Annotated[CRS, BeforeValidator(_crs)]
type LandClass = Annotated[int | str, Field(union_mode="left_to_right")]
type Several[T] = Annotated[list[T], BeforeValidator(_listed)]


class Part(BaseModel):
    """A misspelt key is an error, since ignoring it would change the result without warning."""

    model_config = ConfigDict(
        extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False, frozen=True
    )

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        lowered = {str(key).lower(): value for key, value in given.items()}
        if len(lowered) < len(given):
            raise ValueError("a key appears twice, in different letter case. Keep one")
        return lowered


class Labelled(Part):
    credit: str | None = None
    generated: bool | list[str] = False  # the whole layer, or some of its columns
    imputed: Several[str] = []  # columns whose gaps were filled before the file was saved


class Source(Labelled):
    """A file. From Python, `data` may be a table, a geometry, a Raster or an array instead."""

    COLUMNS: ClassVar[tuple[str, ...]] = ("id",)  # the keys that name a column

    file: Any = Field(validation_alias=AliasChoices("file", "data"))
    layer: str | int | None = None  # also a workbook's sheet, or a raster's band
    id: str | None = None
    x: str | None = None
    y: str | None = None
    wkt: str | None = None  # the column of shapes as text, where there are several
    join: "Join | None" = None
    crs: Crs | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, given: Any) -> Any:
        """Accept a file's name alone, and fill in the keys of columns that have townlab's names."""
        keys = dict(given) if isinstance(given, Mapping) else {"file": given}
        lowered = {str(key).lower(): value for key, value in keys.items()}
        data = lowered.get("data", lowered.get("file"))
        names = [*data.columns, *data.index.names] if isinstance(data, pd.DataFrame) else []
        present = {folded(name) for name in names}
        if lowered.get("weights"):  # these take the place of a column of weights
            lowered["weight"] = None
        if "metres" in present or lowered.keys() & {"metres", "minutes", "wide"}:  # only one
            lowered["minutes"] = lowered.get("minutes")
        if lowered.get("minutes") or lowered.get("wide"):
            lowered["metres"] = None
        unnamed = (key for key in cls.COLUMNS if key not in lowered and folded(key) in present)
        return keys | {key: key for key in unnamed}

    @property
    def needs_shapes(self) -> bool:
        return self.x is None and not isinstance(self, Transactions | Distances | Join)

    def columns(self) -> dict[str, str]:
        """The file's name for each column that is wanted."""
        given = self.model_dump(include={*self.COLUMNS, "x", "y"}, by_alias=False)
        return {key: name for key, name in given.items() if isinstance(name, str)}


class Join(Source):
    """A table whose columns are added to a layer's. Its `id` is by default named as the layer's."""

    join: None = None


Source.model_rebuild()


class Population(Source):
    COLUMNS = ("id", "count", "income")
    count: str | Literal[1] | None = None  # 1: each point is one person
    income: str | None = None
    unit: str = "people"  # what is counted


class Stores(Source):
    COLUMNS = ("id", "floor_area_m2", "own", "opened", "closed")
    floor_area_m2: str | None = None
    opened: str | None = None
    closed: str | None = None
    day_first: bool | None = None
    # A column of yes and no, or one column and the values in it that mean ours.
    own: str | Annotated[dict[str, Several[Any]], Field(min_length=1, max_length=1)] | None = None

    def columns(self) -> dict[str, str]:
        chain = {"chain": next(iter(self.own))} if isinstance(self.own, dict) else {}
        return super().columns() | chain


class Classed(Source):
    COLUMNS = ("id", "class", "weight")
    kind: str | None = Field(None, alias="class")
    weight: str | None = None
    weights: dict[str, NonNegativeFloat] = {}

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"class": self.kind} if self.kind else {})


class Candidates(Source):
    COLUMNS = ("id", "required")
    required: str | list[str | int] | None = None  # a column of yes and no, or ids


class Customers(Source):
    COLUMNS = ("id", "income")
    income: str | None = None


class Transactions(Source):
    COLUMNS = ("customer", "store", "time", "spend")
    join: None = None
    customer: str
    store: str
    time: str
    spend: str
    date: str | None = None  # where `time` holds only the time of day
    timezone: Annotated[str, AfterValidator(_timezone)] | None = None
    day_first: bool | None = None

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"date": self.date} if self.date else {})


class Distances(Source):
    COLUMNS = ("origin", "destination", "metres", "minutes")
    join: None = None
    origin: str | None = None  # in a wide table, by default the first column
    destination: str | None = None
    metres: str | None = None
    minutes: str | None = None
    wide: Literal["metres", "minutes"] | None = None  # the unit, with a column a destination

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if [self.metres, self.minutes, self.wide].count(None) != 2:
            raise InputError(
                '[distances] needs one of metres = "…" or minutes = "…", which name a column, or '
                'wide = "metres" or "minutes" for a table with one column for each destination.'
            )
        if self.wide and self.destination:
            raise InputError(
                "[distances] is wide, so it has no destination column. Remove that key."
            )
        for key in () if self.wide else ("origin", "destination"):
            if getattr(self, key) is None:
                raise InputError(f"distances.{key} is missing. Add it.")
        return self

    @property
    def unit(self) -> str:
        return self.wide or ("minutes" if self.minutes else "metres")


class LandMap(Source):
    kind: str | None = Field(None, alias="class")  # for polygons, in place of [land]'s own

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"class": self.kind} if self.kind else {})


class Driver(Source):
    kind: Literal["distance", "density"] | None = None


def _by_group(given: Any) -> Any:
    is_groups = isinstance(given, Mapping) and not {"file", "data"} & set(given)
    return given if is_groups else {"all": given}


class LandSpec(Labelled):
    maps: Annotated[dict[int, LandMap], Field(min_length=1)]
    residential: Annotated[Several[LandClass], Field(min_length=1)]
    convertible: Several[LandClass] | None = None
    kind: str | None = Field(None, alias="class")  # the column of classes, in maps of polygons
    cell_m: PositiveFloat | None = None  # the size of the cells that polygons are put on
    protected: Source | None = None
    population: dict[int, Annotated[dict[str, Source], BeforeValidator(_by_group)]] = {}
    income_groups: list[str] | None = None  # poorest first, where the names do not tell
    drivers: dict[str, Driver] = {}
    crs: Crs | None = None  # for any of the files that names none
    grid: Any = None  # from Python: the Grid of any bare arrays


class CitySpec(Part):
    name: Annotated[str, Field(min_length=1)] = "City"
    crs: Crs | None = None
    credit: Several[str] = []
    boundary: Source | None = None
    population: Population | None = None
    stores: Stores | None = None
    roads: Classed | None = None
    pois: Classed | None = None
    candidates: Candidates | None = None
    customers: Customers | None = None
    transactions: Transactions | None = None
    distances: Distances | None = None
    land: LandSpec | None = None


def parse_spec(given: Mapping[str, Any], place: str) -> CitySpec:
    """Check the tables and keys, before any file is opened."""
    try:
        return CitySpec.model_validate(given)
    except ValidationError as error:
        parts: list[type[Part]] = [CitySpec, LandSpec, *Source.__subclasses__()]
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


def read_spec(path: Path) -> CitySpec:
    """Read a city.toml. The city is named after its folder unless it says otherwise."""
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
    if left := list(_left_to_do(text, given)):
        raise InputError(*(f"{path}, {one}" for one in left))
    spec = parse_spec(given, str(path))
    named = "name" in spec.model_fields_set
    return spec if named else spec.model_copy(update={"name": path.resolve().parent.name})

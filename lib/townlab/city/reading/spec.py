"""What each table of a city.toml may say. land_spec.py has [land]."""

import codecs
from collections.abc import Mapping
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
    model_validator,
)
from pyproj import CRS
from pyproj.exceptions import CRSError

from townlab.city.reading.text import folded
from townlab.errors import InputError, some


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
        return self.x is None and not isinstance(self, Transactions | Promotions | Distances | Join)

    def columns(self) -> dict[str, str]:
        """The file's name for each column that is wanted."""
        given = self.model_dump(include={*self.COLUMNS, "x", "y"}, by_alias=False)
        return {key: name for key, name in given.items() if isinstance(name, str)}


class Join(Source):
    """A table whose columns are added to a layer's. Its `id` is by default named as the layer's."""

    join: None = None


Source.model_rebuild()


class Population(Source):
    COLUMNS = ("id", "count", "income", "spend", "name")
    name: str | None = None  # of a zone, for maps
    count: str | Literal[1] | None = None  # 1: each point is one person
    income: str | None = None
    spend: str | None = None  # a week, by all the row's people together
    demand: Several[str] = []  # further counts, which keep their own names
    unit: str = "people"  # what is counted

    @model_validator(mode="after")
    def _own_names(self) -> Self:
        if taken := {*self.COLUMNS, "x", "y", "geometry"} & set(self.demand):
            raise InputError(
                f"population.demand names {some(sorted(taken))}, which townlab uses for a column "
                "of its own. Rename that column in the file."
            )
        return self

    def columns(self) -> dict[str, str]:
        return super().columns() | {f"demand:{name}": name for name in self.demand}


class Stores(Source):
    COLUMNS = ("id", "name", "brand", "floor_area_m2", "sales", "own", "opened", "closed")
    name: str | None = None
    brand: str | None = None
    sales: str | None = None  # a week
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
    COLUMNS: ClassVar[tuple[str, ...]] = ("id", "class", "weight")
    kind: str | None = Field(None, alias="class")
    weight: str | None = None
    weights: dict[str, NonNegativeFloat] = {}

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"class": self.kind} if self.kind else {})


class Roads(Classed):
    COLUMNS = (*Classed.COLUMNS, "name", "speed_kmh", "oneway")
    name: str | None = None
    speed_kmh: str | dict[str, PositiveFloat] | None = None  # a column, or speeds by class
    oneway: str | None = None


class Candidates(Source):
    COLUMNS = ("id", "required", "cost", "capacity", "floor_area_m2")
    cost: str | None = None
    capacity: str | None = None
    floor_area_m2: str | None = None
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
    spend: str | None = None
    date: str | None = None  # where `time` holds only the time of day
    timezone: Annotated[str, AfterValidator(_timezone)] | None = None
    day_first: bool | None = None

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"date": self.date} if self.date else {})


class Promotions(Source):
    COLUMNS = ("store", "week", "discount", "featured")
    join: None = None
    store: str
    week: str  # its first day
    discount: str | None = None  # as a share of the normal price
    featured: str | None = None  # any measure of advertising, such as products in a leaflet
    day_first: bool | None = None

    @model_validator(mode="after")
    def _has_measure(self) -> Self:
        if self.discount is None and self.featured is None:
            raise InputError('[promotions] needs a column: discount = "…" or featured = "…".')
        return self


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

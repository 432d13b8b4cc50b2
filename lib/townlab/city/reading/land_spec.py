"""What the [land] table of a city.toml may say."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from townlab.city.reading.spec import Crs, Labelled, Several, Source

type LandClass = Annotated[int | str, Field(union_mode="left_to_right")]


class LandMap(Source):
    kind: str | None = Field(None, alias="class")  # for polygons, in place of [land]'s own

    def columns(self) -> dict[str, str]:
        return super().columns() | ({"class": self.kind} if self.kind else {})


class Dated(Source):
    year: int | None = Field(None, ge=0, le=9999)


class Driver(Dated):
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
    protected: Dated | None = None
    population: dict[int, Annotated[dict[str, Source], BeforeValidator(_by_group)]] = Field({})
    income_groups: list[str] | None = None  # poorest first, where the names do not tell
    drivers: dict[str, Driver] = Field({})
    crs: Crs | None = None  # for any of the files that names none
    grid: Any = None  # from Python: the Grid of any bare arrays

"""Read a file of growth scenarios, and put its layers on the land's grid."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, ValidationError

from townlab.city.grid import Raster
from townlab.city.land import Change, Features, Land, Scenario, Zones
from townlab.city.reading.city_toml import read_toml
from townlab.city.reading.features import LINES, POINTS, POLYGONS
from townlab.city.reading.findings import Findings
from townlab.city.reading.land import LayerReader
from townlab.city.reading.land_spec import Dated, Driver, LandMap
from townlab.city.reading.rasters import open_raster
from townlab.city.reading.sources import Located
from townlab.city.reading.spec import Part, Several, Source
from townlab.city.reading.text import folded
from townlab.errors import InputError, check_limit, some
from townlab.settings import explain

MOST_SCENARIOS = 20
RANGES = {"zoning": (0, 1000), "density": (0.05, 20)}


class Factor(Dated, LandMap):
    """A factor: everywhere, within a layer's areas, by their class, or as a raster of factors."""

    file: Any = Field(None, validation_alias=AliasChoices("file", "data"))
    factor: float | None = None
    factors: dict[str, float] = Field({})


def _number_as_factor(given: Any) -> Any:
    return {"factor": given} if isinstance(given, int | float) else given


class ScenarioSpec(Part):
    model_config = ConfigDict(extra="allow")  # any other key is a setting
    protect: Several[Dated] = Field([])
    zoning: Several[Factor] = Field([])
    density: Several[Annotated[Factor, BeforeValidator(_number_as_factor)]] = Field([])
    drivers: dict[str, Several[Driver]] = Field({})


class FileSpec(Part):
    model_config = ConfigDict(extra="allow")
    scenarios: Annotated[dict[str, ScenarioSpec], Field(min_length=1)]
    zones: Source | None = None


@dataclass(frozen=True, eq=False)
class ScenarioFile:
    place: str  # for messages
    scenarios: dict[str, Scenario]
    zones: Zones | None
    settings: dict[str, Any]  # at the top of the file
    notes: list[str]
    files: list[Path]


def read_scenarios(
    land: Land, source: str | os.PathLike[str] | Mapping[str, Any], settings: Collection[str]
) -> ScenarioFile:
    """Read a TOML file, or a dictionary of the same form. `settings` are the other allowed keys."""
    if isinstance(source, Mapping):
        given, place, folder, files = source, "scenarios", Path(), []
    else:
        if not (path := Path(source).expanduser()).is_file():
            raise InputError(f"There is no file of scenarios {str(path)!r}.")
        given, place, folder, files = read_toml(path)[1], str(path), path.parent, [path.resolve()]
    spec = _parse(given, place, settings)
    reader = ScenarioReader(land, folder)
    scenarios, zones = {}, None
    for name, one in spec.scenarios.items():
        scenarios[name] = Scenario(tuple(reader.changes(name, one)), one.model_extra or {})
    if spec.zones is not None:
        with reader.findings.gather():
            zones = reader.zones(spec.zones)
    if problems := reader.findings.problems:
        raise InputError(
            *(f"{place}: {one.replace('at city.toml', 'at this file')}" for one in problems)
        )
    notes = list(dict.fromkeys(reader.findings.notes))
    return ScenarioFile(
        place, scenarios, zones, spec.model_extra or {}, notes, files + reader.files
    )


def _parse(given: Mapping[str, Any], place: str, settings: Collection[str]) -> FileSpec:
    if not isinstance(given.get("scenarios"), Mapping) or not given["scenarios"]:
        raise InputError(f"{place}: there is no scenario. Begin each with a line [scenarios.NAME].")
    check_limit(len(given["scenarios"]), MOST_SCENARIOS, "scenarios", "Compare fewer at once.")
    try:
        spec = FileSpec.model_validate(given)
    except ValidationError as error:
        known = [
            field.alias or key
            for part in (Factor, Driver)
            for key, field in part.model_fields.items()
        ]
        raise InputError(*(f"{place}: {found}" for found in explain(error, known))) from None
    tables: dict[str, Part] = {f"scenarios.{name}.": one for name, one in spec.scenarios.items()}
    for table, part in {"": spec, **tables}.items():
        for key in (key for key in part.model_extra or {} if key not in settings):
            close = get_close_matches(key, [*type(part).model_fields, *settings], n=1)
            cure = f"Did you mean {close[0]!r}?" if close else "Remove it."
            raise InputError(f"{place}: {table}{key} is not a known name. {cure}")
    return spec


class ScenarioReader(LayerReader):
    def __init__(self, land: Land, folder: Path) -> None:
        super().__init__("scenarios", folder, Findings(), None, land.grid)
        self.land, self.grid = land, land.grid
        self.files: list[Path] = []
        first = Raster(land.maps[land.years[0]], land.grid)
        self.first = open_raster(Located(Source(file=first), first, "the land maps"))

    def _locate(self, source: Source, key: str) -> Located:
        located = super()._locate(source, key)
        found = (one.data for one in (located, located.join) if one is not None)
        self.files += [data.resolve() for data in found if isinstance(data, Path)]
        return located

    def changes(self, name: str, spec: ScenarioSpec) -> Iterator[Change]:
        gather = self.findings.gather
        for area in spec.protect:
            with gather():
                yield Change("protect", self._area(area, f"{name}.protect"), area.year)
        for kind, factors in (("zoning", spec.zoning), ("density", spec.density)):
            for factor in factors:
                with gather():
                    values = self._factors(factor, f"{name}.{kind}", *RANGES[kind])
                    yield Change("zoning" if kind == "zoning" else "density", values, factor.year)
        for driver, sources in spec.drivers.items():
            for source in sources:
                with gather():
                    yield self._driver_change(driver, source, f"{name}.drivers.{driver}")

    def zones(self, source: Source) -> Zones:
        if source.id is None:
            raise InputError('zones needs the column of their names: { file = "…", id = "…" }.')
        return Zones.of(self._frame(source, "zones", self.grid, (POLYGONS,)), self.grid)

    def _area(self, source: Source, key: str) -> NDArray[np.bool_]:
        if not (inside := self._protected(source, key, self.grid)).any():
            raise self._locate(source, key).problem(
                "it holds the centre of no cell of the land maps. Check its CRS and its extent."
            )
        return inside

    def _factors(self, source: Factor, key: str, low: float, high: float) -> NDArray[np.float32]:
        """A map of factors, which is 1 outside the layer's areas."""
        values, given = np.ones(self.grid.shape, np.float32), [*source.factors.values()]
        if source.factor is not None and not source.factors:
            given = [source.factor]
            values[... if source.file is None else self._area(source, key)] = source.factor
        elif source.file is not None and source.factor is None and source.kind and source.factors:
            values = self._factors_by_class(source, key)
        elif source.file is not None and not given and self._locate(source, key).is_raster:
            values = self._open(source, key).on(self.grid, "amounts", self.findings.notes)
            values = np.nan_to_num(values, nan=1).astype(np.float32)
            given = [float(values.min()), float(values.max())]
        else:
            raise InputError(
                f'[scenarios.{key}] needs one of: factor = 2; or class = "…" (a column) with '
                "factors = { NAME = 2 }; or a raster of factors."
            )
        if wrong := [factor for factor in given if not low <= factor <= high]:
            raise InputError(f"[scenarios.{key}]: a factor is {wrong[0]:g}. Use {low} to {high}.")
        return values

    def _factors_by_class(self, source: Factor, key: str) -> NDArray[np.float32]:
        frame = self._frame(source, key, self.grid, (POLYGONS,))
        classes = frame["class"].map(folded, na_action="ignore")
        values = np.ones(self.grid.shape, np.float32)
        for name, factor in source.factors.items():
            if not (shapes := list(frame.geometry[classes == folded(name)])):
                found = some(frame["class"].dropna().unique(), 20)
                raise self._locate(source, key).problem(
                    f"no area has the class {name!r}. It has {found}."
                )
            values[self.grid.rasterize([(shape, 1) for shape in shapes], 0) > 0] = factor
        return values

    def _driver_change(self, name: str, source: Driver, key: str) -> Change:
        """A raster replaces the driver where it has data. Features are added to the driver's."""
        located = self._locate(source, key)
        if name not in self.land.drivers:
            raise located.problem(
                f"the city has no driver {name!r}, so the past says nothing about its effect. "
                "Add today's layer to [land.drivers]. "
                f"Its drivers are: {some(self.land.drivers, 20) or 'none'}."
            )
        if located.is_raster:
            values = self._driver(source, key, self.grid).astype(np.float32, copy=False)
            return Change("driver", values, source.year, name)
        kind = self.land.features[name].kind if name in self.land.features else source.kind
        if kind is None or source.kind not in (None, kind):
            cure = f'kind = "{kind}"' if kind else 'kind = "distance" (in metres) or "density"'
            raise located.problem(f"say what the driver {name!r} measures, with {cure}.")
        shapes = self._shapes(source, key, self.grid, (POINTS, LINES, POLYGONS))
        return Change("driver", Features(shapes, kind).measure(self.grid), source.year, name, kind)

"""Put the [land] table's maps, people and drivers on one grid."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from townlab.arrays import Floats
from townlab.city.grid import Grid
from townlab.city.land import NO_CLASS, Features, Land
from townlab.city.reading.features import LINES, POINTS, POLYGONS, Layer, project, read_features
from townlab.city.reading.findings import Findings
from townlab.city.reading.land_spec import Driver, LandSpec
from townlab.city.reading.polygons import Legend, classes_on
from townlab.city.reading.projection import check_together, footprint
from townlab.city.reading.rasters import RasterFile, open_raster
from townlab.city.reading.sources import Located, locate, same_crs
from townlab.city.reading.spec import Source
from townlab.city.reading.words import poorest_first
from townlab.errors import InputError


class LayerReader:
    """Puts rasters and shapes on a grid, for [land] and for scenarios."""

    first: RasterFile | Layer  # the first land map, which every other layer must lie near

    def __init__(
        self, table: str, folder: Path, findings: Findings, crs: CRS | None, grid: Grid | None
    ) -> None:
        self.table, self.folder, self.findings = table, folder, findings
        self.default_crs, self.grid_of_arrays = crs, grid

    def _locate(self, source: Source, key: str) -> Located:
        source = source.model_copy(update={"crs": source.crs or self.default_crs})
        return locate(source, f"{self.table}.{key}", self.folder)

    def _open(self, source: Source, key: str) -> RasterFile:
        return open_raster(self._locate(source, key), self.grid_of_arrays)

    def _driver(self, driver: Driver, key: str, grid: Grid) -> Floats:
        source = self._locate(driver, key)
        cure = 'If it holds vector features, they need kind = "distance" or kind = "density".'
        values = open_raster(source, self.grid_of_arrays, cure).on(
            grid, "amounts", self.findings.notes
        )
        if np.isnan(values).all():
            raise source.problem("it has no data over the land maps. Check its CRS and extent.")
        return values

    def _shapes(
        self, source: Source, key: str, grid: Grid, allowed: tuple[int, ...]
    ) -> NDArray[np.object_]:
        return np.asarray(self._frame(source, key, grid, allowed).geometry)

    def _frame(
        self, source: Source, key: str, grid: Grid, allowed: tuple[int, ...]
    ) -> gpd.GeoDataFrame:
        layer = read_features(self._locate(source, key), allowed, self.findings.notes)
        check_together(footprint(layer), footprint(self.first), every_row=False)
        return project(layer, grid.crs, self.findings.notes)

    def _protected(self, source: Source, key: str, grid: Grid) -> NDArray[np.bool_]:
        located = self._locate(source, key)
        if not located.is_raster:
            return grid.inside(shapely.union_all(self._shapes(source, key, grid, (POLYGONS,))))
        file = open_raster(located, self.grid_of_arrays)
        if file.nodata == 1:
            raise located.problem("1 means both protected and nodata. Use another nodata value.")
        if file.nodata == 0:
            self.findings.notes.append(f"{located.place}: 0 is nodata; it is read as unprotected.")
        return file.on(grid, "classes", self.findings.notes) > 0


class LandReader(LayerReader):
    """Opens the first map at once, since it decides the city's CRS. `read` does the rest."""

    def __init__(self, spec: LandSpec, folder: Path, findings: Findings) -> None:
        super().__init__("land", folder, findings, spec.crs, spec.grid)
        self.spec = spec
        self.legend = Legend([*spec.residential, *(spec.convertible or ())])
        self.residential = tuple(map(self.legend.number, spec.residential))
        self.convertible = tuple(map(self.legend.number, spec.convertible or ()))
        self.first = self._open_map(min(spec.maps))

    def read(self, crs: CRS) -> Land:
        spec, gather = self.spec, self.findings.gather
        grid = self._grid(crs)
        maps, drivers, measured = {}, {}, {}
        population: dict[int, dict[str, NDArray[np.float32]]] = {}
        protected = np.zeros(grid.shape, bool)
        for year in sorted(spec.maps):
            with gather():
                maps[year] = self._map(year, grid)
        for year in sorted(spec.population):
            for group, source in spec.population[year].items():
                with gather():
                    people = self._people(source, f"population.{year}", grid)
                    population.setdefault(year, {})[group] = people
        for name, driver in spec.drivers.items():
            with gather():
                if driver.kind is None:
                    drivers[name] = self._driver(driver, f"drivers.{name}", grid).astype(
                        np.float32, copy=False
                    )
                else:
                    shapes = self._shapes(
                        driver, f"drivers.{name}", grid, (POINTS, LINES, POLYGONS)
                    )
                    measured[name] = Features(shapes, driver.kind)
                    drivers[name] = measured[name].measure(grid)
        if spec.protected:
            with gather():
                protected = self._protected(spec.protected, "protected", grid)

        if len(maps) == len(spec.maps):
            self.findings.notes += self.legend.notes()
        residential, convertible = self.residential, self.convertible
        if spec.convertible is None:
            raise InputError(
                "[land]: convertible is missing. List the classes that can become residential."
            )
        if both := set(residential) & set(convertible):
            shown = self.legend.shown(sorted(both))
            raise InputError(f"[land]: class {shown} is both residential and convertible.")
        if len({frozenset(groups) for groups in spec.population.values()}) > 1:
            raise InputError("[land]: population needs the same income groups in every year.")
        if spec.population:
            order = poorest_first([*next(iter(spec.population.values()))], spec.income_groups)
            population = {
                year: {group: groups[group] for group in order if group in groups}
                for year, groups in population.items()
            }
        if (first := maps.get(min(spec.maps))) is not None:
            gaps = {f"maps.{year}": classes == NO_CLASS for year, classes in maps.items()}
            gaps |= {f"drivers.{name}": np.isnan(values) for name, values in drivers.items()}
            self._note_gaps(gaps, first != NO_CLASS)
        return Land(
            *(grid, maps, residential, convertible, protected, population, drivers, measured),
            driver_years={name: one.year for name, one in spec.drivers.items() if one.year},
            protected_year=spec.protected.year if spec.protected else None,
            class_names=self.legend.names,
        )

    def _note_gaps(self, gaps: dict[str, NDArray[np.bool_]], mapped: NDArray[np.bool_]) -> None:
        for key, missing in gaps.items():
            if count := np.count_nonzero(missing & mapped):
                self.findings.notes.append(
                    f"[land.{key}]: no data in {count:,} of the first map's {mapped.sum():,} cells."
                )

    def _open_map(self, year: int) -> RasterFile | Layer:
        given = self.spec.maps[year]
        column = given.kind or self.spec.kind
        source = self._locate(given.model_copy(update={"kind": column}), f"maps.{year}")
        if column and not source.is_raster:
            return read_features(source, (POLYGONS,), self.findings.notes)
        cure = 'For polygons, add class = "…" (their column of classes) and cell_m to [land].'
        file = open_raster(source, self.spec.grid, cure)
        if self.legend.is_named:
            raise source.problem(
                "a raster's classes are numbers. Write those in residential and convertible."
            )
        return file

    def _grid(self, crs: CRS) -> Grid:
        """The first map's own grid where it is suitable, or else one like it in the city's CRS."""
        if isinstance(self.first, Layer):
            if self.spec.cell_m is None:
                raise InputError("[land]: polygons need the size of a cell, such as cell_m = 100.")
            return Grid.covering(project(self.first, crs, []).total_bounds, self.spec.cell_m, crs)
        if self.spec.cell_m is not None:
            self.findings.notes.append("[land]: the first map is a raster, so cell_m is not used.")
        first, to = self.first, self.first.transform
        corners = first.corners()
        if same_crs(first.crs, crs) and to.b == to.d == 0:
            west, north = corners[:, 0].min(), corners[:, 1].max()
            return Grid(crs, float(west), float(north), abs(to.a), abs(to.e), first.shape)
        edge = shapely.MultiPoint(corners).convex_hull
        edge = gpd.GeoSeries([edge.segmentize(edge.length / 100)], crs=first.crs).to_crs(crs)[0]
        cell_m = np.sqrt(edge.area / np.prod(first.shape))
        return Grid.covering(edge.bounds, float(f"{cell_m:.2g}"), crs)

    def _map(self, year: int, grid: Grid) -> NDArray[np.int32]:
        file = self.first if year == min(self.spec.maps) else self._open_map(year)
        notes = self.findings.notes
        if isinstance(file, Layer):
            check_together(footprint(file), footprint(self.first), every_row=False)
            frame = project(file, grid.crs, notes)
            classes = classes_on(grid, frame, self.legend, file.source, notes)
        elif file.nodata in (*self.residential, *self.convertible):
            raise file.source.problem(
                f"{file.nodata:g} is both a land class and the file's nodata value, so those "
                "cells could be either. Save the map with another nodata value, such as 255."
            )
        else:
            classes = np.nan_to_num(file.on(grid, "classes", notes), nan=NO_CLASS).astype(np.int32)
        if not np.isin(classes, self.residential).any():
            wanted = self.legend.shown(list(self.residential))
            found = self.legend.shown(np.unique(classes[classes != NO_CLASS]).tolist()) or "no data"
            raise file.source.problem(
                f"no cell has a residential class ({wanted}). It has {found}."
            )
        return classes

    def _people(self, source: Source, key: str, grid: Grid) -> NDArray[np.float32]:
        values = self._open(source, key).on(grid, "counts", self.findings.notes)
        return np.nan_to_num(values).astype(np.float32, copy=False)

"""One small map of each layer, since a misplaced file is easiest to see."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from townlab import figures
from townlab.city.city import City, coordinates
from townlab.city.grid import Grid
from townlab.city.individuals import Pools, lists_homes, pool
from townlab.city.land import NO_CLASS, Land
from townlab.privacy import HEXAGON_M, LEAST_PEOPLE

CELLS_ACROSS = 50
MOST_PIXELS = 800
# In inches. The layout is fixed, since measuring so many labels takes longer than drawing them.
PANEL_WIDTH, PANEL_HEIGHT = 4.4, 3.8
MAP_WIDTH, MAP_HEIGHT = 3.25, 3.2
LEGEND: dict[str, Any] = {"fontsize": 8, "frameon": False, "loc": "upper left"}

type Panel = Callable[[Axes], None]


def draw_layers(city: City) -> figures.Figure:
    """Every layer of a city. Individuals appear only pooled, in cells that hold five or more."""
    if not city.has_map:
        return _weekly_trips(city)
    drawn = _vector_panels(city) | (_land_panels(city.land, city.count_unit) if city.land else {})
    drawn = drawn or {("boundary", "boundary"): lambda ax: None}
    columns = min(len(drawn), math.ceil(math.sqrt(len(drawn))), 4)
    rows = math.ceil(len(drawn) / columns)
    width, height = max(PANEL_WIDTH * columns, 6), PANEL_HEIGHT * rows + 0.9
    figure = figures.Figure(figsize=(width, height))
    for number, ((layer, title), draw) in enumerate(drawn.items()):
        row, column = divmod(number, columns)
        left = width / 2 + (column - columns / 2) * PANEL_WIDTH + 0.1
        bottom = height - 0.2 - (row + 1) * PANEL_HEIGHT
        ax = _add_axes(figure, left, bottom, MAP_WIDTH, MAP_HEIGHT)
        draw(ax)
        bounds = None
        if layer == "land" and city.land:
            bounds = city.land.grid.bounds
        elif layer in ("stores", "candidates"):  # these may lie outside the boundary
            bounds = shapely.total_bounds([city.boundary, *getattr(city, layer).geometry])
        figures.frame_map(ax, city.boundary, bounds)
        label = " (generated)" if layer in city.generated else ""
        ax.set_title(figures.plain(title + label), fontsize=11, y=1)
    return figures.headline(figure, f"{city.name}, layer by layer", city.generated)


def _weekly_trips(city: City) -> figures.Figure:
    """All that can be drawn of a log with no map. Gaps and stray dates show in it."""
    weeks = city.need("transactions", "").resample("W", on="time")["customer"]
    trips = weeks.size().where(~weeks.nunique().between(1, LEAST_PEOPLE - 1))
    figure = figures.Figure(figsize=(8, 4), layout="constrained")
    ax = figure.subplots()
    ax.bar(trips.index, trips, width=-6, align="edge", color=figures.OWN_STORE)
    ax.set(xlabel=f"week (left out if it has under {LEAST_PEOPLE} customers)", ylabel="trips")
    return figures.headline(figure, f"{city.name}: trips in each week", city.generated)


def layers_png(city: City) -> bytes:
    """`draw_layers` as a PNG file's bytes."""
    return figures.png(draw_layers(city))


def _add_axes(figure: Any, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes at a place given in inches."""
    place = np.array([left, bottom, width, height]) / np.tile(figure.get_size_inches(), 2)
    ax: Axes = figure.add_axes(place)
    return ax


def _colour_bar(ax: Axes, drawn: ScalarMappable, unit: str) -> None:
    to_inches = ax.figure.transSubfigure - ax.figure.dpi_scale_trans
    _, bottom, right, _ = ax.get_position(original=True).transformed(to_inches).extents
    bar = _add_axes(ax.figure, right + 0.08, bottom + 0.2 * MAP_HEIGHT, 0.1, 0.6 * MAP_HEIGHT)
    ax.figure.colorbar(drawn, cax=bar, label=unit, ticks=MaxNLocator(6, steps=[1, 2, 5, 10]))


def _amounts(ax: Axes, values: NDArray[Any], grid: Grid, unit: str = "", **style: Any) -> None:
    step = max(values.shape) // MOST_PIXELS + 1
    image = figures.show_cells(ax, values[::step, ::step], grid.bounds, **style)
    _colour_bar(ax, image, unit)


def _counts(ax: Axes, counts: NDArray[Any], grid: Grid, unit: str) -> None:
    _amounts(ax, np.where(counts > 0, counts, np.nan), grid, unit, norm=PowerNorm(0.5, vmin=0))


def _footnote(ax: Axes, text: str) -> None:
    ax.text(0, -0.02, text, transform=ax.transAxes, fontsize=8, va="top")


def _pooled(ax: Axes, values: NDArray[Any], pools: Pools, unit: str, **style: Any) -> None:
    if pools.is_shown.any():
        _amounts(ax, values, pools.grid, unit, **style)
    if not pools.is_shown.all():
        share = 1 - pools.is_shown.mean()
        _footnote(ax, f"Not shown: {share:.1%} of homes, in cells with under {LEAST_PEOPLE}")


def _vector_panels(city: City) -> dict[tuple[str, str], Panel]:
    west, south, east, north = city.boundary.bounds
    grid = city.grid(max(round(max(east - west, north - south) / CELLS_ACROSS, -2), 200))
    per_km2 = 1e6 / grid.cell_width_m**2

    def density(layer: Any, counts: Any, unit: str) -> Panel:
        cells = grid.spread(layer.geometry, counts) * per_km2
        return partial(_counts, counts=cells, grid=grid, unit=f"{unit} per km²")

    def homes_density(homes: Any, counts: Any, unit: str) -> Panel:
        def draw(ax: Axes) -> None:
            pools = pool(homes, counts, max(grid.cell_width_m, HEXAGON_M))
            cells = pools.total(counts) * 1e6 / pools.grid.cell_width_m**2
            _pooled(ax, cells, pools, f"{unit} per km²", norm=PowerNorm(0.5, vmin=0))

        return draw

    def dots(layer: Any, chosen: str, names: tuple[str, str]) -> Panel:
        def draw(ax: Axes) -> None:
            size = 18 if len(layer) < 500 else 2
            colours = (figures.RIVAL_STORE, figures.OWN_STORE)
            for flag, name, colour in zip((False, True), names, colours, strict=True):
                if len(xy := coordinates(layer[layer[chosen] == flag])):
                    ax.scatter(xy[:, 0], xy[:, 1], s=size, color=colour, linewidths=0, label=name)
            ax.legend(**LEGEND)

        return draw

    def roads(ax: Axes) -> None:
        parts, row = shapely.get_parts(city.need("roads", "").geometry, return_index=True)
        xy, part = shapely.get_coordinates(parts, return_index=True)
        lines = LineCollection(np.split(xy, np.flatnonzero(np.diff(part)) + 1), linewidths=0.6)
        lines.set(array=city.need("roads", "")["weight"].to_numpy()[row], cmap="cividis_r")
        _colour_bar(ax, ax.add_collection(lines), "weight")

    def trips(ax: Axes) -> None:
        stores = city.need("stores", "")
        by_store = city.need("transactions", "").groupby("store", observed=False)["customer"]
        customers = by_store.nunique().to_numpy()
        shown = customers >= LEAST_PEOPLE
        xy, counts = coordinates(stores)[shown], by_store.size().to_numpy()[shown]
        if few := np.count_nonzero(customers[~shown]):
            _footnote(ax, f"Not shown: {few:,} stores with under {LEAST_PEOPLE} customers")
        drawn = ax.scatter(xy[:, 0], xy[:, 1], s=40, c=counts, cmap="cividis_r")
        _colour_bar(ax, drawn, "trips")

    def distances(ax: Axes) -> None:
        column, unit, per = (
            ("minutes", "minutes", 1) if city.has_minutes else ("metres", "km", 1000)
        )
        nearest = city.need("distances", "").groupby("origin")[column].min()
        people = city.need("population", "")
        away = people["id"].map(nearest) / per
        if are_homes:
            homes, away = people[away.notna()], away.dropna()
            pools = pool(homes, homes["count"], max(grid.cell_width_m, HEXAGON_M))
            mean = pools.total(away * homes["count"]) / pools.total(homes["count"])
            _pooled(ax, mean, pools, unit)
            return
        x, y = coordinates(people).T
        drawn = ax.scatter(x, y, s=14, c=away, cmap="cividis_r")
        _colour_bar(ax, drawn, unit)

    panels: dict[tuple[str, str], Panel] = {}
    if (people := city.population) is not None:
        are_homes = lists_homes(people)
        panel = homes_density if are_homes else density
        panels["population", "population"] = panel(people, people["count"], city.count_unit)
    if city.is_located("stores"):
        panels["stores", "stores"] = dots(city.stores, "own", ("rivals", "ours"))
    if city.candidates is not None:
        panels["candidates", "candidates"] = dots(city.candidates, "required", ("free", "required"))
    if city.roads is not None:
        panels["roads", "roads"] = roads
    if city.pois is not None:
        panels["pois", "points of interest"] = density(city.pois, city.pois["weight"], "weight")
    if (homes := city.customers) is not None and city.is_located("customers"):
        panels["customers", "customers"] = homes_density(homes, np.ones(len(homes)), "customers")
    if city.transactions is not None and city.is_located("stores"):
        panels["transactions", "trips to each store"] = trips
    listed = city.distances
    if listed is not None and people is not None and people["id"].isin(listed["origin"]).any():
        measure = "travel time" if city.has_minutes else "network distance"
        panels["distances", f"{measure} to the nearest site"] = distances
    return panels


def _land_panels(land: Land, count_unit: str) -> dict[tuple[str, str], Panel]:
    kinds = {
        "other": figures.GREY,
        "convertible": figures.PALE,
        "protected": figures.GREEN,
        "residential": figures.RED,
    }

    def uses(ax: Axes, year: int) -> None:
        tests = [
            land.maps[year] == NO_CLASS,
            land.is_residential(year),
            land.protected,
            land.is_convertible(year),
        ]
        step = max(land.grid.shape) // MOST_PIXELS + 1
        kind = np.select([test[::step, ::step] for test in tests], [np.nan, 3, 2, 1], 0)
        colours = ListedColormap(list(kinds.values()))
        figures.show_cells(ax, kind, land.grid.bounds, cmap=colours, vmin=-0.5, vmax=3.5)
        patches = [Patch(color=colour, label=name) for name, colour in kinds.items()]
        below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4}
        ax.legend(handles=patches, handlelength=1, columnspacing=1, **LEGEND | below)

    panels: dict[tuple[str, str], Panel] = {}
    for year in land.years:
        panels["land", f"land in {year}"] = partial(uses, year=year)
    for year, groups in land.population.items():
        people = np.sum(list(groups.values()), axis=0)
        panels["land", f"residents in {year}"] = partial(
            _counts, counts=people, grid=land.grid, unit=f"{count_unit} per cell"
        )
    for name, values in land.drivers.items():
        kind = land.features[name].kind if name in land.features else ""
        unit = {"distance": "metres", "density": "per km²"}.get(kind, "the file's unit")
        panels["land", f"driver: {name}"] = partial(
            _amounts, values=values, grid=land.grid, unit=unit
        )
    return panels

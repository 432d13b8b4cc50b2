"""Where people live: around centres and along the corridors that join them."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
from scipy import ndimage

from townlab.arrays import Floats
from townlab.city.generator.sampling import (
    cells_under,
    draw_rows,
    metres_to,
    noise,
    values_at,
)
from townlab.city.generator.terrain import Terrain
from townlab.errors import InputError

MEDIAN_INCOME = 60_000


@dataclass(frozen=True, eq=False)
class Layout:
    """The city's centres and corridors, and surfaces on the terrain's grid."""

    terrain: Terrain
    centres: Floats  # x and y, downtown first
    corridors: list[Floats]  # paths, with a vertex in every block that they cross
    density: Floats  # people in a block, relative to the city's mean; zero outside
    urbanity: Floats  # above zero in the half of the city that is likeliest to be built up
    income: Floats


def lay_out(
    terrain: Terrain, population: gpd.GeoDataFrame | None, rng: np.random.Generator
) -> Layout:
    """Invent a pattern of settlement, or add detail to that of a real population."""
    grid, inside, span_m = terrain.grid, terrain.inside, terrain.span_m
    known = None if population is None else _known_density(terrain, population)
    if known is not None:
        terrain = terrain.with_parks(terrain.wildness - 0.7 * np.log(known))
    centres = _centres(terrain, known, rng)
    corridors = _corridors(terrain, centres, rng)
    corridor_m = metres_to(cells_under(np.vstack(corridors), grid), grid)
    ribbons = np.exp(-corridor_m / (0.025 * span_m))
    if known is None:
        density = _around(centres, terrain, rng) * (1 + rng.uniform(0.6, 1.6) * ribbons)
    else:
        density = known * (1 + ribbons)
    density *= np.exp(rng.uniform(0.35, 0.6) * noise(grid, span_m / 14, rng))
    density *= np.where(terrain.wildness > 0, 0.02, 1) * inside
    if known is not None:
        density *= terrain.correction(density, known * inside)
    density /= density[inside].mean()
    # A place that is dense for its surroundings is urban too, so the outskirts have villages.
    urbanity = np.log(density + 0.02) - 0.45 * np.log(terrain.blurred(density, 0.1) + 0.02)
    urbanity -= np.median(urbanity[inside])

    # People with high incomes live on hills, by the water and away from the crowded corridors.
    status = (
        noise(grid, span_m / 6, rng)
        + 1.5 * np.log(terrain.elevation_m)
        + 1.5 * np.exp(-terrain.shore_m / (0.05 * span_m))
        - ribbons
    )
    status = (status - status[inside].mean()) / status[inside].std()
    income = np.round(MEDIAN_INCOME * np.exp(0.3 * status), -2)
    return Layout(terrain, centres, corridors, density, urbanity, income)


def _known_density(terrain: Terrain, population: gpd.GeoDataFrame) -> Floats:
    """A real population on the blocks, smoothed so that its zones' edges do not show."""
    people = terrain.grid.spread(population.geometry.to_numpy(), population["count"])
    if not people.any():
        raise InputError("Nobody in the population lives inside the boundary. Check its counts.")
    smooth = terrain.blurred(people, 0.015)
    return np.asarray(smooth + smooth.max() / 1000)


def _centres(terrain: Terrain, known: Floats | None, rng: np.random.Generator) -> Floats:
    """Downtown and a few lesser centres that are far apart."""
    cells = np.flatnonzero(terrain.inside & (terrain.wildness < 0))
    xy, span_m = terrain.grid.centres(cells), terrain.span_m
    if known is None:
        inland = ndimage.gaussian_filter(
            terrain.inside.astype(float), 0.06 * span_m / terrain.grid.cell_width_m
        )
        appeal = inland.ravel()[cells] ** 4
        first = appeal * np.exp(-((np.hypot(*(xy - xy.mean(0)).T) / (0.25 * span_m)) ** 2))
    else:
        appeal = known.ravel()[cells]
        first = (appeal == appeal.max()).astype(float)
    chosen = [xy[draw_rows(first, 1, rng)[0]]]
    for _ in range(rng.integers(4, 10)):
        appeal = appeal * np.minimum(np.hypot(*(xy - chosen[-1]).T) / (0.35 * span_m), 1) ** 6
        chosen.append(xy[draw_rows(appeal, 1, rng)[0]])
    return np.array(chosen)


def _corridors(terrain: Terrain, centres: Floats, rng: np.random.Generator) -> list[Floats]:
    """Join centres that have no other between them (a Gabriel graph), and lead out of town."""
    squared = ((centres[:, None] - centres) ** 2).sum(axis=2)
    blocked = (squared[:, None, :] + squared[None, :, :] < squared[:, :, None]).any(axis=2)
    ends = [(centres[a], centres[b]) for a, b in np.argwhere(np.triu(~blocked, 1))]
    for centre in centres[1:]:
        outward = centre - centres[0]
        ends.append((centre, centre + outward / np.hypot(*outward) * terrain.span_m))
    return [curve(start, end, terrain.grid.cell_width_m / 2, rng) for start, end in ends]


def curve(start: Floats, end: Floats, step_m: float, rng: np.random.Generator) -> Floats:
    """A gently bending path from one point to another, with a vertex about every `step_m`."""
    line = end - start
    done = np.linspace(0, 1, 2 + int(np.hypot(*line) / step_m))[:, None]
    aside = sum(rng.normal(0, 0.05 / n**1.5) * np.sin(n * np.pi * done) for n in (1, 2, 3))
    return np.asarray(start + done * line + aside * np.array([-line[1], line[0]]))


def _around(centres: Floats, terrain: Terrain, rng: np.random.Generator) -> Floats:
    """Density that falls exponentially from each centre (Clark's law), over thin suburbs."""
    x, y = terrain.grid.axes()
    peaks = np.r_[1, rng.uniform(0.25, 0.8, len(centres) - 1)]
    reaches = np.r_[rng.uniform(0.13, 0.26), rng.uniform(0.04, 0.1, len(centres) - 1)]
    density = np.full(terrain.grid.shape, rng.uniform(0.015, 0.07))
    for (east, north), peak, reach in zip(centres, peaks, reaches, strict=True):
        density += peak * np.exp(-np.hypot(x - east, y - north) / (reach * terrain.span_m))
    return density


def income_at(layout: Layout, xy: Floats) -> Floats:
    """The yearly household income of the block under each point."""
    income = values_at(layout.income, layout.terrain.grid, xy)
    return np.where(income > 0, income, MEDIAN_INCOME)

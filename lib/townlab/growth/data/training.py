"""Training data: where each group lives, and where growth happened before the start year."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Cells, Floats, Layer, Mask
from townlab.city.land import NO_CLASS, Land
from townlab.growth import trees
from townlab.growth.data.cells import distance_m, soft_mean, window_mean
from townlab.growth.data.land import SHARE_TARGET, open_between, people_of, until

SHARE_WINDOW = 5  # cells
MOST_CELLS = 20_000  # to train on
SCALES = (3, 9, 27)  # window widths, in cells
HOME_SCALES = (3, 5, 9, 17, 33, 65)
MOST_CLASSES = 8
MOST_CHANGED, MOST_UNCHANGED = 30_000, 90_000
FEWEST_CHANGED = 20
CLASS_CHANGE_BONUS = 1.0  # in log-odds
MOMENTUM_SHARE = 1 / 3  # of the log-odds of converting
HIDDEN_SHARE = 0.1


def density_targets(land: Land) -> tuple[Layer, Cells, str]:
    """What the preference trees predict for each group, at which cells, and its name."""
    year = land.years[-1]
    homes, people = land.is_residential(year), people_of(land)
    if people is not None:
        cells = trees.sample(np.flatnonzero(homes & np.isfinite(people).all(axis=0)), MOST_CELLS)
        return trees.table(people, cells).T, cells, "people per residential cell"
    habitable = homes | land.is_convertible(year)
    cells = trees.sample(np.flatnonzero(habitable), MOST_CELLS)
    near = trees.table([window_mean(mask, SHARE_WINDOW) for mask in (homes, habitable)], cells)
    return np.round(near[:, 0] / near[:, 1], 4)[None], cells, SHARE_TARGET


@dataclass(frozen=True, eq=False)
class Past:
    """The period that ends at the start year, with a sample of the cells that could convert."""

    before: Land
    cells: Cells
    converted: Mask  # for each of those cells
    weights: Floats  # how many of the map's cells each one stands for
    observed: bool  # False for a synthetic past
    name: str


def past_of(land: Land) -> Past:
    """The period to calibrate on: an observed one if there is one, and else a synthetic one."""
    return observed_past(land) or synthetic_past(land)


def observed_past(land: Land) -> Past | None:
    """The land's last period, if enough changed in it to learn from."""
    if len(land.years) < 2:
        return None
    first, last = land.years[-2:]
    sites = open_between(land, first, last)
    cells, converted, weights = case_control_sample(sites, land.is_residential(last))
    if min(converted.sum(), (~converted).sum()) < FEWEST_CHANGED:
        return None
    if not land.is_residential(first).any():
        return None
    return Past(until(land, first), cells, converted, weights, True, f"growth in {first}–{last}")


def synthetic_past(land: Land) -> Past:
    """With no earlier map, hide a tenth of today's homes and treat them as the growth."""
    year = land.years[-1]
    homes = np.flatnonzero(land.is_residential(year))
    hidden = np.zeros(land.grid.shape, bool)
    hidden.flat[trees.sample(homes, int(HIDDEN_SHARE * len(homes)))] = True
    open_class = land.convertible[0] if land.convertible else -1
    before = replace(land, maps={year: np.where(hidden, open_class, land.maps[year])})
    sites = land.is_convertible(year) & ~land.protected | hidden
    return Past(before, *case_control_sample(sites, hidden), False, f"the homes of {year}")


def case_control_sample(sites: Mask, converted: Mask) -> tuple[Cells, Mask, Floats]:
    """Sample converted and other sites separately. That adds one constant to all log-odds."""
    kinds = np.flatnonzero(sites & converted), np.flatnonzero(sites & ~converted)
    samples = trees.sample(kinds[0], MOST_CHANGED), trees.sample(kinds[1], MOST_UNCHANGED)
    sizes = [len(sample) for sample in samples]
    weights = [len(kind) / max(size, 1) for kind, size in zip(kinds, sizes, strict=True)]
    return np.concatenate(samples), np.repeat([True, False], sizes), np.repeat(weights, sizes)


def nearness(homes: Mask) -> Layer:
    """The log of the residential share around each cell, averaged over three scales."""
    logs = [np.log(soft_mean(homes, width) + np.float32(0.001)) for width in SCALES]
    return np.asarray(np.mean(logs, axis=0))


def momentum(land: Land) -> Layer:
    """The log of the share of nearby open land that converted in the last period.

    Where little land was open, the share is shrunk toward that of the whole city. A cell that
    changed class itself, such as one just cleared, gets a bonus: such land is built on sooner.
    """
    first, last = land.years[-2:]
    was_open = land.is_convertible(first) & (land.maps[last] != NO_CLASS)
    grew = was_open & land.is_residential(last)
    overall, prior = (int(grew.sum()) + 1) / (int(was_open.sum()) + 1), 0.2
    logs = [
        np.log((soft_mean(grew, width) + prior * overall) / (soft_mean(was_open, width) + prior))
        for width in SCALES
    ]
    changed_class = (land.maps[first] != land.maps[last]) & (land.maps[first] != NO_CLASS)
    return np.asarray(np.mean(logs, axis=0) + np.float32(CLASS_CHANGE_BONUS) * changed_class)


def common_classes(land: Land) -> tuple[int, ...]:
    """The latest map's most common classes, apart from homes."""
    classes, counts = np.unique(land.maps[land.years[-1]], return_counts=True)
    ranked = classes[np.argsort(-counts, kind="stable")].tolist()
    return tuple(k for k in ranked if k not in (NO_CLASS, *land.residential))[:MOST_CLASSES]


def features(
    land: Land, drivers: Mapping[str, Layer], classes: tuple[int, ...]
) -> Iterator[NDArray[Any]]:
    """The drivers, the distance to built land, and each class's share at several scales."""
    year = land.years[-1]
    homes = land.is_residential(year)
    yield from drivers.values()
    if "distance_to_built" not in drivers:
        yield distance_m(homes, land.grid)
    for width in HOME_SCALES:
        yield soft_mean(homes, width)
    for kind in classes:
        yield (is_kind := land.maps[year] == kind)
        for width in SCALES:
            yield soft_mean(is_kind, width)

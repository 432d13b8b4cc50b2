"""A user's function as the utility, or as the developers' rule. docs/growth.md has examples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from townlab.arrays import Cells, Floats, Ints, Layer, Mask, frozen, read_only
from townlab.errors import InputError, some
from townlab.growth.data.cells import distance_m
from townlab.growth.data.training import Past
from townlab.growth.equations import Verdict
from townlab.growth.extensions.utility import Evidence, Utility, log_odds_slopes
from townlab.growth.preferences import Surfaces
from townlab.growth.settings import GrowthSettings
from townlab.growth.settling import Sites, Town, Verdicts, approve
from townlab.hooks import Hook

MAX_UTILITY = 1e30  # utilities are kept as 32-bit floats


@dataclass(frozen=True, eq=False)
class CellMaps:
    """What a `utility(cells, group)` function is given: read-only maps of the land."""

    attractiveness: Mapping[str, Layer]  # equation 4, from 0 to 1, by income group
    drivers: Mapping[str, Layer]  # in their own units; the mean stands in for missing data
    homes: Mask  # residential cells
    distance_to_homes_m: Layer  # 0 in a residential cell


@dataclass(frozen=True, eq=False)
class ChosenSites:
    """What a `developer(sites)` function is given: read-only arrays with an entry for each site."""

    choosers: Ints  # residents who chose the site in this pass
    capacity: Ints  # residents that it can take
    neighbours: Ints  # residential cells among the eight around it
    drivers: Mapping[str, Floats]  # in their own units; the mean stands in for missing data
    cell: Cells  # its number on the map, row by row


class OwnUtility:
    """Calls the function for each group. Its temperature is calibrated as for `preferences`."""

    def __init__(self, hook: Hook, before: Surfaces, past: Past) -> None:
        self.hook = hook
        then = self._maps(before).mean(axis=0).ravel()[past.cells]
        self.slopes = log_odds_slopes({str(hook): then}, past.converted)
        self.evidence = Evidence.of(then, past)

    def __call__(self, surfaces: Surfaces) -> Utility:
        values = self._maps(surfaces)
        span = float(np.ptp(values[:, surfaces.homes | surfaces.sites], axis=1).max())
        return Utility(values, self.slopes[self.hook], span=span or 1.0)

    def _maps(self, surfaces: Surfaces) -> Layer:
        groups, homes = surfaces.preferences.groups, surfaces.homes
        cells = CellMaps(
            _by_name("income group", dict(zip(groups, surfaces.attractiveness, strict=True))),
            _by_name("driver", _without_gaps(surfaces.drivers)),
            homes,
            frozen(distance_m(homes, surfaces.land.grid)),
        )
        meaning = "a utility for each cell of the map"
        maps = np.stack(
            [
                self.hook.numbers(cells, group, shape=homes.shape, meaning=meaning)
                for group in groups
            ]
        )
        if (largest := np.abs(maps).max()) > MAX_UTILITY:
            raise self.hook.error(f"{largest:g}", f"{meaning}, within ±{MAX_UTILITY:g}")
        return maps.astype(np.float32)


class OwnDeveloper:
    """The function replaces the test of the demand share. The other two rules come first.

    It is asked again about each site that it refuses, as if the site were fully chosen. That tells
    a site that needs more choosers, which stays on offer, from one that no demand can get built.
    """

    def __init__(self, hook: Hook, settings: GrowthSettings, town: Town) -> None:
        self.hook, self.other_rules = hook, settings.replace(min_demand_share=0)
        self.drivers = _without_gaps(town.drivers)

    def __call__(self, sites: Sites) -> Verdicts:
        verdicts = approve(sites, self.other_rules)
        refused = self._refused(sites, np.flatnonzero(verdicts == Verdict.ACCEPTED))
        verdicts[refused] = Verdict.FEW_CHOOSERS
        verdicts[self._refused(replace(sites, choosers=sites.capacity), refused)] = Verdict.OWN_RULE
        return verdicts

    def _refused(self, sites: Sites, rows: Ints) -> Ints:
        """Those of the rows that the function refuses."""
        if not len(rows):
            return rows
        cell = frozen(sites.cell[rows])
        # As 64-bit integers, so that a user's arithmetic cannot overflow.
        choosers, capacity, neighbours = (
            frozen(counts[rows].astype(np.int64))
            for counts in (sites.choosers, sites.capacity, sites.neighbours)
        )
        drivers = {name: values.ravel()[cell] for name, values in self.drivers.items()}
        chosen = ChosenSites(choosers, capacity, neighbours, _by_name("driver", drivers), cell)
        meaning = "True or False for each site"
        builds = self.hook.numbers(chosen, shape=rows.shape, meaning=meaning)
        if (other := builds[(builds != 0) & (builds != 1)]).size:
            raise self.hook.error(f"{other[0]:g}", meaning)
        return np.asarray(rows[builds == 0])


def _by_name(kind: str, arrays: Mapping[str, NDArray[Any]]) -> Mapping[str, NDArray[Any]]:
    """The arrays by name. A wrong name gets an error that lists the right ones."""
    return MappingProxyType(_Named(kind, arrays))


class _Named(dict[str, NDArray[Any]]):
    def __init__(self, kind: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        super().__init__({name: read_only(values) for name, values in arrays.items()})
        self.kind = kind

    def __missing__(self, name: str) -> NDArray[Any]:
        raise InputError(f"There is no {self.kind} {name!r}. Choose from {some(self, 20)}.")


def _without_gaps(drivers: Mapping[str, Layer]) -> dict[str, Layer]:
    filled = {}
    for name, values in drivers.items():
        known = ~np.isnan(values)
        filled[name] = np.where(known, values, values[known].mean() if known.any() else 0)
    return filled

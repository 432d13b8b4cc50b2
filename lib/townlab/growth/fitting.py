"""Everything that is learned from data, once, before any resident chooses."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from townlab.arrays import Layer
from townlab.city.city import City
from townlab.city.land import Land
from townlab.errors import InputError, check_limit
from townlab.growth import trees
from townlab.growth.absorption import Absorption, last_absorption
from townlab.growth.baselines import Classifier, rankings, train_classifier
from townlab.growth.calibration import blend, choice_slope
from townlab.growth.capacity import people_per_cell
from townlab.growth.change import (
    MOMENTUM_SHARE,
    ChangeModel,
    imagined_past,
    learn_change,
    momentum,
    nearness,
    recall,
)
from townlab.growth.demand import start_year
from townlab.growth.drivers import drivers_of, groups_of, people_of, same_land, until
from townlab.growth.preferences import MOST_CELLS, Preferences, learn_preferences
from townlab.growth.settings import GrowthSettings

MAX_GROUPS = 20


@dataclass(frozen=True, eq=False)
class Surfaces:
    """What a fit makes of one state of the land."""

    land: Land
    drivers: Mapping[str, Layer]
    attractiveness: Layer  # equation 4: a map for each group, from 0 to 1
    utility: Layer  # the same, or else the blend, which all groups share; from 0 to 1
    log_odds_per_unit: float  # of that utility, as calibrated
    taste: Layer | None  # with the blend: the log-odds by which each group departs from it
    density: Layer | None  # people in a home cell, or near a site; None without a population


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Made by `fit`. It holds nothing dated after its start year, and no run changes it."""

    land: Land
    settings: GrowthSettings
    preferences: Preferences
    change: ChangeModel | None
    slopes: Mapping[str, float]  # log-odds for a unit of each part of the utility
    group_slopes: tuple[float, ...]  # how strongly each group follows its own preferences
    absorption: Absorption | None
    calibrated_on: str

    @property
    def start(self) -> int:
        return self.land.years[-1]

    @property
    def groups(self) -> tuple[str, ...]:
        return self.preferences.groups

    @cached_property
    def at_start(self) -> Surfaces:
        """The surfaces of the start year, with no lever pulled."""
        return self.surfaces(self.land)

    @cached_property
    def classifier(self) -> Classifier:
        """The XGBoost baseline, which is trained only if a run is scored."""
        return train_classifier(self.land, self.preferences)

    @cached_property
    def baselines(self) -> dict[str, Layer]:
        """Each baseline's score for every cell, with no lever pulled."""
        return rankings(self.land, self.classifier)

    def check_serves(self, land: Land, settings: GrowthSettings) -> None:
        """Refuse a run that this fit was not made for."""
        for name in GrowthSettings.FITTED:
            made, asked = getattr(self.settings, name), getattr(settings, name)
            if made != asked:
                raise InputError(
                    f"The fit has {name} = {made!r}, and the run {asked!r}. "
                    "Give both the same preset and settings."
                )
        if not same_land(self.land, land):
            raise InputError("The fit was made for other land. Fit again on this city.")

    def surfaces(self, land: Land) -> Surfaces:
        """Apply what was learned to the latest map of any land, such as one with a new station."""
        year, drivers = land.years[-1], drivers_of(land)
        homes, sites = land.is_residential(year), land.is_convertible(year)
        habitable = homes | sites
        liking = self.preferences.attractiveness(drivers, signed=self.settings.signed_drivers)
        utility, log_odds_per_unit, taste = liking, self.slopes["preferences"], None
        if self.settings.utility == "blend":
            log_odds = self._log_odds(land, drivers, liking.mean(axis=0))
            log_odds -= log_odds[habitable].min()
            log_odds_per_unit = float(log_odds[habitable].max())
            utility = log_odds[None] / (log_odds_per_unit or 1.0)
            taste = liking * np.array(self.group_slopes, np.float32)[:, None, None]
            taste -= taste[:, homes].mean(axis=1)[:, None, None]
            taste -= taste.mean(axis=0)

        density = people_per_cell(land)
        for shared in drivers.values():  # every result made with this fit holds them
            shared.setflags(write=False)
        return Surfaces(land, drivers, liking, utility, log_odds_per_unit, taste, density)

    def _log_odds(self, land: Land, drivers: Mapping[str, Layer], liking: Layer) -> Layer:
        """The calibrated blend of preferences, nearness, the change model and momentum."""
        homes = land.is_residential(land.years[-1])
        sites = np.flatnonzero(land.is_convertible(land.years[-1]))
        shared = np.zeros(land.grid.shape, np.float32)
        if len(sites):
            growth = self.slopes["nearness"] * nearness(homes).ravel()[sites]
            if self.change is not None:
                growth += self.slopes["change"] * self.change.log_odds(land, drivers, sites)
                growth += self.slopes["momentum"] * momentum(land).ravel()[sites]
            shared.flat[sites] = growth
            # Homes cannot convert. A spare one counts as much as the typical cell that does.
            shared[homes] = np.average(growth, weights=softmax(growth.astype(float)))
        return np.asarray(shared + self.slopes["preferences"] * liking)

    def __repr__(self) -> str:
        parts = ", ".join(f"{name} {slope:.2f}" for name, slope in self.slopes.items())
        return f"Fit(start={self.start}, groups={self.groups}, slopes: {parts})"


def fit(city: City, *, preset: str = "default", **settings: Any) -> Fit:
    """Learn preferences and calibrate on data up to the start year.

    Pass the answer to `run` or `GrowthModel` as `fit=`. It serves any seed, demand, lever or
    learning setting: only `GrowthSettings.FITTED` must stay the same.
    """
    chosen = GrowthSettings.preset(preset, **settings)
    whole = city.need("land", "residential growth")
    land = known_at(whole, start_year(whole, chosen))
    drivers = drivers_of(land)
    preferences = learn_preferences(land, drivers)

    real_past = recall(land)
    past = real_past or imagined_past(land)
    then = drivers_of(past.before)
    liking = preferences.attractiveness(then, signed=chosen.signed_drivers).mean(axis=0)
    parts, change = {"preferences": liking.ravel()[past.cells]}, None
    if chosen.utility == "blend":
        homes_then = past.before.is_residential(past.before.years[-1])
        parts["nearness"] = nearness(homes_then).ravel()[past.cells]
        if real_past is not None:
            change, parts["change"] = learn_change(past, then)
    slopes = blend(parts, past.converted)
    if change is not None:
        # The blend says what kind of place grows, and momentum which places are growing. One
        # past period cannot weigh the second, being its source, so its share is fixed.
        slopes = {name: (1 - MOMENTUM_SHARE) * slope for name, slope in slopes.items()}
        slopes["momentum"] = MOMENTUM_SHARE

    return Fit(
        land=land,
        settings=chosen.replace(start=land.years[-1]),
        preferences=preferences,
        change=change,
        slopes=slopes,
        group_slopes=_group_slopes(land, preferences, drivers, chosen),
        absorption=last_absorption(land),
        calibrated_on="growth in {}–{}".format(*land.years[-2:])
        if real_past
        else f"the homes of {land.years[-1]}",
    )


def known_at(whole: Land, year: int) -> Land:
    """The land as it was known in a year, if that is enough to learn from."""
    land = until(whole, year)
    homes, people = land.is_residential(year), people_of(land)
    if not homes.any():
        raise InputError(
            f"The map of {year} has no cell of the residential classes {list(land.residential)}. "
            "Correct `residential` in the [land] table."
        )
    check_limit(len(groups_of(land)), MAX_GROUPS, "income groups", "Merge some of them.")
    if people is not None and not (people[:, homes].sum(axis=0) > 0).any():
        raise InputError(
            f"The population of {max(land.population)} has nobody on the residential land of "
            f"{year}. Check that it covers the map, or remove it from the [land] table."
        )
    return land


def _group_slopes(
    land: Land, preferences: Preferences, drivers: Mapping[str, Layer], settings: GrowthSettings
) -> tuple[float, ...]:
    people = people_of(land)
    if people is None or len(people) == 1:
        return (0.0,)
    known = land.is_residential(land.years[-1]) & np.isfinite(people).all(axis=0)
    cells = trees.sample(np.flatnonzero(known), MOST_CELLS)
    at_homes = {name: values.ravel()[cells] for name, values in drivers.items()}
    liking = preferences.attractiveness(at_homes, signed=settings.signed_drivers)
    return tuple(map(choice_slope, liking, trees.table(people, cells).T))

"""The things that can be run, by the name of their command."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import townlab
from townlab.access.settings import AccessSettings
from townlab.growth.settings import GrowthSettings
from townlab.settings import Settings
from townlab.shopping.settings import ShoppingSettings
from townlab.siting.settings import SitingSettings
from townlab.studies.settings import WhatIfSettings


@dataclass(frozen=True)
class Model:
    purpose: str
    settings: type[Settings]
    function: str  # by name, so that listing the models imports none of them
    measures: tuple[str, ...]  # what a study analyses unless it says otherwise

    @property
    def run(self) -> Callable[..., Any]:
        function: Callable[..., Any] = attrgetter(self.function)(townlab)
        return function


MODELS = {
    "shop": Model(
        "Simulate who shops where, and how stores price.",
        ShoppingSettings,
        "shopping.run",
        ("mean_reward", "share_of_optimal", "trips_per_week", "mean_trip_km"),
    ),
    "grow": Model(
        "Simulate where new residents settle.",
        GrowthSettings,
        "growth.run",
        ("figure_of_merit", "new_cells", "compactness", "passes"),
    ),
    "site": Model(
        "Choose sites for new stores.",
        SitingSettings,
        "siting.run",
        ("coverage", "added_coverage"),
    ),
    "access": Model(
        "Measure who can reach a store, and find food deserts.",
        AccessSettings,
        "access.run",
        ("share_in_reach", "nearest_m"),
    ),
    "whatif": Model(
        "Grow the city, site stores, and see what they would sell.",
        WhatIfSettings,
        "studies.what_if",
        ("net_gain", "won_from_rivals", "taken_from_own", "trip_km_change"),
    ),
}

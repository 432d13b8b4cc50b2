"""The settings select a utility, newcomers, offers and developers: the paper's, or others."""

from functools import partial

import numpy as np

from townlab.growth.data.demand import Demand
from townlab.growth.data.training import Past
from townlab.growth.extensions.blend import Blend
from townlab.growth.extensions.cell_demand import NewcomersForCells
from townlab.growth.extensions.offers import NarrowedOffers
from townlab.growth.extensions.own_rules import OwnDeveloper, OwnUtility
from townlab.growth.extensions.utility import PreferenceUtility, UtilityRule
from townlab.growth.preferences import Surfaces
from townlab.growth.settings import GrowthSettings
from townlab.growth.settling import Housing, Judge, Newcomers, Offers, Town, approve
from townlab.hooks import Hook


def utility_for(rule: str, now: Surfaces, before: Surfaces, past: Past) -> UtilityRule:
    """The setting `utility`, calibrated on the growth between `before` and `now`."""
    if isinstance(rule, Hook):
        return OwnUtility(rule, before, past)
    return Blend(now, before, past) if rule == "blend" else PreferenceUtility(before, past)


def developer_for(settings: GrowthSettings, town: Town) -> Judge:
    """The setting `developer`, together with the government."""
    if isinstance(settings.developer, Hook):
        return OwnDeveloper(settings.developer, settings, town)
    return partial(approve, settings=settings)


def rules_for(
    settings: GrowthSettings, demand: Demand, housing: Housing, rng: np.random.Generator
) -> tuple[Newcomers, Offers, Judge]:
    """Who arrives in a round, which cells they are offered, and how sites are approved."""
    judge = developer_for(settings, housing.town)
    narrowed = settings.screen_offers or settings.withdraw_share > 0
    offers = NarrowedOffers(housing, settings, rng) if narrowed else Offers(housing)
    if demand.cells is not None:
        for_cells = NewcomersForCells(demand, housing, settings.waves, rng)
        return for_cells, offers, partial(for_cells.approve_up_to_demand, judge)
    newcomers = Newcomers(demand, len(housing.town.utility), settings.waves, rng)
    if isinstance(offers, NarrowedOffers) and settings.withdraw_share > 0:
        judge = partial(offers.approve_last_site, judge, newcomers)
    return newcomers, offers, judge

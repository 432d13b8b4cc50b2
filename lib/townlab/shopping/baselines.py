"""Simpler ways to shop and to price, run in the same market as the learner."""

from collections.abc import Callable

import numpy as np

from townlab.arrays import Floats, Ints, blocks
from townlab.shopping.chance import Use, draw_options, moment
from townlab.shopping.clock import DAY, IS_OPEN
from townlab.shopping.history import History
from townlab.shopping.huff import Choices, by_likelihood, huff_variables
from townlab.shopping.landscape import Landscape
from townlab.shopping.market import STAY, Market
from townlab.shopping.pricing import Managers
from townlab.shopping.setting_up import Evidence

type Rule = Callable[[Market], Ints]  # gives every customer's store, or STAY

MOST_FITTED = 5000  # customers, which is plenty for two exponents
TEXTBOOK_EXPONENTS = np.array([-2.0, 1.0])


def simulate(
    landscape: Landscape, rule: Rule, steps: int, seed: int = 0, *, random_prices: bool = False
) -> History:
    """Run a fixed rule, at normal prices or with stores that pick their strategies at random."""
    market, history = Market(landscape, seed), History()
    managers = Managers(market) if random_prices else None
    settings = landscape.settings.replace(pricing="random")
    for _ in range(steps):
        if managers:
            managers.set_prices(market, settings)
        history.record(market, market.advance(rule(market) if IS_OPEN[market.slot] else None))
    return history


def at_usual_pace(landscape: Landscape, where: Callable[[Market, Ints], Ints]) -> Rule:
    """Shop by chance, as often as the customer usually does and when the cluster does."""
    customers, rates = landscape.customers, landscape.typology.rates
    by_slot = rates / rates.sum(axis=1, keepdims=True)

    def rule(market: Market) -> Ints:
        chance = customers.attributes[:, 1] * by_slot[customers.cluster, market.slot]
        going = np.flatnonzero(market.luck(Use.WHETHER) < chance)
        choice = np.full(len(customers), STAY)
        choice[going] = where(market, going)
        return choice

    return rule


def nearest_store(landscape: Landscape) -> Rule:
    """The nearest store, at the usual pace."""
    return at_usual_pace(landscape, lambda _, going: landscape.nearest_store[going])


def huff_choice(landscape: Landscape, exponents: Floats) -> Rule:
    """A store drawn from Huff's model, at the usual pace. Exponents: distance's, then area's."""
    stores = landscape.stores
    options = np.flatnonzero(stores.open).astype(np.int32)
    area, floor_km = stores.floor_area_m2[options], landscape.settings.distance_floor_km
    scores = np.empty((len(landscape.customers), len(options)), np.float32)
    for rows in blocks(*scores.shape):
        km = landscape.km[rows, options]
        scores[rows] = np.log(huff_variables(km, area, floor_km)) @ exponents

    def where(market: Market, going: Ints) -> Ints:
        when, keys = moment(market.seed, Use.WHERE, market.step), landscape.customers.keys[going]
        offered = np.tile(options, (len(going), 1))
        return draw_options(when, keys, scores[going], offered, stores.keys)

    return at_usual_pace(landscape, where)


def fitted_exponents(evidence: Evidence, landscape: Landscape) -> tuple[Floats, Floats]:
    """Huff's exponents by maximum likelihood on the training weeks, and their standard errors."""
    everyone, stores = len(evidence.customers), evidence.stores
    rows = np.arange(0, everyone, -(-everyone // MOST_FITTED))
    log, homes = evidence.training.of(rows), evidence.customers.take(rows)
    km = landscape.travel.km(homes, stores)
    values = huff_variables(km, stores.floor_area_m2, landscape.settings.distance_floor_km)
    trips = log.customer, log.store, log.step // DAY
    return by_likelihood(Choices.of_trips(values, homes.xy, *trips, log.open_on))

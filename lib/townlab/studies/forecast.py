"""The default market: every resident divides their spending by the calibrated Huff model.

Nobody is sampled, so a run has no sampling error. Runs differ in what is not known: the model's
parameters, and the quality of each store, the new ones above all.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, product

import numpy as np
import pandas as pd
from scipy.special import ndtri

from townlab.arrays import Floats, Mask
from townlab.city.city import City, coordinates
from townlab.city.income import INCOME_GROUPS, income_third
from townlab.city.individuals import first_at_each_place, lists_homes, may_be_shown
from townlab.spatial.calibration.market import Distances, origins_of
from townlab.spatial.calibration.result import Calibration, Plausible
from townlab.spatial.places import Points
from townlab.spatial.travel import Travel
from townlab.studies.outcomes import Outcome, Outcomes
from townlab.studies.plans import Plan

DECAY_FACTORS, SIZE_EXPONENTS = (0.5, 0.75, 1.0, 1.5, 2.0), (0.5, 1.0, 1.5)


class Forecast:
    """Today's stores and every plan's new ones, as the columns of one table of distances."""

    def __init__(
        self, today: City, grown: City, travel: Travel, fit: Calibration, plans: Sequence[Plan]
    ) -> None:
        self.fit, self.plans = fit, plans
        self.old = today.need("stores", "the what-if")[today.periods.open_today]
        # A store that several plans share has one column, and so one quality.
        keys = [_site_keys(plan) for plan in plans]
        self.new = pd.Index(
            list(dict.fromkeys(key for each in keys for key in each)), tupleize_cols=False
        )
        self.areas = np.array([area for _, _, area, _ in self.new])
        self.columns = [
            np.r_[
                : len(self.old),
                len(self.old) + self.new.get_indexer(pd.Index(each, tupleize_cols=False)),
            ]
            for each in keys
        ]
        ids = [*self.old["id"], *[None] * len(self.new)]
        xy = np.vstack([coordinates(self.old), *([x, y] for x, y, _, _ in self.new)])
        self.is_open = np.zeros((len(xy), len(plans)), dtype=bool)
        for at, plan in enumerate(plans):
            self.is_open[self.columns[at], at] = True
            self.is_open[: len(self.old), at] = ~self.old["id"].isin(plan.closures)

        self.groups, amounts = _demand_and_people(today, grown, fit.demand_column)
        origins, amounts = origins_of(grown, travel, amounts)
        self.demand, self.people = amounts[:, 0], amounts[:, 1:] / amounts[:, 1:].sum(axis=0)
        km = travel.km(origins, Points(np.array(ids, dtype=object), xy))
        self.distances = Distances(km)
        self.km = np.where(np.isfinite(km), km, 0)
        ours = np.r_[self.old["own"], np.ones(len(self.new), dtype=bool)]
        self.nearest = [
            self.people.T @ np.column_stack([_nearest(km, is_open), _nearest(km, is_open & ours)])
            for is_open in self.is_open.T
        ]
        self.stores = [self._stores(at, xy) for at in range(len(plans))]

    def run(self, draws: int, seed: int) -> Outcomes:
        """The best estimate, and then so many draws of everything that is uncertain."""
        rng = np.random.default_rng([seed, 13])
        # Each new store gets every quantile once, which steadies the intervals (Latin hypercube).
        quantiles = np.tile((np.arange(draws) + 0.5) / max(draws, 1), (2, len(self.new), 1))
        normal = np.pad(ndtri(rng.permuted(quantiles, axis=2)), [(0, 0), (0, 0), (1, 0)])
        best = Plausible(self.fit.huff, self.fit.sales_per_demand, 0.0)
        return self._outcomes([best, *self.fit.draws(draws, seed)], *normal)

    def over_exponents(self) -> pd.DataFrame:
        """Each plan's sales and net gain over a plausible range of the two exponents."""
        huff, scale = self.fit.huff, self.fit.sales_per_demand
        decays = dict.fromkeys(factor * huff.distance_decay for factor in DECAY_FACTORS)
        tried = list(product(decays, sorted({*SIZE_EXPONENTS, huff.size_exponent})))
        models = [replace(huff, distance_decay=decay, size_exponent=size) for decay, size in tried]
        average = np.zeros((len(self.new), len(tried)))
        outcomes = self._outcomes([Plausible(one, scale, 0.0) for one in models], average, average)
        table = pd.DataFrame(tried, columns=["distance_decay", "size_exponent"])
        tables = [table.assign(plan=plan, **outcomes.effects(plan)) for plan in outcomes.plans]
        return pd.concat(tables, ignore_index=True)[["plan", *table, "net_gain", "new_store_sales"]]

    def _outcomes(self, models: Sequence[Plausible], quality: Floats, noise: Floats) -> Outcomes:
        """`quality` and `noise` are in standard deviations, by new store and model."""
        runs = [self._market(*run) for run in zip(models, quality.T, noise.T, strict=True)]
        sales, trip_km = (np.array(part) for part in zip(*runs, strict=True))
        outcomes = {}
        for at, plan in enumerate(self.plans):
            travel = {
                group: np.column_stack([trip_km[:, n, at], [self.nearest[at][n]] * len(runs)])
                for n, group in enumerate(self.groups)
            }
            outcomes[plan.name] = Outcome(self.stores[at], sales[:, self.columns[at], at], travel)
        return Outcomes(outcomes, range(len(runs)), is_forecast=True)

    def _market(self, model: Plausible, quality: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """Sales by store and plan, and the mean trip by group and plan.

        This is demand × `Huff.shares`, written as products of matrices to do all plans at once.
        """
        huff = model.huff
        new = huff.new_attraction(self.areas) * np.exp(huff.quality_sd * quality)
        attraction = np.r_[huff.attraction(self.old), new]
        attraction = (attraction[:, None] / attraction.max() * self.is_open).astype(np.float32)
        nearness = self.distances.nearness(huff.decay, huff.distance_decay)
        total_pull = nearness @ attraction
        sales = attraction * (nearness.T @ (self.demand[:, None] / total_pull).astype(np.float32))
        sales = sales * (model.sales_per_demand * self.demand.sum() / sales.sum(0, dtype=float))
        sales[len(self.old) :] *= np.exp(model.noise_sd * noise)[:, None]
        nearness *= self.km
        return sales, self.people.T @ (nearness @ attraction / total_pull)

    def _stores(self, at: int, xy: Floats) -> pd.DataFrame:
        columns, count = self.columns[at], len(self.plans[at].xy)
        stores = {
            "id": [*self.old["id"], *(f"new {number + 1}" for number in range(count))],
            "kind": [*np.where(self.old["own"], "own", "rival"), *["new"] * count],
            "x": xy[columns, 0],
            "y": xy[columns, 1],
            "open": self.is_open[columns, at],
        }
        return pd.DataFrame(stores)


def _site_keys(plan: Plan) -> list[tuple[float, float, float, int]]:
    """Each new store's x, y and floor area, and how many of the plan's earlier ones share them."""
    sites = [(x, y, area) for (x, y), area in zip(plan.xy, plan.floor_area_m2, strict=True)]
    return [(*site, sites[:n].count(site)) for n, site in enumerate(sites)]


def _demand_and_people(today: City, grown: City, column: str) -> tuple[list[str], Floats]:
    """The income groups. For each zone, its demand and then its people in each group."""
    zones = grown.need("population", "the what-if")
    people = {"all": zones["count"].to_numpy(float)}
    if "income" in zones:
        third = income_third(today.need("population", "the what-if"), zones["income"])
        thirds = {name: people["all"] * (third == n) for n, name in enumerate(INCOME_GROUPS)}
        homes = first_at_each_place(coordinates(zones), people["all"])
        homes = homes if lists_homes(zones) else people["all"]
        shown = may_be_shown(*(np.bincount(third, each, 3) for each in (people["all"], homes)))
        people = {name: thirds[name] for name in compress(thirds, shown)} | people
    return list(people), np.column_stack([zones[column].to_numpy(float), *people.values()])


def _nearest(km: Floats, among: Mask) -> Floats:
    """To the nearest of these stores, and NaN if there is none."""
    nearest = km.min(axis=1, where=among, initial=np.inf)
    return np.where(np.isfinite(nearest), nearest, np.nan)

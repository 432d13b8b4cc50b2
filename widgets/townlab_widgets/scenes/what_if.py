"""The chained study, a stage at a time: before and after a plan."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from townlab.city.city import City, coordinates
from townlab.errors import InputError, check_limit
from townlab.figures import BLUE, GREEN, INCOMES, INK, NEW_STORE, OWN_STORE, RIVAL_STORE
from townlab.shopping import ShoppingPolicy
from townlab.studies import WhatIfResult, WhatIfSettings, mean_interval, what_if
from townlab.studies.chain import SoFar, competing_stores
from townlab.studies.chain_result import COLOURS, SALES
from townlab.studies.plans import CLOSURES, CROWDED, GROWN, NOTHING, TODAY, YOURS, Plan
from townlab.studies.trial import Trial, effects_of, travel
from townlab_widgets.clicks import Click
from townlab_widgets.picture import Bar, Bars, Picture, Stat
from townlab_widgets.places import (
    service_radius_m,
    to_degrees,
    toggled,
)
from townlab_widgets.scenes import guides
from townlab_widgets.scenes.scene import Look, Menu, Scene, Shown, call
from townlab_widgets.scenes.stepped_call import SteppedCall
from townlab_widgets.scenes.what_if_maps import WhatIfMaps

STAGES = ("Today", "The city has grown", "Stores are sited", "Shoppers have learned")
WORK = ("Growing the city", "Siting the stores", "Training the shoppers")
PLANS = {YOURS: "Yours", GROWN: "Grown city", TODAY: "Today", CROWDED: "Crowded"}
PLANS |= {CLOSURES: "Closures"}
SALES_COLOURS = {"new_store_sales": NEW_STORE, "won_from_rivals": RIVAL_STORE}
SALES_COLOURS |= {"taken_from_own": OWN_STORE, "lost_by_closing": INK, "market_growth": GREEN}
MOST_POLICIES, MAX_CELLS = 4, 40_000

type Stage = tuple[int, SoFar]

# What training gave, by city, seed and settings. A policy never changes, so every tab can use it.
_policies: dict[tuple[City, int, int | None, bool], ShoppingPolicy] = {}


class WhatIfScene(Scene[WhatIfSettings, Stage]):
    MODEL, NAME, LABEL = "what-if", "what-if", "What-if"
    GUIDE, SETTINGS, NEEDS = guides.WHAT_IF, WhatIfSettings, ("stores", "population")
    WAIT, PACE, WARM_STEPS = "Drawing today's city", 0.6, 3
    CLICKED = ("sites", "closures")
    FEATURED = ("stores", "floor_area_m2", "years", "newcomers", "replicates")
    LIMITS: ClassVar[Mapping[str, tuple[float, float]]] = {
        "stores": (0, 30),
        "radius_m": (100, 20_000),
        "cell_m": (100, 5000),
        "years": (0, 30),
        "newcomers": (0, 1_000_000),
        "customers": (30, 5000),
        "weeks": (1, 26),
        "replicates": (2, 30),
        "training_steps": (1, 4000),
    }

    @classmethod
    def check_city(cls, city: City) -> None:
        super().check_city(city)
        competing_stores(city)

    @classmethod
    def suited_to(cls, city: City, preset: str) -> dict[str, Any]:
        return {"radius_m": service_radius_m(city)}

    def start(self) -> None:
        if cell_m := self.settings.cell_m:
            check_limit(self.city.grid(cell_m).size, MAX_CELLS, "cells in an app", "Raise cell_m.")
        self._key = self.city, self.seed, self.settings.training_steps, self.settings.straight_lines
        self.running_study: SteppedCall[SoFar, WhatIfResult] = SteppedCall(self._study)
        self.so_far, self.maps = SoFar(), WhatIfMaps(self.city, self.settings)

    def _study(self, report: Any) -> WhatIfResult:
        policy = _policies.get(self._key)
        return what_if(
            self.city, seed=self.seed, policy=policy, watch=report, **dict(self.settings)
        )

    def close(self) -> None:
        self.running_study.stop()

    @property
    def length(self) -> int:
        return len(STAGES) - 1 + self.settings.replicates

    def ready(self) -> bool:
        return self.running_study.ready()

    @property
    def working(self) -> str:
        return WORK[self.position] if self.position < len(WORK) else ""

    def advance(self) -> None:
        so_far = self.running_study.take()
        assert isinstance(so_far, SoFar)
        self.so_far = so_far
        if so_far.policy is not None:
            _policies[self._key] = so_far.policy
            for old in list(_policies)[:-MOST_POLICIES]:
                _policies.pop(old, None)

    def moment(self) -> Stage:
        return self.position, self.so_far

    def menus(self) -> dict[str, Menu]:
        sited = [plan.name for plan in self.so_far.plans]
        plans = {name: label for name, label in PLANS.items() if name in sited}
        views = {"access": "Access"} | ({"sales": "Sales"} if self.so_far.trials else {})
        return {
            "view": Menu("Show", views),
            "plan": Menu("Plan", plans or {NOTHING: ""}, lasts=False),
            "tool": Menu("Click to", {"site": "Add a site", "close": "Close a store"}),
        }

    def click(self, click: Click, look: Look) -> dict[str, Any]:
        """Add to your own plan, or take back what is there."""
        if look["tool"] == "close":
            stores = competing_stores(self.city)
            if (row := click.hit(coordinates(stores))) is None:
                raise InputError("No store is there. Click on the store that you want to close.")
            return {"closures": sorted({*self.settings.closures} ^ {stores["id"].iloc[row]})}
        hit = np.hypot(*(self.maps.own_plan.xy - click.xy).T) <= click.reach_m
        return {"sites": toggled(self.settings.sites, to_degrees(self.city, click.xy), hit)}

    def draw(self, moment: Stage, look: Look) -> Picture:
        stage, so_far = moment
        seeds = max(stage + 1 - len(STAGES), 0)
        arrived = 0 if so_far.newcomers is None else so_far.newcomers["count"].sum()
        stats = [Stat("residents today", f"{self.maps.people.sum():,.0f}")]
        cards = [self._steps(stage)]
        stats += [Stat("newcomers", f"{arrived:,.0f}", BLUE)] if stage else []
        caption = "Press play, or first click sites of your own"
        if stage:
            caption = f"{arrived:,.0f} newcomers have settled" if arrived else "Nobody new has come"
        if not so_far.plans:
            panels, legend = self.maps.city_now(so_far)
        else:
            plan = next((p for p in so_far.plans if p.name == look["plan"]), so_far.plans[-1])
            pairs = _pairs(so_far, plan)
            panels, legend = self.maps.before_and_after(so_far, plan, pairs, look["view"])
            caption = f"New stores: {len(plan.xy)}. The markets come next"
        if seeds:
            effects = effects_of(so_far.trials, plan.name)
            sold, taken = effects["new_store_sales"].mean(), effects["taken_from_own"].mean()
            caption = f"Our weekly sales change by {_about(effects['net_gain'], '+,.0f')}"
            if sold > 0 and not plan.closures:
                caption = f"{taken / sold:.0%} of the new stores' sales are taken from our own"
            gain = Stat("our net gain", f"{effects['net_gain'].mean():+,.0f}", COLOURS[plan.name])
            stats = [gain, Stat("sold by new stores", f"{sold:,.0f}", NEW_STORE)]
            cards = [_gains(so_far), _sales(effects), _trips(pairs)]
        when = f"Seed {seeds} of {self.settings.replicates}" if seeds else STAGES[stage]
        generated = so_far.generated or self.city.generated_in(["population", "stores"])
        return Picture(when, caption, panels, legend, stats, cards, list(generated))

    def _steps(self, stage: int) -> Bars:
        names = "Grow the city", "Site the stores", "Train shoppers", "Run the markets"
        bars = [
            Bar(name, stage > n, "done" if stage > n else "next" if stage == n else "", BLUE)
            for n, name in enumerate(names)
        ]
        return Bars("The chain", bars)

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.done:
            while not self.running_study.ready():
                pass
            result = self.running_study.take()
            assert isinstance(result, WhatIfResult)
            return {name: result.tables[name] for name in result.REPORTED}
        runs = [effects_of(self.so_far.trials, plan.name) for plan in self.so_far.plans]
        return {"runs": pd.concat(runs, ignore_index=True) if runs else pd.DataFrame()}

    def code(self, settings: Mapping[str, Any], shown: Shown[Any]) -> list[str]:
        made = call("tl.studies.what_if", "city", seed=self.seed, **settings)
        return [f"result = {made}", "print(result)"]


def _pairs(so_far: SoFar, plan: Plan) -> list[tuple[Trial, Trial]]:
    """Each seed's market without the plan, and with it."""
    trials = so_far.trials
    return [
        (trials[NOTHING, seed], trials[name, seed]) for name, seed in trials if name == plan.name
    ]


def _about(values: Any, form: str) -> str:
    mean, _, high, seeds = mean_interval(values)
    return format(mean, form) + (f" ± {high - mean:{form.lstrip('+')}}" if seeds > 1 else "")


def _bars(rows: Sequence[tuple[str, Any, str]], form: str) -> list[Bar]:
    """For each label, values by seed and colour: the mean and its interval."""
    means = np.nan_to_num([np.mean(values) for _, values, _ in rows])
    return [
        Bar(label, mean / (np.abs(means).max() or 1), _about(values, form), colour)
        for mean, (label, values, colour) in zip(means, rows, strict=True)
    ]


def _gains(so_far: SoFar) -> Bars:
    rows = [
        (p.name, effects_of(so_far.trials, p.name)["net_gain"], COLOURS[p.name])
        for p in so_far.plans[1:]
    ]
    return Bars("Our net gain a week, for 1,000 customers", _bars(rows, "+,.0f"))


def _sales(effects: pd.DataFrame) -> Bars:
    shown = [name for name in SALES_COLOURS if name != "lost_by_closing" or effects[name].any()]
    rows = [(SALES[name], effects[name], SALES_COLOURS[name]) for name in shown]
    return Bars("Sales under the plan on the map", _bars(rows, ",.0f"))


def _trips(pairs: list[tuple[Trial, Trial]]) -> Bars:
    def metres(trial: Trial, group: str) -> float:
        who = trial.customers["group"] == group
        return float(1000 * travel(trial.customers[who])["trip_km"])

    rows = [
        (group, [metres(after, group) - metres(before, group) for before, after in pairs], colour)
        for group, colour in INCOMES.items()
        if (pairs[0][0].customers["group"] == group).any()
    ]
    note = "± is a 95% interval over the seeds."
    return Bars("Change in a trip's metres, by income", _bars(rows, "+,.0f"), note)

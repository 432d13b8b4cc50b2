"""What the three siting scenes share: the problem, its limits, and how a plan is judged."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from townlab.city.city import City
from townlab.errors import check_limit
from townlab.siting.evaluate.plan import given_plan
from townlab.siting.evaluate.scoring import Score, score
from townlab.siting.problem import make_problem
from townlab.siting.report.outcome import make_result
from townlab.siting.settings import PULL_SETTINGS, RADIUS_M, SitingSettings
from townlab_widgets.places import cell_within, service_radius_m
from townlab_widgets.scenes.scene import Menu, Scene, Shown, call, printing
from townlab_widgets.scenes.siting_goal import Goal
from townlab_widgets.scenes.siting_maps import PLANS_KEPT, SitingMaps

MAX_CELLS, MAX_PLACES, USUAL_STORES = 10_000, 5000, 20
MOST_CELLS_ACROSS = 70
USUAL_MINUTES = {"walk": 15.0, "drive": 5.0}
PROBLEM = ("objective", "travel", "stores", "minutes", "radius_m", "greenfield")


def required_in(city: City) -> int:
    """The candidates that every plan must have."""
    return 0 if city.candidates is None else int(city.candidates["required"].sum())


class SitingScene[M](Scene[SitingSettings, M]):
    MODEL, SETTINGS, NEEDS = "siting", SitingSettings, ("population",)
    METHODS: ClassVar[tuple[str, ...]] = ("geoppo",)  # those that read more than the problem does
    HIDDEN: ClassVar[tuple[str, ...]] = (
        *("method", "time_limit_s", "swaps", "baselines", "device"),
        *("budget", "close", "capacities"),
    )
    LIMITS: ClassVar[Mapping[str, tuple[float, float]]] = {
        "stores": (1, 50),
        "radius_m": (100, 20_000),
        "minutes": (1, 120),
        "cell_m": (100, 10_000),
        "min_spacing_m": (0, 10_000),
        "episodes": (1, 50_000),
        "samples": (0, 512),
        "batch_episodes": (2, 128),
        "epochs": (1, 8),
    }

    @classmethod
    def suited_to(cls, city: City, preset: str) -> dict[str, Any]:
        """A radius and cells to suit the city's size, and fewer stores where candidates are few.

        By default the city starts empty, since a chain may already cover nearly everyone.
        """
        stores = USUAL_STORES
        if city.candidates is not None:
            stores = min(max(len(city.candidates) // 4, required_in(city) + 1), stores)
        radius_m = service_radius_m(city, stores)
        sizes = {"radius_m": radius_m, "cell_m": cell_within(city, radius_m / 2, MOST_CELLS_ACROSS)}
        if city.has_minutes:  # until `minutes` is given
            sizes["straight_lines"] = True
        return {"stores": stores, "greenfield": preset == "default", **sizes}

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Any:
        if "gae_lambda" in values and "best_share" not in values:  # saved by version 0.1
            values = {**values, "best_share": 1.0}
        return super().checked(values)

    def along_with(self, name: str, value: Any) -> dict[str, Any]:
        """A store's reach is in minutes or in metres, and only sales has the settings of a pull."""
        now = self.settings
        in_metres = {"minutes": None, "straight_lines": self.city.has_minutes}
        radius_m = service_radius_m(self.city, now.stores) if now.minutes else now.radius_m
        in_minutes = {"radius_m": RADIUS_M, "straight_lines": False}
        if name == "objective":
            return {} if value == "sales" else dict.fromkeys(PULL_SETTINGS)
        if name in PULL_SETTINGS and value is not None:
            return {"objective": "sales"}
        if name == "travel" and value in USUAL_MINUTES:
            return in_minutes | {"minutes": USUAL_MINUTES[value]}
        if name == "minutes" and value is not None:
            has_times = now.travel in USUAL_MINUTES or (self.city.has_minutes and not now.travel)
            return in_minutes | ({} if has_times else {"travel": "walk"})
        if name in ("travel", "minutes", "radius_m"):
            on_streets = name != "travel" and now.travel in USUAL_MINUTES
            return (
                in_metres
                | {"radius_m": radius_m}
                | ({"straight_lines": False} if on_streets else {})
            )
        return {}

    def in_force(self) -> Mapping[str, Any]:
        return {"cell_m": self.maps.cell_m} | (
            {"travel": "straight"} if self.problem.is_straight else {}
        )

    def more_choices(self) -> Mapping[str, Sequence[str]]:
        columns = self.city.need("population", "").select_dtypes("number").columns
        return {"demand": [name for name in columns if name not in ("count", "income")]}

    def start(self) -> None:
        cure = "Raise cell_m."
        if (cell_m := self.settings.cell_m) is not None:
            check_limit(self.city.grid(cell_m).size, MAX_CELLS, "cells in an app", cure)
        self.problem = problem = make_problem(self.city, **dict(self.settings)).coarse()
        places = max(len(problem.areas.xy), len(problem.candidates))
        check_limit(places, MAX_PLACES, "areas or candidates to draw in an app", cure)
        self.maps, self.goal = SitingMaps(self.city, problem), Goal.of(problem)
        self._scores = lru_cache(4 * PLANS_KEPT)(
            lambda *sites: score(problem, np.array(sites, int))
        )
        # What a report on the city as it stands would say holds for every plan.
        alone = problem.replace(baselines=False)
        today = make_result(alone, given_plan(alone, []), self.seed, time.perf_counter(), [])
        self.notes = [today.caveat, *today.summary["notes"]]
        if self.settings.greenfield and self.city.stores is not None:
            self.notes.append("greenfield is on, so our existing stores are left out.")

    @property
    def generated(self) -> list[str]:
        measured = self.problem.measured
        used = [
            *self.problem.layers_used(self.METHODS),
            *(measured.layers_used if measured else ()),
        ]
        return self.city.generated_in(used)

    def generated_under(self, view: str) -> list[str]:
        """The bars of access are by income."""
        incomes = self.city.generated_in(["population.income"]) if view == "access" else []
        return list(dict.fromkeys([*self.generated, *incomes]))

    def menus(self) -> dict[str, Menu]:
        return {"view": Menu("Show", self.maps.views)}

    def judge(self, sites: Iterable[int]) -> Score:
        return self._scores(*map(int, sites))

    def sites_table(self, plans: Mapping[str, Score]) -> pd.DataFrame:
        columns = ["plan", "id", "x", "y", "plan_coverage", "plan_value"]
        rows = [
            (name, site, x, y, plan.coverage, self.goal.value(plan))
            for name, plan in plans.items()
            for site, (x, y) in zip(plan.stores.ids, plan.stores.xy, strict=True)
        ]
        return pd.DataFrame(rows, columns=columns)

    def code(self, settings: Mapping[str, Any], shown: Shown[M]) -> list[str]:
        coarse = ".coarse()" if self.settings.cell_m is None else ""
        return [f"problem = {call('tl.siting.make_problem', 'city', **settings)}{coarse}"]

    def solving(self, label: str, method: str, goal: Goal) -> list[str]:
        """Python that solves `problem` by a method, and prints the plan's value."""
        solved = f"score = tl.siting.solve(problem, {method!r}, seed={self.seed}).score"
        return [solved, printing(label, goal.code, goal.form)]

    def scoring(self, label: str, plan: Score, goal: Goal) -> list[str]:
        """Python that prints the value of given sites."""
        sites = f"problem.numbers({plan.stores.ids.tolist()!r})"
        return [f"score = tl.siting.score(problem, {sites})", printing(label, goal.code, goal.form)]

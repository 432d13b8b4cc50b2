"""What the three siting scenes share: the problem, its limits, and a map of one plan."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from townlab.city.city import City
from townlab.errors import check_limit
from townlab.figures import INK, NEW_STORE, OWN_STORE, RIVAL_STORE
from townlab.privacy import HEXAGON_M
from townlab.siting.evaluate.scoring import Score, score
from townlab.siting.problem import make_problem
from townlab.siting.settings import SitingSettings
from townlab_widgets.picture import Dots, Key, Panel, Tiles, ramp_key, rgba, shades
from townlab_widgets.places import cell_within, service_radius_m
from townlab_widgets.scenes.scene import Scene, Shown, call

MAX_CELLS, MAX_PLACES, USUAL_STORES = 10_000, 5000, 20
MOST_MARKED = 100  # candidates; more would hide the demand
COVERED = "#FBEDE3"


def required_in(city: City) -> int:
    """The candidates that every plan must have."""
    return 0 if city.candidates is None else int(city.candidates["required"].sum())


class SitingScene[M](Scene[SitingSettings, M]):
    MODEL, SETTINGS, NEEDS = "siting", SitingSettings, ("population",)
    METHODS: ClassVar[tuple[str, ...]] = ("geoppo",)  # those that read more than the problem does
    HIDDEN: ClassVar[tuple[str, ...]] = (
        *("method", "objective", "time_limit_s", "swaps", "baselines", "device", "minutes"),
        *("budget", "close", "capacities", "decay", "distance_decay", "size_exponent"),
        "floor_area_m2",
    )
    LIMITS: ClassVar[Mapping[str, tuple[float, float]]] = {
        "stores": (1, 50),
        "radius_m": (100, 20_000),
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
        sizes = {"radius_m": radius_m, "cell_m": cell_within(city, radius_m / 2, 70)}
        if city.has_minutes:  # the apps draw a radius in metres
            sizes["straight_lines"] = True
        return {"stores": stores, "greenfield": preset == "default", **sizes}

    def start(self) -> None:
        cure = "Raise cell_m, or use Python or the command line."
        if (cell_m := self.settings.cell_m) is not None:
            check_limit(self.city.grid(cell_m).size, MAX_CELLS, "cells in an app", cure)
        self.problem = problem = make_problem(self.city, **dict(self.settings)).coarse()
        areas = problem.areas
        places = max(len(areas.xy), len(problem.candidates))
        check_limit(places, MAX_PLACES, "areas or candidates to draw in an app", cure)
        listed = self.city.candidates is not None
        self._marks_candidates = listed and len(problem.candidates) <= MOST_MARKED
        self._shown = ~problem.too_few(slice(None), areas.of_point)
        self._demand = np.bincount(areas.of_point, problem.demand)[self._shown]
        self._share = np.sqrt(self._demand / self._demand.max(initial=1e-12))
        self._demand_colours = shades(0.1 + 0.85 * self._share**1.3)

    @property
    def generated(self) -> list[str]:
        return self.city.generated_in(self.problem.layers_used(self.METHODS))

    @property
    def cell_m(self) -> float:
        """The side of the cells that are drawn."""
        assert self.problem.layers is not None
        return self.problem.layers.cell_m

    def judge(self, sites: ArrayLike) -> Score:
        return score(self.problem, np.asarray(sites, dtype=np.int64))

    def plan_panel(self, plan: Score, title: str = "", colour: str = INK) -> Panel:
        """Demand that the plan leaves uncovered stands out, and what it covers fades."""
        problem, areas, tiles, dots = self.problem, self.problem.areas, None, None
        covered = problem.already_covered | problem.covered_by(plan.stores)
        reached = np.bincount(areas.of_point, problem.demand * covered)[self._shown]
        faded = (reached / np.maximum(self._demand, 1e-12))[:, None]
        colours = (
            (faded * rgba(COVERED) + (1 - faded) * self._demand_colours).round().astype(np.uint8)
        )
        xy = areas.xy[self._shown]
        if areas.kind == "rows":
            dots = Dots(xy, colours, 3 + 6 * self._share)
        elif areas.kind == "hexagons":
            tiles = Tiles(xy, colours, 6, HEXAGON_M)
        else:
            tiles = Tiles(xy, colours, 4, self.cell_m)
        discs, marks = self.stores(plan, self.settings.radius_m)
        return Panel(title, colour, tiles=tiles, discs=discs, dots=dots, marks=marks)

    def stores(self, plan: Score, radius_m: float) -> tuple[Dots | None, Dots]:
        """New stores' service areas, where they are circles, and every store."""
        problem = self.problem
        free = problem.candidates.xy[: None if self._marks_candidates else 0]
        groups = free, problem.rivals.xy, problem.own.xy, plan.stores.xy
        counts = [len(group) for group in groups]
        colours = np.repeat(rgba([INK, RIVAL_STORE, OWN_STORE, NEW_STORE]), counts, axis=0)
        marks = Dots(np.vstack(groups), colours, np.repeat([3.5, 3, 4, 7], counts))
        by_road = not problem.is_straight
        return None if by_road else Dots(plan.stores.xy, rgba(NEW_STORE, 0.07), radius_m), marks

    def store_keys(self) -> list[Key]:
        present = {
            Key("new store", (NEW_STORE,)): True,
            Key("ours", (OWN_STORE,)): len(self.problem.own),
            Key("rival", (RIVAL_STORE,)): len(self.problem.rivals),
            Key("candidate", (INK,)): self._marks_candidates,
        }
        return [key for key, there in present.items() if there]

    def plan_keys(self) -> list[Key]:
        demand = ramp_key("uncovered demand", "low", "high")
        return [demand, Key("covered", (COVERED,), "box"), *self.store_keys()]

    def sites_table(self, plans: Mapping[str, Score]) -> pd.DataFrame:
        rows = [
            {"plan": name, "id": site, "x": x, "y": y, "plan_coverage": plan.coverage}
            for name, plan in plans.items()
            for site, (x, y) in zip(plan.stores.ids, plan.stores.xy, strict=True)
        ]
        return pd.DataFrame(rows, columns=["plan", "id", "x", "y", "plan_coverage"])

    def code(self, settings: Mapping[str, Any], shown: Shown[Any]) -> list[str]:
        coarse = ".coarse()" if self.settings.cell_m is None else ""
        return [f"problem = {call('tl.siting.make_problem', 'city', **settings)}{coarse}"]

    def solving(self, methods: Iterable[str]) -> list[str]:
        """Python that solves `problem` by each method."""
        return [
            f"for method in {tuple(methods)!r}:",
            f"    plan = tl.siting.solve(problem, method, seed={self.seed})",
            "    print(method, plan.score.coverage)",
        ]

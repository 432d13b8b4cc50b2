"""Six methods on one problem. Each gets the same working time, and they take turns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from townlab.figures import BLUE, GREEN, GREY, ORANGE, PINK, SKY
from townlab.siting.evaluate.plan import Plan
from townlab.siting.evaluate.scoring import Score
from townlab.siting.running import load_method, solve
from townlab.siting.solvers.methods import refusal
from townlab.siting.solvers.timer import Milestone
from townlab_widgets.picture import Bar, Bars, Chart, Picture, Series, axis_end
from townlab_widgets.scenes import guides
from townlab_widgets.scenes.scene import Look, Shown
from townlab_widgets.scenes.siting import SitingScene
from townlab_widgets.scenes.stepped_call import SteppedCall

RACERS = {
    "greedy": ("Greedy", ORANGE),
    "auto": ("Swaps + HiGHS", GREEN),
    "pretrained": ("Pretrained", SKY),
    "geoppo": ("GeoPPO", BLUE),
    "ga": ("Genetic", PINK),
    "pso": ("Swarm", GREY),
}


@dataclass(frozen=True, eq=False)
class Standing:
    plan: Score
    seconds: float
    reports: int
    finished: bool


class RaceScene(SitingScene[dict[str, Standing]]):
    NAME, LABEL, GUIDE = "race", "Race", guides.RACE
    WAIT, PACE = "Lining up the methods", 40
    FEATURED = ("stores", "radius_m", "greenfield", "episodes")

    @classmethod
    def is_live(cls, name: str) -> bool:
        return False

    def start(self) -> None:
        super().start()
        methods = [method for method in RACERS if not refusal(self.problem, method)]
        for method in methods:
            load_method(method)
        self.racers: dict[str, SteppedCall[Milestone, Plan]] = {
            method: SteppedCall(partial(self._race, method)) for method in methods
        }
        self.standings = dict.fromkeys(methods, Standing(self.judge([]), 0.0, 0, False))
        self.trails: dict[str, list[tuple[float, float]]] = {method: [] for method in methods}

    def _race(self, method: str, report: Any) -> Plan:
        return solve(self.problem, method, seed=self.seed, watch=report)

    def close(self) -> None:
        for racer in self.racers.values():
            racer.stop()

    @property
    def done(self) -> bool:
        return all(standing.finished for standing in self.standings.values())

    @property
    def length(self) -> int:
        shares = [r.latest.share_done if r.latest else 0 for r in self.racers.values()]
        reports = [len(trail) for trail in self.trails.values()]
        left = sum(n / s - n if s else 50 for n, s in zip(reports, shares, strict=True))
        return self.position + (0 if self.done else round(left) + 1)

    @property
    def _next(self) -> str:
        """The unfinished method that has had the least time."""
        running = [method for method, each in self.standings.items() if not each.finished]
        return min(running, key=lambda method: self.standings[method].seconds)

    def ready(self) -> bool:
        return self.racers[self._next].ready()

    def advance(self) -> None:
        method = self._next
        racer, trail = self.racers[method], self.trails[method]
        plan = self.judge(racer.take().sites)
        trail.append((racer.seconds, plan.coverage))
        standing = Standing(plan, racer.seconds, len(trail), racer.done)
        self.standings = {**self.standings, method: standing}

    def moment(self) -> dict[str, Standing]:
        return self.standings

    def draw(self, moment: dict[str, Standing], look: Look) -> Picture:
        seconds = max(standing.seconds for standing in moment.values())
        order = sorted(
            moment, key=lambda m: (-round(moment[m].plan.coverage, 9), moment[m].seconds)
        )
        panels, series = [], []
        for method, standing in moment.items():
            name, colour = RACERS[method]
            title = f"{name} {standing.plan.coverage:.1%}" + " ✓" * standing.finished
            panels.append(self.plan_panel(standing.plan, title, colour))
            trail = self.trails[method][: standing.reports]
            trail = [*trail, (seconds, trail[-1][1])] if standing.finished else trail
            series.append(Series("", colour, [x for x, _ in trail], [y for _, y in trail]))
        bars = [
            Bar(
                f"{RACERS[m][0]}, {moment[m].seconds:.1f} s",
                moment[m].plan.coverage,
                f"{moment[m].plan.coverage:.1%}",
                RACERS[m][1],
            )
            for m in order
        ]
        finished = sum(standing.finished for standing in moment.values())
        caption = f"{RACERS[order[0]][0]} leads, and {finished} of {len(moment)} have finished"
        if finished == len(moment):
            caption = _result(moment)
        axis_s = axis_end(seconds, 1)
        return Picture(
            when=f"{seconds:.1f} s of work",
            caption=caption if seconds else f"{len(moment)} methods, one problem. Press play.",
            panels=panels,
            legend=self.plan_keys(),
            cards=[
                Bars("Standings: demand covered", bars),
                Chart("Demand covered", "s", axis_s, series, percent=True, from_zero=False),
            ],
            generated=self.generated,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        rows = [(method, *point) for method, trail in self.trails.items() for point in trail]
        return {
            "race": pd.DataFrame(rows, columns=["method", "seconds", "coverage"]),
            "sites": self.sites_table({m: each.plan for m, each in self.standings.items()}),
        }

    def code(self, settings: Mapping[str, Any], shown: Shown[Any]) -> list[str]:
        return [*super().code(settings, shown), *self.solving(self.racers)]


def _result(standings: dict[str, Standing]) -> str:
    best = max(each.plan.coverage for each in standings.values())
    first = [RACERS[m][0] for m, each in standings.items() if each.plan.coverage > best - 1e-9]
    if len(first) > 2:
        return f"{len(first)} methods tie for first"
    return f"{first[0]} wins" if len(first) == 1 else f"{first[0]} and {first[1]} tie"

"""Beat the algorithm: the audience places stores, and then the methods show theirs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from townlab.city.city import City
from townlab.errors import InputError
from townlab.figures import GREY, LEARNER, NEW_STORE, OPTIMUM, RULE
from townlab.siting.evaluate.plan import candidates_in_words
from townlab.siting.running import solve
from townlab.siting.solvers.methods import refusal
from townlab_widgets.clicks import Click
from townlab_widgets.picture import Bar, Bars, Picture, Stat
from townlab_widgets.places import nearest
from townlab_widgets.scenes import guides
from townlab_widgets.scenes.scene import Look, Shown
from townlab_widgets.scenes.siting import SitingScene, required_in

STORES, LIMIT_S = 5, 10.0
OPPONENTS = {"greedy": RULE, "pretrained": LEARNER, "auto": OPTIMUM}
LEARNER_SETTINGS = (
    *("episodes", "samples", "mask", "curriculum", "curriculum_share", "coverage_channels"),
    *("batch_episodes", "epochs", "learning_rate", "clip", "entropy_weight", "gae_lambda"),
)

type GameMoment = tuple[int, tuple[int, ...]]  # stores that the methods have shown, and ours


class GameScene(SitingScene[GameMoment]):
    NAME, LABEL, GUIDE = "game", "Beat the algorithm", guides.GAME
    WAIT, PACE = "The algorithms are choosing their sites", 1.5
    FEATURED = ("stores", "radius_m", "greenfield")
    METHODS = tuple(OPPONENTS)
    HIDDEN = (*SitingScene.HIDDEN, *LEARNER_SETTINGS)

    @classmethod
    def suited_to(cls, city: City, preset: str) -> dict[str, Any]:
        suited = super().suited_to(city, preset)
        return suited | {"stores": min(suited["stores"], required_in(city) + STORES)}

    def start(self) -> None:
        super().start()
        capped = self.problem.replace(time_limit_s=LIMIT_S)
        able = [method for method in OPPONENTS if not refusal(capped, method)]
        self.plans = {method: solve(capped, method, seed=self.seed) for method in able}
        best = "Optimum" if self.plans["auto"].optimal else "Best found"
        self.names = {"greedy": "Greedy", "pretrained": "GeoPPO", "auto": best}
        self.sites = tuple(self.problem.required.tolist())

    @property
    def length(self) -> int:
        return self.settings.stores

    def advance(self) -> None:
        """A step only reveals one more of each method's stores."""

    def moment(self) -> GameMoment:
        return self.position, self.sites

    def apply(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        if name != "toggle":
            return super().apply(name, values)
        site, stores = str(values.get("site")), self.settings.stores
        row = int(self.problem.numbers([site])[0])
        if row in self.problem.required:
            raise InputError("Every plan must have that store, so it stays.")
        if row not in self.sites and len(self.sites) == stores:
            raise InputError(f"All {stores} stores are placed. Click one to pick it up again.")
        if row not in self.sites and not self._may_join(row):
            raise InputError("That is too near another of our stores. Choose a site farther off.")
        kept = tuple(other for other in self.sites if other != row)
        self.sites = kept if row in self.sites else (*kept, row)
        return {"site": site}

    def _may_join(self, row: int) -> bool:
        xy = self.problem.candidates.xy
        others = np.vstack([xy[list(self.sites)], self.problem.own.xy])
        return not self.problem.too_near(xy[[row]], others).sum()

    def click(self, click: Click, look: Look) -> None:
        places = self.problem.candidates.xy
        mine = click.hit(places[list(self.sites)])
        row = nearest(places, click.xy)[0] if mine is None else self.sites[mine]
        self.act("toggle", site=self.problem.candidates.ids[row])

    def draw(self, moment: GameMoment, look: Look) -> Picture:
        shown, sites = moment
        yours, stores, before = self.judge(sites), self.settings.stores, self.judge([]).coverage
        panels = [self.plan_panel(yours, f"You {yours.coverage:.1%}" if shown else "", NEW_STORE)]
        for method in self.plans if shown else ():
            plan = self.judge(self.plans[method].sites[:shown])
            title = f"{self.names[method]} {plan.coverage:.1%}"
            panels.append(self.plan_panel(plan, title, OPPONENTS[method]))
        rows = [("You", yours.coverage, NEW_STORE)]
        rows += [
            (self.names[m], plan.score.coverage, OPPONENTS[m]) for m, plan in self.plans.items()
        ]
        rows += [("No new stores", before, GREY)] if before else []
        bars = [Bar(name, share, f"{share:.1%}", colour) for name, share, colour in rows]
        gains = [
            Bar(name, gain / most, f"{gain:,.0f}", NEW_STORE)
            for gain, most, name in self._gains(sites)
        ]
        note = f"All choose among {candidates_in_words(self.problem)}."
        note += " GeoPPO is pretrained." if "pretrained" in self.plans else ""
        return Picture(
            when=f"{len(sites)} of {stores} stores placed",
            caption=self._verdict(yours.coverage, shown, len(sites)),
            panels=panels,
            legend=self.plan_keys(),
            stats=[
                Stat("you cover", f"{yours.coverage:.1%}", NEW_STORE),
                Stat("to beat greedy", f"{self.plans['greedy'].score.coverage:.1%}", RULE),
            ],
            cards=[
                Bars(f"Demand covered with {stores} new stores", bars, note),
                Bars("People that each of your stores added", gains[-5:]),
            ][: 1 + bool(gains)],
            generated=self.generated,
        )

    def _gains(self, sites: tuple[int, ...]) -> list[tuple[float, float, str]]:
        gains = np.diff([self.judge(sites[:n]).covered_people for n in range(len(sites) + 1)])
        return [(gain, gains.max() or 1, f"store {n}") for n, gain in enumerate(gains, 1)]

    def _verdict(self, coverage: float, shown: int, placed: int) -> str:
        if placed < self.settings.stores and not shown:
            return "Click the map to place a store, and click a store to pick it up"
        beaten = [
            self.names[m] for m, plan in self.plans.items() if coverage > plan.score.coverage + 1e-9
        ]
        best = max(plan.score.coverage for plan in self.plans.values())
        verdict = f"You are {100 * (best - coverage):.1f} points short of the best"
        if beaten:
            verdict = f"You beat {' and '.join(beaten)}!"
        elif coverage >= best - 1e-9:
            verdict = "You matched the best plan!"
        return verdict if shown else f"{verdict.rstrip('!')}. Press play to see their sites."

    def tables(self) -> dict[str, pd.DataFrame]:
        plans = {method: plan.score for method, plan in self.plans.items()}
        return {"sites": self.sites_table({"you": self.judge(self.sites), **plans})}

    def code(self, settings: Mapping[str, Any], shown: Shown[Any]) -> list[str]:
        ids = self.problem.candidates.ids[list(self.sites)].tolist()
        yours = f"print('you', tl.siting.score(problem, problem.numbers({ids!r})).coverage)"
        return [*super().code(settings, shown), yours, *self.solving(self.plans)]

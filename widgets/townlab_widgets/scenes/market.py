"""Shoppers and stores learning together: one market, or the three modes in step."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, FiniteFloat, ValidationError

from townlab.city.city import City
from townlab.errors import InputError, check_limit
from townlab.figures import GREY, INK, MODES
from townlab.shopping import STRATEGIES, ShoppingSettings, Simulation, pretrained_policy
from townlab.shopping.control.state import check_shareable
from townlab.shopping.data.calendar import DAY, WEEK
from townlab_widgets.clicks import Click
from townlab_widgets.picture import Chart, Picture, Series, Stat, axis_end
from townlab_widgets.scenes import guides, market_maps
from townlab_widgets.scenes.market_maps import PRICES, MarketMaps
from townlab_widgets.scenes.market_watch import MarketMoment, Watched, make_model
from townlab_widgets.scenes.scene import Look, Menu, Scene, Shown, call

MAX_PAIRS = 5_000_000  # customers × stores


class _Place(BaseModel):
    x: FiniteFloat
    y: FiniteFloat


class MarketScene(Scene[ShoppingSettings, tuple[MarketMoment, ...]]):
    MODEL, NAME, LABEL = "shopping", "market", "One market"
    GUIDE, SETTINGS, NEEDS = guides.MARKET, ShoppingSettings, ("stores",)
    WAIT, PACE = "Setting up the market and its shoppers", 8
    FEATURED: ClassVar[tuple[str, ...]] = (
        *("mode", "pricing", "temperature", "distance_decay", "customers", "rivals"),
    )
    HIDDEN: ClassVar[tuple[str, ...]] = ("baselines", "review_weeks")
    LIMITS: ClassVar[Mapping[str, tuple[float, float]]] = {
        "steps": (1, 20_000),
        "customers": (10, 10_000),
        "pretrain_updates": (0, 5000),
        "batch_size": (2, 1024),
        "hidden_units": (2, 128),
        "hexagon_m": (250, 5000),
    }

    @classmethod
    def suited_to(cls, city: City, preset: str) -> dict[str, Any]:
        return {"mode": "online"} if city.transactions is None else {}

    @property
    def modes(self) -> tuple[str, ...]:
        return (self.settings.mode,)

    def start(self) -> None:
        pairs = self.settings.customers * len(self.city.need("stores", "this app"))
        check_limit(pairs, MAX_PAIRS, "customers × stores", "Simulate fewer customers.")
        self.markets = [Watched(self._model(mode)) for mode in self.modes]
        check_shareable(self.markets[0].model)
        self.maps = MarketMaps(self.city, self.settings.hexagon_m)

    def _model(self, mode: str) -> Simulation:
        return make_model(self.city, self.settings.replace(mode=mode), self.seed)

    @property
    def length(self) -> int:
        return self.settings.steps

    def advance(self) -> None:
        for market in self.markets:
            market.step()

    def moment(self) -> tuple[MarketMoment, ...]:
        return tuple(market.moment() for market in self.markets)

    def change(self, **settings: Any) -> None:
        for market in self.markets:
            market.model.change(**settings)

    def apply(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        used: dict[str, Any] = {"store": str(values.get("store"))}
        if name == "open_store":
            try:
                used = dict(_Place(**values))
            except ValidationError:
                raise InputError("A new store needs two numbers, x and y.") from None
        elif name not in ("close_store", "reopen_store"):
            return super().apply(name, values)
        for market in self.markets:
            getattr(market.model, name)(**used)
            market.update_benchmarks()
        return used

    def menus(self) -> dict[str, Menu]:
        return {
            "view": Menu("Show", {"trips": "Trips", "dominance": "Dominance", "margin": "Margin"}),
            "tool": Menu(
                "Click to", {"shopper": "Ask a shopper", "store": "Open or close a store"}
            ),
        }

    def click(self, click: Click, look: Look) -> Look | None:
        model, xy = self.markets[0].model, click.xy
        if look["tool"] == "shopper":
            row = click.hit(self.markets[0].homes)
            return Look(look.chosen, None if row == look.selected else row)
        if (row := click.hit(model.stores.xy)) is not None:
            action = "close_store" if model.stores.open[row] else "reopen_store"
            self.act(action, store=model.stores.ids[row])
        else:
            self.act("open_store", x=round(float(xy[0])), y=round(float(xy[1])))
        return None

    def draw(self, moment: tuple[MarketMoment, ...], look: Look) -> Picture:
        now, selected = moment[0], look.selected if look["tool"] == "shopper" else None
        asked = [None if selected is None else each.ask(selected) for each in self.markets]
        alone = len(moment) == 1
        panels = [
            self.maps.panel(each, look["view"], answer, alone=alone)
            for each, answer in zip(moment, asked, strict=True)
        ]
        answers = [answer for answer in asked if answer is not None]
        charts = [self._reward_chart(moment), self._second_chart(moment)]
        return Picture(
            when=now.snapshot.when if now.snapshot.step else "Before the first morning",
            caption=self._caption(moment),
            panels=panels,
            legend=market_maps.legend(look["view"], now, asking=bool(answers)),
            stats=self._stats(moment),
            cards=market_maps.shopper_cards(answers) if answers else charts,
            generated=self.generated(),
        )

    def generated(self) -> list[str]:
        return self.markets[0].model.setup.all_generated

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        for mode, market in zip(self.modes, self.markets, strict=True):
            model = market.model
            sales = model.snapshot().weekly_sales
            tables[f"{mode}_steps"] = model.history.shared_steps_table(model.geography)
            tables[f"{mode}_weeks"] = pd.DataFrame(market.weeks)
            tables[f"{mode}_stores"] = model.stores.table().assign(weekly_sales=sales)
            tables[f"{mode}_notes"] = pd.DataFrame({"note": model.notes}, dtype=str)
        return tables

    def code(self, settings: Mapping[str, Any], shown: Shown[Any], *more: str) -> list[str]:
        made = call("tl.shopping.Simulation", "city", *more, seed=self.seed, **settings)
        return [f"model = {made}", *self.stepping(shown.step), "print(model.curves())"]

    def _caption(self, moment: tuple[MarketMoment, ...]) -> str:
        now = moment[0].snapshot
        shoppers, stores = f"{len(now.customers):,} shoppers", now.stores.open.sum()
        if not now.step:
            return f"{shoppers} and {stores} stores are ready. Press play."
        trips = sum(len(step.customer) for step in moment[0].recent[-DAY:])
        promoting = np.count_nonzero(now.promotion)
        return f"{trips:,} trips in a day; {promoting} of {stores} stores on promotion"

    def _stats(self, moment: tuple[MarketMoment, ...]) -> list[Stat]:
        week = self.markets[0].week(moment[0])
        return [
            Stat(
                "of the best reward", _shown(week, "share_of_optimal", ".0%"), MODES[self.modes[0]]
            ),
            Stat("trips a week", _shown(week, "trips_per_week", ".2f")),
            Stat("km a trip", _shown(week, "mean_trip_km", ".2f")),
        ]

    def _series(self, number: int, now: MarketMoment, column: str, *style: Any) -> Series:
        weeks = self.markets[number].weeks[: now.snapshot.step // WEEK]
        name, colour, dashed = style
        return Series(name, colour, [w["week"] for w in weeks], [w[column] for w in weeks], dashed)

    def _by_mode(self, moment: tuple[MarketMoment, ...], column: str) -> list[Series]:
        return [
            self._series(number, now, column, now.mode, MODES[now.mode], False)
            for number, now in enumerate(moment)
        ]

    def _weeks_shown(self, now: MarketMoment) -> float:
        return float(min(axis_end(now.snapshot.step / WEEK, 10), np.ceil(self.length / WEEK)))

    def _reward_chart(self, moment: tuple[MarketMoment, ...]) -> Chart:
        rule = self._series(0, moment[0], "nearest_store", "nearest store, best timing", GREY, True)
        series = [*map(_without_first_losses, self._by_mode(moment, "share_of_optimal")), rule]
        title = "Reward, as a share of the exact optimum"
        return Chart(title, "weeks", self._weeks_shown(moment[0]), series, percent=True)

    def _second_chart(self, moment: tuple[MarketMoment, ...]) -> Chart:
        series = [self._series(0, moment[0], name, *PRICES[name], False) for name in STRATEGIES]
        title = "Stores by their prices"
        return Chart(title, "weeks", self._weeks_shown(moment[0]), series, percent=True)


class PretrainedScene(MarketScene):
    NAME, LABEL, GUIDE = "pretrained", "Pretrained", guides.PRETRAINED
    HIDDEN = (*MarketScene.HIDDEN, "pretrain_updates", "hidden_units", "clusters")

    @classmethod
    def suited_to(cls, city: City, preset: str) -> dict[str, Any]:
        return {"mode": "online"}

    @property
    def _shipped(self) -> tuple[str, str]:
        return self.settings.mode, "paper" if self.settings.inputs == "paper" else "default"

    def _model(self, mode: str) -> Simulation:
        policy = pretrained_policy(*self._shipped)
        return Simulation(self.city, seed=self.seed, policy=policy, **dict(self.settings))

    def code(self, settings: Mapping[str, Any], shown: Shown[Any], *more: str) -> list[str]:
        policy = f"policy = tl.shopping.pretrained_policy{self._shipped!r}"
        return [policy, *super().code(settings, shown, "policy=policy")]


class ModesScene(MarketScene):
    NAME, LABEL, GUIDE = "modes", "Three modes", guides.MODES
    WAIT = "Setting up three markets"
    FEATURED = ("pricing", "temperature", "offline_floor", "distance_decay", "customers")
    HIDDEN = (*MarketScene.HIDDEN, "mode")

    @classmethod
    def suited_to(cls, city: City, preset: str) -> dict[str, Any]:
        return {"synthetic_log": True} if city.transactions is None else {}

    @property
    def modes(self) -> tuple[str, ...]:
        return tuple(MODES)

    def code(self, settings: Mapping[str, Any], shown: Shown[Any], *more: str) -> list[str]:
        body = super().code(settings, shown, "mode=mode")
        return [f"for mode in {self.modes!r}:", *(f"    {line}" for line in body)]

    def _caption(self, moment: tuple[MarketMoment, ...]) -> str:
        return "The same shoppers, taught in three ways"

    def _stats(self, moment: tuple[MarketMoment, ...]) -> list[Stat]:
        return [
            Stat(
                f"{now.mode} reward",
                _shown(market.week(now), "share_of_optimal", ".0%"),
                MODES[now.mode],
            )
            for market, now in zip(self.markets, moment, strict=True)
        ]

    def _second_chart(self, moment: tuple[MarketMoment, ...]) -> Chart:
        series, weeks = self._by_mode(moment, "trips_per_week"), self._weeks_shown(moment[0])
        if (evidence := self.markets[0].model.setup.evidence) is not None:
            logged = evidence.customers.trips_per_week.mean()
            series.append(Series("the log", INK, [0, weeks], [logged, logged], dashed=True))
        return Chart("Trips a week, for each shopper", "weeks", weeks, series)


def _without_first_losses(shares: Series) -> Series:
    """Online shoppers can begin below −500%, beside which all that follows would look flat."""
    y = np.asarray(shares.y)
    return replace(shares, y=np.where(y < np.min(y[-1:], initial=-1), np.nan, y))


def _shown(week: Mapping[str, float], column: str, form: str) -> str:
    return format(week[column], form) if np.isfinite(week.get(column, np.nan)) else "–"

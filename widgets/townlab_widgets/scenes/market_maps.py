"""How a market looks: trips, stores, hexagons, and one shopper's mind."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import shapely

from townlab.arrays import Floats
from townlab.city.city import City
from townlab.figures import BLUE, GREEN, GREY, INK, MODES, PINK, RED, SKY
from townlab.shopping.control.inspection import Snapshot
from townlab.shopping.data.calendar import DAY
from townlab.shopping.data.pooling import map_width
from townlab.shopping.evaluate.hexagons import hexagon_map
from townlab.shopping.report.maps import COLOURS, store_colours
from townlab_widgets.picture import (
    Bar,
    Bars,
    Dots,
    Key,
    Lines,
    Panel,
    Tiles,
    ramp_key,
    rgba,
    shades,
)
from townlab_widgets.places import span_m
from townlab_widgets.scenes.market_watch import Answer, MarketMoment

PRICES = {
    "none": ("normal", INK),
    "everyday_low": ("everyday low", GREEN),
    "high_low": ("high-low", RED),
}
HOME = "#A9B4BF"
ROOM_FOR_STORES = 60  # more are drawn smaller
MOST_LINES, MOST_HEXAGONS_ACROSS, CHOICES_SHOWN = 240, 100, 4


class MarketMaps:
    def __init__(self, city: City, hexagon_m: float) -> None:
        self.city = city
        self.hexagon_m = max(map_width(hexagon_m), span_m(city) / MOST_HEXAGONS_ACROSS)
        self._weeks: dict[str, tuple[object, tuple[Floats, ...]]] = {}
        self._colours = lru_cache(maxsize=4)(lambda stores: rgba(store_colours(stores.xy)))

    def panel(self, now: MarketMoment, view: str, asked: Answer | None, *, alone: bool) -> Panel:
        state, tiles, homes, lines = now.snapshot, None, None, None
        stores = _stores(state)
        if view == "trips":
            homes = Dots(now.homes, rgba(HOME), 1.7)
            lines = _trips(now, MOST_LINES if alone else MOST_LINES // 2)
        else:
            xy, leader, margin = self._hexagons(now)
            colours = shades(margin)
            if view == "dominance":
                own = self._colours(state.stores)
                colours = rgba(own[leader.astype(int)] / 255, 0.6)
                stores = replace(stores, colours=own)
            tiles = Tiles(xy, colours, 6, self.hexagon_m)
        stores = _with_rings(stores, state.stores.xy[~state.stores.open], INK)
        if asked is not None:
            lines, stores = _choices(asked), _with_rings(stores, asked.home[None], PINK)
        title = "" if alone else now.mode.capitalize()
        return Panel(title, MODES[now.mode], tiles=tiles, dots=homes, lines=lines, marks=stores)

    def _hexagons(self, now: MarketMoment) -> tuple[Floats, ...]:
        """Centres, leading stores and margins. They change once a week, so they are kept."""
        trips, state = now.settled or now.recent, now.snapshot
        if now.mode not in self._weeks or self._weeks[now.mode][0] is not trips:
            visits = np.zeros((len(state.customers), len(state.stores)), np.int32)
            for step in trips:
                visits[step.customer, step.store] += 1
            rows, city = np.arange(len(state.stores)), self.city
            table = hexagon_map(
                state.customers.xy, visits, rows, self.hexagon_m, city.boundary, city.crs
            )
            xy = shapely.get_coordinates(table.centroid.to_numpy()).round()
            columns = (table[name].to_numpy(dtype=float) for name in ("store", "margin"))
            self._weeks[now.mode] = trips, (xy, *columns)
        return self._weeks[now.mode][1]


def _stores(state: Snapshot) -> Dots:
    colours = rgba([colour for _, colour in PRICES.values()])[state.promotion]
    sales = state.weekly_sales
    radius = 4 + 6 * np.sqrt(sales / sales.max()) if sales.any() else np.full(len(sales), 6.0)
    crowding = max(len(sales) / ROOM_FOR_STORES, 1) ** 0.35
    return Dots(state.stores.xy, colours, (radius / crowding).round(1))


def _with_rings(stores: Dots, xy: Floats, colour: str) -> Dots:
    """A closed store or a shopper is hollow, so that neither is taken for an open store."""
    colours = np.repeat(rgba([colour, "white"]), len(xy), axis=0)
    radius = np.append(stores.radius, np.repeat([10, 4], len(xy)))
    return Dots(np.vstack([stores.xy, xy, xy]), np.vstack([stores.colours, colours]), radius)


def _trips(now: MarketMoment, most: int) -> Lines | None:
    """The last day's trips, of which the older ones fade."""
    day, state = now.recent[-DAY:], now.snapshot
    if not day:
        return None
    customer = np.concatenate([trips.customer for trips in day])[-most:]
    store = np.concatenate([trips.store for trips in day])[-most:]
    age = np.repeat(np.arange(len(day))[::-1], [len(trips.customer) for trips in day])[-most:]
    colours = np.repeat(rgba(BLUE), len(age), axis=0)
    colours[:, 3] = 230 * 0.6**age
    return Lines(now.homes[customer], state.stores.xy[store], colours)


def _choices(asked: Answer) -> Lines:
    stores = asked.table.iloc[1 : 1 + CHOICES_SHOWN]
    probability = stores["probability"].to_numpy()
    colours = np.repeat(rgba(PINK), len(stores), axis=0)
    colours[:, 3] = 90 + 165 * probability / max(probability.max(), 1e-300)
    return Lines(np.tile(asked.home, (len(stores), 1)), stores[["x", "y"]].to_numpy(), colours)


def legend(view: str, now: MarketMoment, *, asking: bool) -> list[Key]:
    stores = [Key(name, (colour,)) for name, colour in PRICES.values()]
    stores[0] = Key("store at normal prices", stores[0].colours)
    closed = [] if now.snapshot.stores.open.all() else [Key("closed", (INK,), "ring")]
    if asking:
        closed.append(Key("shopper", (PINK,), "ring"))
    if view == "dominance":
        leader = Key("leading store, over four weeks", COLOURS[:5], "box")
        return [leader, Key("store, sized by its sales", (GREY,)), *closed]
    if view == "margin":
        return [ramp_key("lead of the first store", "0", "100%"), *stores, *closed]
    lines = Key("choices", (PINK,), "line") if asking else Key("latest trips", (BLUE,), "line")
    return [Key("home, roughly", (HOME,)), lines, *stores, *closed]


def shopper_cards(answers: Sequence[Answer]) -> list[Bars]:
    """Choice probabilities for each market, and for a lone one the reward term by term."""
    if len(answers) != 1:
        return [_probability_bars(each, f"This shopper, {each.mode}", 2) for each in answers]
    (asked,) = answers
    best = asked.table.iloc[1]
    amounts = {"pull": best["pull"], "saving": best["saving"], "cost": best["cost"]}
    amounts["reward"] = best["reward"]
    largest = max(*map(abs, amounts.values()), 1e-9)
    colours = {"cost": RED, "reward": GREEN if best["reward"] > 0 else RED}
    bars = [
        Bar(name, value / largest, f"{value:,.0f}", colours.get(name, SKY))
        for name, value in amounts.items()
    ]
    formula = f"(pull + saving) × timing {best['multiplier']:.2f} × need {best['need']:.2f} − cost"
    choices = _probability_bars(asked, "This shopper's next choice", CHOICES_SHOWN)
    return [
        replace(choices, note=f"After {asked.when}.\nClick the shopper again for the charts."),
        Bars(f"Reward for a trip to {best['store']}", bars, formula),
    ]


def _probability_bars(asked: Answer, title: str, stores: int) -> Bars:
    """Most stay at home in any one slot, so a store's probability is given for those who go."""
    going = asked.table["probability"].iloc[1:].sum()
    bars = [Bar("goes shopping", going, f"{going:.1%}", INK)]
    for row in asked.table.iloc[1 : 1 + stores].itertuples():
        share = row.probability / going if going else 0.0
        bars.append(
            Bar(f"if so, {row.store} ({row.distance_km:.1f} km)", share, f"{share:.0%}", PINK)
        )
    return Bars(title, bars)

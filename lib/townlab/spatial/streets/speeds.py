"""Who may use a road, and how fast. Classes are OpenStreetMap's `highway` values."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from townlab.arrays import Floats, Mask
from townlab.errors import some

type Way = Literal["walk", "drive"]

WALK_KMH = 4.8  # 400 m in five minutes
OFF_STREET_KMH = 15.0  # by car, between a place and its street
OTHER_KMH = 30.0
# Usual speeds in a town with light traffic. They are below the limits, to allow for junctions.
DRIVE_KMH = {
    "motorway": 90.0,
    "trunk": 65.0,
    "primary": 50.0,
    "secondary": 40.0,
    "tertiary": 35.0,
    "unclassified": 30.0,
    "residential": 25.0,
    "service": 15.0,
    "track": 15.0,
    "living_street": 10.0,
}
RAMP_KMH = 45.0  # the most on a class such as motorway_link
NO_CARS = {"footway", "path", "pedestrian", "steps", "cycleway", "bridleway", "corridor"}
NO_CARS |= {"elevator", "platform", "busway"}
NOT_ROADS = {"proposed", "planned", "construction", "abandoned", "razed", "raceway"}
OTHER_NAMES = {
    **dict.fromkeys(
        ["freeway", "interstate", "autoroute", "autopista", "autobahn", "autostrada"], "motorway"
    ),
    **dict.fromkeys(["footpath", "sidewalk", "walkway", "trail"], "footway"),
    "local": "residential",
}


class Speeds(NamedTuple):
    """For each road."""

    kmh: Floats  # 0 where this way of travel is not allowed
    oneway: Mask
    is_motorway: Mask
    note: str


def speeds_of(roads: pd.DataFrame, way: Way) -> Speeds:
    """A road's own `speed_kmh` comes before that of its class. Walkers ignore it, and `oneway`."""
    number, written = pd.factorize(
        roads["class"].fillna("") if "class" in roads else roads.index * 0
    )
    names = pd.Series([str(name).strip().lower().replace(" ", "_") for name in written], dtype=str)
    kinds = names.str.removesuffix("_link").replace(OTHER_NAMES)
    is_motorway = kinds.eq("motorway").to_numpy()[number]
    is_road = ~kinds.isin(NOT_ROADS).to_numpy()[number]
    if way == "walk":
        note = f"Routes follow [roads] on foot at {WALK_KMH:g} km/h, in both directions"
        note += ", and avoid motorways." if is_motorway.any() else "."
        return Speeds(
            WALK_KMH * (is_road & ~is_motorway), np.zeros_like(is_road), is_motorway, note
        )

    by_class = kinds.map(DRIVE_KMH).astype(float)
    by_class = by_class.mask(names.str.endswith("_link"), by_class.clip(upper=RAMP_KMH))
    allowed = is_road & ~kinds.isin(NO_CARS).to_numpy()[number]
    given = roads.get("speed_kmh", pd.Series(np.nan, roads.index)).to_numpy(dtype=float)
    assumed = allowed & np.isnan(given)
    kmh = np.where(assumed, by_class.fillna(OTHER_KMH).to_numpy()[number], given)
    oneway = roads.get("oneway", pd.Series(False, roads.index)).to_numpy(dtype=bool)

    unknown = assumed & by_class.isna().to_numpy()[number]
    classes = [name for name in written[np.unique(number[unknown])] if name]
    sources = {
        "their own speed_kmh": allowed & ~assumed,
        "a usual speed for their class": assumed & ~unknown,
        f"{OTHER_KMH:g} km/h" + (f" (classes {some(classes, 3)})" if classes else ""): unknown,
    }
    said = ", ".join(f"{rows.sum():,} at {text}" for text, rows in sources.items() if rows.any())
    note = f"Routes follow [roads] by car, with no traffic or parking time. Roads: {said}. "
    note += f"{oneway.sum():,} are one-way." if oneway.any() else "None is marked one-way."
    return Speeds(np.where(allowed, kmh, 0), oneway, is_motorway, note)

"""How a siting problem measures trips: in straight lines, on streets, or by the city's table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from townlab.arrays import Floats
from townlab.city.city import City
from townlab.errors import InputError, some
from townlab.siting.data.geography import NEEDS_MINUTES, NO_MINUTES, Geography
from townlab.siting.data.places import Places
from townlab.siting.settings import MEASURED, MINUTES, SitingSettings
from townlab.spatial.residents import spread_over_zones
from townlab.spatial.table import listed_pairs
from townlab.spatial.travel import Travel

SAMPLE_HOMES, SAMPLE_SITES = 2000, 24


def with_usual_minutes(city: City, s: SitingSettings) -> SitingSettings:
    """An objective with no radius needs no `minutes` to use a table of times. Coverage does."""
    by_table = s.travel is None and not s.straight_lines and _lists_sites(city, s)
    if s.objective in MEASURED and s.minutes is None and by_table and city.has_minutes:
        return s.replace(minutes=MINUTES)
    return s


def travel_of(city: City, s: SitingSettings) -> tuple[Travel, list[str]]:
    """The way of travel that these settings select, and its notes."""
    mode = "straight" if s.straight_lines else s.travel
    if mode is None and city.distances is not None and not _lists_sites(city, s):
        travel, notes = (
            Travel(),
            ["[distances] joins no population to a candidate, so straight lines are used."],
        )
    else:
        travel = Travel.of(city, mode)
        notes = travel.notes
    if not (travel.has_minutes if s.minutes else travel.has_metres):
        raise InputError(NO_MINUTES if s.minutes else NEEDS_MINUTES)
    if travel.table is not None and s.objective in MEASURED:
        notes = ["Trips are those of [distances], so no grid is used."]
    elif travel.table is not None:
        notes = [
            f"A store covers those within {s.minutes:g} minutes by the city's travel times, so "
            "radius_m and the grid are not used."
            if s.minutes
            else "Distances are the city's network distances, so no grid is used."
        ]
    return travel, notes


def straight_metres_per_unit(city: City, travel: Travel, s: SitingSettings) -> float:
    """How far a metre or a minute of travel gets in a straight line, on trips near the radius."""
    if travel.streets is None:
        return 1.0
    xy = spread_over_zones(city.need("population", "store siting"), SAMPLE_HOMES).xy
    rng = np.random.default_rng(0)
    homes, sites = (rng.permutation(xy)[:count] for count in (SAMPLE_HOMES, SAMPLE_SITES))
    cost = travel.matrix(homes, sites, "minutes" if s.minutes else "metres").ravel()
    straight = Travel().metres(homes, sites).ravel()
    usable = np.flatnonzero(np.isfinite(cost) & (cost > 0) & (straight > 0))
    if not len(usable):
        return travel.streets.farthest_m(1, "minutes" if s.minutes else "metres")
    near = usable[np.argsort(np.abs(cost[usable] - (s.minutes or s.radius_m)))[:100]]
    return float(np.median(straight[near] / cost[near]))


def onto_streets(geography: Geography, city: City, xy: Floats, most_m: float) -> Floats:
    """Each site moved to its nearest street, if that is inside the city and under `most_m` away.

    A site in the middle of a block would add its own leg to every trip.
    """
    if geography.travel.streets is None or geography.paper_grid is not None:
        return xy
    on_street = geography.travel.streets.on_street(xy)
    moves = np.hypot(*(on_street - xy).T) < most_m
    moves &= shapely.intersects_xy(city.boundary, *on_street.T)
    return np.where(moves[:, None], on_street, xy)


def _lists_sites(city: City, s: SitingSettings) -> bool:
    """A table of distances may be meant only for shopping, from customers to stores."""
    sites = city.candidates if s.stores else city.stores  # closing alone needs no candidates
    if city.distances is None or sites is None or city.population is None:
        return False
    from_people = city.distances["origin"].isin(city.population["id"])
    return bool((from_people & city.distances["destination"].isin(sites["id"])).any())


def with_table(geography: Geography, city: City) -> Geography:
    """Attach the listed distances or times. A pair that is not listed is out of reach."""
    distances, zones = city.need("distances", "store siting"), pd.Index(geography.origins.ids)

    def attach(places: Places) -> Places:
        table = listed_pairs(distances, zones, places.ids).T.tocsr()
        return replace(places, **{"minutes" if city.has_minutes else "metres": table})

    candidates, own, rivals = map(attach, (geography.candidates, geography.own, geography.rivals))
    if geography.settings.own_stores_cover and len(unlisted := _unlisted(own)):
        raise InputError(
            f"[distances] has no row for our stores {some(unlisted)}, so what they cover is "
            "unknown. Add their rows, or use greenfield or straight_lines."
        )
    if len(unlisted := _unlisted(candidates)):
        note = f"[distances] has no row for {some(unlisted)}, which so cover nobody."
        geography = geography.noted(note)
    if (
        share := geography.people[~zones.isin(distances["origin"].unique())].sum()
        / geography.people.sum()
    ):
        note = f"[distances] has no row for {share:.2%} of people, who count as not covered."
        geography = geography.noted(note)
    return replace(geography, candidates=candidates, own=own, rivals=rivals)


def _unlisted(places: Places) -> list[str]:
    assert places.listed is not None
    return list(places.ids[np.diff(places.listed.indptr) == 0])

"""From a city to the customers, stores and log of one run."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd

from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.shopping.chance import Use, generator, moment, uniforms
from townlab.shopping.log import TripLog
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.tables import Agents, Customers, Floats, Ints, Stores
from townlab.shopping.travel import Travel
from townlab.shopping.typology import Typology, stratified_sample

SYNTHETIC_WEEKS = 52
PURPOSE = "store choice"


@dataclass(frozen=True, eq=False)
class Evidence:
    """The log of the sampled customers. Of the stores, only those that it names count as open."""

    customers: Customers
    stores: Stores
    training: TripLog
    held_out: TripLog | None


@dataclass(frozen=True, eq=False)
class Setup:
    """What a run starts from, and what had to be assumed to get there."""

    city: City
    typology: Typology
    customers: Customers
    stores: Stores
    travel: Travel
    evidence: Evidence | None
    notes: tuple[str, ...]
    generated: tuple[str, ...]
    imputed: tuple[str, ...]


def prepare(
    city: City,
    settings: ShoppingSettings,
    seed: int = 0,
    *,
    typology: Typology | None = None,
    homes: gpd.GeoDataFrame | None = None,
) -> Setup:
    """Find the typology in the training weeks, unless one is given, and sample the customers.

    With `homes` (id, geometry and optionally income), exactly those people are simulated.
    """
    stores, market_row = _market(city, settings.rivals)
    if settings.synthetic_log:
        from townlab.city.generator import add_log

        # One log for all seeds, as a real one would be.
        city = add_log(city, customers=settings.customers, weeks=SYNTHETIC_WEEKS, seed=0)
    travel, chain = Travel.of(city), stores.take(stores.own) if stores.own.any() else stores
    notes, generated, imputed = [], [], []
    if not settings.rivals and (left_out := int((market_row < 0).sum())):
        notes.append(f"The market is our {len(stores):,} stores, without {left_out:,} rivals.")
    if travel.network is not None:
        notes.append(
            "Distances are the city's own where it lists the customer and store, "
            f"and otherwise {travel.detour:.2f} times the straight line."
        )

    def facts(people: gpd.GeoDataFrame) -> tuple[Agents, Floats, Floats]:
        places = Agents(people["id"].to_numpy(dtype=object, copy=True), coordinates(people))
        if "income" not in people:
            imputed.append("customers.income")
        return places, _income(people, city), travel.nearest_km(places, chain)

    known, evidence = None, None
    if city.transactions is not None:
        log, log_notes = TripLog.read(city.transactions, market_row)
        training, held_out = log.split(settings.holdout_share)
        del log
        places, income, nearest_km = facts(city.need("customers", "a log"))
        active, attributes = _attributes(training, income, nearest_km)
        training = training.of(active, len(places))
        if typology is None:
            typology = Typology.fit(attributes, training, settings.clusters)
        cluster = typology.assign(attributes)
        known = Customers(places.ids[active], places.xy[active], attributes, cluster)
        rows = stratified_sample(cluster, settings.customers, generator(seed, Use.SAMPLE))
        visited = np.bincount(training.store, minlength=len(stores)) > 0
        evidence = Evidence(
            known.take(rows),
            replace(stores, open=visited),
            training.of(rows, len(known)),
            None if held_out is None else held_out.of(active[rows], len(places)),
        )
        counts = {
            "customers have no trip in the training weeks, and are not sampled": len(places)
            - len(known),
            "stores have no trip in the training weeks": int((~visited).sum()),
        }
        notes += log_notes + [f"{count:,} {what}." for what, count in counts.items() if count]

    if evidence is not None and homes is None:
        customers = evidence.customers
    else:
        if homes is None and city.customers is None:
            generated.append("customers")
        people = _people(city, settings.customers, seed) if homes is None else _checked(homes, city)
        places, income, nearest_km = facts(people)
        if settings.rivals:
            # In our log, people far from our stores seem to shop little. Someone who is not in it
            # but has a rival next door is not remote, and should not borrow that habit.
            stranger = ~pd.Index(places.ids).isin([] if known is None else known.ids)
            nearest_km = np.where(stranger, travel.nearest_km(places, stores), nearest_km)
        if typology is None:
            typology = Typology.assumed(income, nearest_km)
            notes.append("With no log, everyone usually makes 1.5 trips a week, in any slot alike.")
        customers, guessed = _with_habits(places, income, nearest_km, typology, known, seed)
        if guessed:
            imputed.append("customers.habits")
    if homes is None and len(customers) < settings.customers:
        notes.append(f"There are only {len(customers):,} customers to simulate.")
    assert typology is not None
    record = tuple(notes), tuple(generated), tuple(imputed)
    return Setup(city, typology, customers, stores, travel, evidence, *record)


def _market(city: City, rivals: bool) -> tuple[Stores, Ints]:
    """The stores that take part, and each of the city's stores' row among them, or −1."""
    layer = city.need("stores", PURPOSE)
    own = layer["own"].to_numpy(dtype=bool)
    taking_part = own | rivals
    if not taking_part.any():
        raise InputError(
            f"None of {city.name}'s stores is ours. "
            "Check `own` under [stores], or let rivals take part (--rivals)."
        )
    ids, area = layer["id"].to_numpy(dtype=object), layer["floor_area_m2"].to_numpy(dtype=float)
    columns = ids, coordinates(layer), area, own, taking_part
    stores = Stores(*(column[taking_part] for column in columns))
    return stores, np.where(taking_part, taking_part.cumsum() - 1, -1)


def _attributes(log: TripLog, income: Floats, nearest_km: Floats) -> tuple[Ints, Floats]:
    """The customers who have a trip in the log, and their five attributes."""
    counts = log.counts(len(income))
    active = np.flatnonzero(counts[0])
    trips, weekend, evening = (count[active] for count in counts)
    columns = (
        income[active],
        trips / log.weeks,
        nearest_km[active],
        weekend / trips,
        evening / trips,
    )
    return active, np.column_stack(columns)


def _income(people: gpd.GeoDataFrame, city: City) -> Floats:
    """A person's own income, or else the nearest zone's, or else 0 for everyone."""
    if "income" in people:
        return np.asarray(people["income"], dtype=float)
    if city.population is None or "income" not in city.population:
        return np.zeros(len(people))
    zone = city.population.sindex.nearest(people.geometry, return_all=False)[1]
    return np.asarray(city.population["income"].iloc[zone], dtype=float)


def _people(city: City, count: int, seed: int) -> gpd.GeoDataFrame:
    """Customers for a city with no log: a sample of its own, or else of its population."""
    rng = generator(seed, Use.SAMPLE)
    if city.customers is not None:
        return city.customers.iloc[np.sort(rng.permutation(len(city.customers))[:count])]
    from townlab.city.generator import draw_customers

    city.need("population", f"{PURPOSE} without customers")
    return draw_customers(city, count, rng)


def _checked(homes: gpd.GeoDataFrame, city: City) -> gpd.GeoDataFrame:
    if not isinstance(homes, gpd.GeoDataFrame) or homes.crs is None or "id" not in homes:
        raise InputError("`homes` must be a GeoDataFrame with a CRS and an `id` column.")
    homes = homes.assign(id=homes["id"].astype(str)).to_crs(city.crs)
    unusable = homes["id"].duplicated() | homes.geometry.isna() | homes.geometry.is_empty
    if "income" in homes:
        unusable |= ~np.isfinite(pd.to_numeric(homes["income"], errors="coerce"))
    if homes.empty or unusable.any():
        raise InputError(
            "`homes` needs at least one row, each with its own id, a place and, if there is such "
            f"a column, an income. Mend or drop: {some(homes['id'][unusable])}."
        )
    return homes


def _with_habits(
    places: Agents,
    income: Floats,
    nearest_km: Floats,
    typology: Typology,
    known: Customers | None,
    seed: int,
) -> tuple[Customers, int]:
    """People whom the log knows keep their habits, and the rest, who are counted, borrow some."""
    luck = uniforms(moment(seed, Use.CLUSTER), places.keys)
    attributes, cluster = typology.guess(income, nearest_km, luck)
    found = np.zeros(len(places), dtype=bool)
    if known is not None:
        row = pd.Index(known.ids).get_indexer(places.ids)
        found = row >= 0
        habits = [1, 3, 4]
        attributes[np.ix_(found, habits)] = known.attributes[np.ix_(row[found], habits)]
        cluster[found] = known.cluster[row[found]]
    return Customers(places.ids, places.xy, attributes, cluster), int((~found).sum())

"""From a city to the customers, stores and log of one run."""

from dataclasses import dataclass, field, replace

import geopandas as gpd
import numpy as np
import pandas as pd

from townlab.arrays import Floats, Ints
from townlab.city.city import City, coordinates
from townlab.errors import InputError, some
from townlab.shopping.chance import Use, generator, moment, uniforms
from townlab.shopping.log import TripLog
from townlab.shopping.settings import ShoppingSettings
from townlab.shopping.tables import HABITS, Agents, Customers, Stores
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


@dataclass
class _Record:
    """What a run adds to the city's own notes and labels."""

    notes: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    imputed: list[str] = field(default_factory=list)

    def count(self, amount: int, what: str) -> None:
        if amount:
            self.notes.append(f"{amount:,} {what}.")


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
    travel, record = Travel.of(city), _Record()
    if not settings.rivals and (left_out := int((market_row < 0).sum())):
        record.notes.append(
            f"The market is our {len(stores):,} stores, without {left_out:,} rivals."
        )
    if travel.network is not None:
        record.notes.append(
            "Distances are the city's own where it lists the customer and store, "
            f"and otherwise {travel.detour:.2f} times the straight line."
        )

    known, evidence = None, None
    if city.transactions is not None:
        known, evidence, typology = _from_log(
            city, stores, market_row, travel, settings, seed, typology, record
        )
    if evidence is not None and homes is None:
        customers = evidence.customers
    else:
        if homes is None and city.customers is None:
            record.generated.append("customers")
        people = _people(city, settings.customers, seed) if homes is None else _checked(homes, city)
        places, income, nearest_km = _facts(people, city, stores, travel, record)
        row = pd.Index([] if known is None else known.ids).get_indexer(places.ids)
        if settings.rivals:
            # In our log, people far from our stores seem to shop little. Someone who is not in it
            # but has a rival next door is not remote, and should not borrow that habit.
            nearest_km = np.where(row < 0, travel.nearest_km(places, stores), nearest_km)
        if typology is None:
            typology = Typology.assumed(income, nearest_km)
            record.notes.append(
                "With no log, everyone usually makes 1.5 trips a week, in any slot alike."
            )
        customers = _with_habits(places, income, nearest_km, typology, known, row, seed)
        if (row < 0).any():
            record.imputed.append("customers.habits")
    if homes is None and len(customers) < settings.customers:
        record.notes.append(f"There are only {len(customers):,} customers to simulate.")
    assert typology is not None
    said = tuple(record.notes), tuple(record.generated), tuple(record.imputed)
    return Setup(city, typology, customers, stores, travel, evidence, *said)


def _from_log(
    city: City,
    stores: Stores,
    market_row: Ints,
    travel: Travel,
    settings: ShoppingSettings,
    seed: int,
    typology: Typology | None,
    record: _Record,
) -> tuple[Customers, Evidence, Typology]:
    """Everyone who shopped in the training weeks, the log of a sample of them, and the typology."""
    log, notes = TripLog.read(city.transactions, market_row)
    record.notes += notes
    training, held_out = log.split(settings.holdout_share)
    del log
    places, income, nearest_km = _facts(
        city.need("customers", "a log"), city, stores, travel, record
    )
    active, attributes = _attributes(training, income, nearest_km)
    training = training.of(active, len(places))
    if typology is None:
        typology = Typology.fit(attributes, training, settings.clusters)
    known = Customers(
        places.ids[active], places.xy[active], attributes, typology.assign(attributes)
    )
    rows = stratified_sample(known.cluster, settings.customers, generator(seed, Use.SAMPLE))
    visited = np.bincount(training.store, minlength=len(stores)) > 0
    evidence = Evidence(
        known.take(rows),
        replace(stores, open=visited),
        training.of(rows, len(known)),
        None if held_out is None else held_out.of(active[rows], len(places)),
    )
    idle = len(places) - len(known)
    record.count(idle, "customers have no trip in the training weeks, and are not sampled")
    record.count(int((~visited).sum()), "stores have no trip in the training weeks")
    return known, evidence, typology


def _facts(
    people: gpd.GeoDataFrame, city: City, stores: Stores, travel: Travel, record: _Record
) -> tuple[Agents, Floats, Floats]:
    """Where people live, what they earn, and how far it is to our nearest store."""
    places = Agents(people["id"].to_numpy(dtype=object, copy=True), coordinates(people))
    if "income" not in people:
        record.imputed.append("customers.income")
    chain = stores.take(stores.own) if stores.own.any() else stores
    return places, _income(people, city), travel.nearest_km(places, chain)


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
    row: Ints,
    seed: int,
) -> Customers:
    """People with a `row` among the known keep their habits, and the rest borrow a cluster's."""
    luck = uniforms(moment(seed, Use.CLUSTER), places.keys)
    attributes, cluster = typology.guess(income, nearest_km, luck)
    if known is not None:
        found = row >= 0
        attributes[np.ix_(found, HABITS)] = known.attributes[np.ix_(row[found], HABITS)]
        cluster[found] = known.cluster[row[found]]
    return Customers(places.ids, places.xy, attributes, cluster)

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import ndimage, optimize, special, stats
from scipy.spatial.distance import cdist

import townlab as tl
from townlab.city import add_log, coordinates, draw_customers, write_city
from townlab.city.city import TABLES
from townlab.city.generator.history import RESIDENTIAL, WATER
from townlab.city.generator.log import _clock_seconds, huff_probabilities
from townlab.city.land import NO_CLASS

BARE = {"land": False, "log": False}
SMALL = {"area_km2": 16, "stores": 5, "rivals": 3, "customers": 60, "weeks": 4}
HOUR, DAY = 3600, 86_400


@pytest.fixture(scope="module")
def city():
    return tl.generate_city(0, customers=3000, candidates=True, newcomers=100_000)


@pytest.fixture(scope="module")
def town():
    return tl.generate_city(1, candidates=True, **SMALL)


@pytest.fixture
def districts():
    """A real city: a square with a hole, an L three times as peopled, and an empty strip."""
    ring = shapely.box(0, 0, 3000, 3000) - shapely.box(1000, 1000, 2000, 2000)
    ell = shapely.box(3000, 0, 6000, 3000) - shapely.box(4000, 1000, 6000, 3000)
    shapes = gpd.GeoSeries([ring, ell, shapely.box(0, 3000, 4000, 3500)], crs=32618)
    people = gpd.GeoDataFrame(
        {"id": ["a", "b", "c"], "count": [10_000, 30_000, 0]}, geometry=shapes.translate(6e5, 5e6)
    )
    shops = gpd.GeoDataFrame(geometry=people.representative_point())
    return tl.make_city("Real", boundary=people.geometry, population=people, stores=shops)


def distances_km(city):
    return cdist(coordinates(city.customers), coordinates(city.stores)) / 1000


def behaviour(city):
    """Each customer's attributes, from the log alone."""
    log, km = city.transactions, distances_km(city)
    trips = pd.DataFrame(
        {
            "km": km[log["customer"].cat.codes, log["store"].cat.codes],
            "evening": log["time"].dt.hour >= 17,
            "weekend": log["time"].dt.day_of_week >= 5,
        }
    ).groupby(log["customer"].cat.codes)
    return trips.mean().assign(
        trips=trips.size(),
        income=city.customers["income"],
        nearest_km=km[:, city.stores["own"]].min(axis=1),
    )


def assert_same_tables(one, other, names=TABLES):
    for name in names:
        first, second = getattr(one, name), getattr(other, name)
        assert (first is None) == (second is None), name
        if first is not None:
            pd.testing.assert_frame_equal(first, second)


def test_a_seed_repeats_and_seeds_differ(town):
    again = tl.generate_city(1, candidates=True, **SMALL)
    assert_same_tables(town, again)
    assert np.array_equal(town.land.maps[2024], again.land.maps[2024])
    other = tl.generate_city(2, **SMALL)
    assert (town.boundary ^ other.boundary).area > 0.1 * town.boundary.area


def test_leaving_out_land_and_log_changes_nothing_else(town):
    bare = tl.generate_city(1, **SMALL, **BARE)
    assert bare.layers == ["population", "stores", "roads", "pois"]
    assert_same_tables(town, bare, bare.layers)
    assert set(bare.generated) == {"boundary", *bare.layers}
    assert set(town.generated) == {"boundary", *town.layers}


@pytest.mark.parametrize("seed", range(8))
def test_default_cities_have_the_siting_papers_size(seed):
    city = tl.generate_city(seed, candidates=True, **BARE)
    people = city.grid(1000).spread(city.population.geometry, city.population["count"])
    assert people.sum() == 1_720_000
    assert 450 <= (people > 0).sum() <= 530
    assert 410 <= len(city.candidates) <= 450
    assert city.stores["own"].sum() == 37
    assert city.boundary.is_valid
    assert set(city.roads["class"]) == {"motorway", "primary", "secondary", "local", "residential"}
    # Centres and suburbs: the densest fifth of the cells holds far more than a fifth of the people.
    assert 0.4 < np.sort(people.ravel())[-96:].sum() / people.sum() < 0.85
    for layer in (city.population, city.stores, city.pois, city.candidates):
        assert layer.intersects(city.boundary).all()


@pytest.mark.parametrize("area_km2", [1, 3, 25, 160])
def test_small_cities_have_every_layer(area_km2):
    for seed in range(4):
        city = tl.generate_city(seed, **SMALL | {"area_km2": area_km2})
        assert city.boundary.area / 1e6 == pytest.approx(area_km2, rel=0.06)
        assert all(len(getattr(city, name)) for name in city.layers if name != "land")
        assert city.land.is_residential(2024).sum() > city.land.is_residential(2014).sum()


def test_writing_and_loading_gives_the_same_city(town, tmp_path):
    loaded = tl.load_city(write_city(town, tmp_path))
    assert_same_tables(town, loaded, ["population", "stores", "candidates", "customers"])
    assert_same_tables(town, loaded, ["transactions"])
    for name in ("roads", "pois"):  # these have no ids, so reading orders them by place
        mine, read = (getattr(one, name).normalize().to_wkb() for one in (town, loaded))
        assert list(getattr(town, name)) == list(getattr(loaded, name))
        assert set(zip(mine, getattr(town, name)["weight"], strict=True)) == set(
            zip(read, getattr(loaded, name)["weight"], strict=True)
        )
    assert (loaded.name, loaded.crs, loaded.notes) == (town.name, town.crs, ())
    assert set(loaded.generated) == set(town.generated)
    assert (loaded.boundary ^ town.boundary).area < 1
    assert loaded.land.grid == town.land.grid
    assert loaded.land.features.keys() == town.land.features.keys()
    np.testing.assert_equal(loaded.land.maps, town.land.maps)
    np.testing.assert_equal(loaded.land.population, town.land.population)
    np.testing.assert_equal(loaded.land.protected, town.land.protected)
    for name, values in town.land.drivers.items():
        np.testing.assert_allclose(loaded.land.drivers[name], values, rtol=1e-3, atol=0.01)


def test_writing_keeps_a_users_files_and_stays_in_its_folder(town, tmp_path):
    soil = town.land.drivers["soil"]
    odd = town.replace(land=replace(town.land, drivers={"../a b": soil, "../A/B": -soil}))
    folder = tmp_path / "town"
    folder.mkdir()
    (folder / "city.toml").write_text("mine")
    with pytest.raises(tl.InputError, match="already holds"):
        write_city(odd, folder, overwrite=True)
    assert [file.read_text() for file in folder.iterdir()] == ["mine"]
    (folder / "city.toml").unlink()
    write_city(town, folder)
    loaded = tl.load_city(write_city(odd, folder, overwrite=True))
    with pytest.raises(tl.InputError, match="which this run reads"):
        write_city(loaded, folder, overwrite=True)
    np.testing.assert_equal(loaded.land.drivers, odd.land.drivers)
    assert list(tmp_path.iterdir()) == [folder]


def test_huff_probabilities_by_hand():
    # 32^0.8 = 16 and 32^-2.4 = 1 / 4096. The last two stores are both at the distance floor.
    assert huff_probabilities(np.array([[1, 32.0]]), np.array([1, 32.0]))[0] == pytest.approx(
        [256 / 257, 1 / 257]
    )
    assert huff_probabilities(np.array([[0, 0.25]]), np.array([9.0, 9.0]))[0] == pytest.approx(
        [0.5, 0.5]
    )


def test_a_customers_clock_by_hand():
    # With half of trips at weekends, a weekday is 0.1 of the week and Saturday starts at 0.5.
    moments = np.array([0, 0.175, 0.5, 1.9375]) + 1e-9
    seconds = _clock_seconds(moments, np.full(4, 0.5), np.full(4, 0.25))
    assert list(seconds) == [8 * HOUR, DAY + 17 * HOUR, 5 * DAY + 8 * HOUR, 13 * DAY + 17 * HOUR]


def test_the_log_has_the_facts_of_a_real_one(city):
    log = city.transactions
    assert log.equals(log.sort_values(["customer", "time"], kind="stable"))
    assert city.stores["own"].to_numpy()[log["store"].cat.codes].all()
    assert log["customer"].nunique() == 3000
    assert log["time"].dt.date.nunique() == 26 * 7
    hours = log["time"].dt.hour
    assert (hours.min(), hours.mode()[0], hours.max()) == (8, 17, 22)
    assert log["spend"].mean() == pytest.approx(29.49, rel=0.05)
    assert log["spend"].median() == pytest.approx(17.5, rel=0.05)
    visits = log.groupby(["customer", "store"], observed=True).size().groupby("customer")
    assert (visits.max() / visits.sum()).median() == pytest.approx(0.76, abs=0.04)
    gaps = log["time"].diff()[log["customer"].duplicated()]
    assert (gaps < pd.Timedelta(hours=4)).mean() < 0.03


def test_maximum_likelihood_recovers_the_huff_exponents(city):
    own, log = city.stores["own"].to_numpy(), city.transactions
    visits = np.zeros((len(city.customers), len(own)))
    np.add.at(visits, (log["customer"].cat.codes, log["store"].cat.codes), 1)
    log_km = np.log(np.maximum(distances_km(city)[:, own], city.truth["distance_floor_km"]))
    log_area = np.log(city.stores["floor_area_m2"].to_numpy()[own])

    def surprise(exponents):
        pull = exponents[0] * log_km + exponents[1] * log_area
        return -(visits[:, own] * special.log_softmax(pull, axis=1)).sum() / len(log)

    truth = [city.truth["distance_exponent"], city.truth["area_exponent"]]
    assert optimize.minimize(surprise, [-1, 1]).x == pytest.approx(truth, abs=0.08)


def test_k_means_finds_the_seven_clusters_again(city):
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_rand_score

    attributes = stats.zscore(behaviour(city).drop(columns="km"))
    found = KMeans(7, n_init=10, random_state=0).fit_predict(attributes)
    assert adjusted_rand_score(city.truth["clusters"], found) > 0.9


def test_the_clusters_follow_the_papers_table_2(city):
    means = behaviour(city).groupby(city.truth["clusters"]).mean()
    levels = {
        name: "".join("LMH"[level] for level in np.digitize(stats.zscore(column), [-0.5, 0.5]))
        for name, column in means[["km", "evening", "weekend"]].items()
    }
    assert levels == {"km": "MMLMLHH", "evening": "MLHMLLM", "weekend": "MHMMLLM"}
    assert (means["trips"].idxmax(), means["income"].idxmax(), means["trips"].idxmin()) == (0, 3, 6)


def test_land_grows_by_the_newcomers_and_only_where_it_may(city):
    land = city.land
    people = [sum(land.population[year].values()) for year in land.years]
    totals = [one.sum(dtype=float) for one in people]
    assert totals == pytest.approx([1_520_000, 1_620_000, 1_720_000], abs=1)
    assert set(np.unique(land.maps[2014])) == {NO_CLASS, 1, 2, 3, 4, 5, 6}
    for year, residents in zip(land.years, people, strict=True):
        assert np.array_equal(residents > 0, land.is_residential(year))
    for before, after in ((2014, 2019), (2019, 2024)):
        changed = land.maps[before] != land.maps[after]
        assert changed.sum() > 2000
        assert (land.maps[after][changed] == RESIDENTIAL).all()
        assert (land.is_convertible(before) & ~land.protected)[changed].all()
    homes = land.grid.cell_of(coordinates(city.customers))
    assert land.is_residential(2024).ravel()[homes].all()


def test_growth_favours_the_edge_of_town_without_being_obvious(city):
    land = city.land
    free = land.is_convertible(2019) & ~land.protected
    grew = land.is_residential(2024)[free]
    nearest = np.argsort(ndimage.distance_transform_edt(~land.is_residential(2019))[free])
    assert 2 * grew.mean() < grew[nearest[: grew.sum()]].mean() < 0.6


def test_no_driver_knows_about_later_growth(town):
    still = tl.generate_city(1, newcomers=0, **SMALL).land
    assert np.array_equal(still.maps[2014], still.maps[2024])
    assert np.array_equal(still.maps[2014], town.land.maps[2014])
    np.testing.assert_equal(still.drivers, town.land.drivers)
    np.testing.assert_equal(still.protected, town.land.protected)


def test_regression_recovers_each_groups_driver_weights(city):
    land, homes = city.land, city.land.is_residential(2014)
    ranks = [stats.rankdata(values[homes]) / homes.sum() for values in land.drivers.values()]
    design = np.column_stack([*ranks, np.ones(homes.sum())])
    for group, weights in city.truth["driver_weights"].items():
        fitted = np.linalg.lstsq(design, np.log(land.population[2014][group][homes]))[0]
        assert fitted[:-1] == pytest.approx([weights[name] for name in land.drivers], abs=0.15)


def test_a_full_city_crowds_its_newcomers_in():
    land = tl.generate_city(people=100_000, newcomers=48_000, **SMALL).land
    assert not (land.is_convertible(2024) & ~land.protected).any()
    assert sum(land.population[2024].values()).sum() == pytest.approx(100_000, abs=1)


def test_a_real_boundary_and_population_are_filled(districts):
    city = tl.generate_city(within=districts, stores=4, customers=2000, weeks=2)
    assert (city.name, city.crs, city.boundary) == ("Real", districts.crs, districts.boundary)
    assert city.population.drop(columns="income").equals(districts.population)
    assert "population.income" in city.generated
    assert not {"population", "boundary"} & set(city.generated)
    in_ell = city.customers.within(districts.population.geometry[1]).mean()
    assert in_ell == pytest.approx(0.75, abs=0.08)
    assert sum(city.land.population[2024].values()).sum() == pytest.approx(40_000, abs=1)
    outside = ~city.land.grid.inside(city.boundary)
    assert (city.land.maps[2024][outside] == NO_CLASS).all()
    assert (city.land.maps[2024] == WATER).any()


def test_homes_fall_evenly_inside_their_polygons(districts):
    rich = districts.replace(population=districts.population.assign(income=[1.0, 2.0, 3.0]))
    homes = draw_customers(rich, 8000, np.random.default_rng(0))
    zones = districts.population.geometry.to_numpy()[homes["income"].astype(int) - 1]
    assert shapely.intersects(zones, homes.geometry.to_numpy()).all()
    # The ring has eight cells of 1 km for its 2,000 customers, and the L five for its 6,000.
    counts = np.sort(np.bincount(districts.grid(1000).cell_of(coordinates(homes))))
    assert counts[counts > 0] == pytest.approx([250] * 8 + [1200] * 5, rel=0.2)


def test_homes_stay_at_population_points(town):
    homes = draw_customers(town, 50, np.random.default_rng(0))
    assert set(homes.geometry) <= set(town.population.geometry)


def test_a_log_added_to_a_real_city_is_labelled(districts):
    city = add_log(districts, customers=40, weeks=3, seed=1)
    assert city.generated == ("customers", "transactions")
    assert list(city.customers) == ["id", "geometry"]
    assert city.transactions["customer"].nunique() == len(city.truth["clusters"]) == 40
    known = add_log(districts.replace(customers=city.customers[:1]), weeks=3)
    assert (known.generated, len(known.customers)) == (("transactions",), 1)
    with pytest.raises(tl.InputError, match="has a real log"):
        add_log(city.replace(generated=()))
    with pytest.raises(tl.InputError, match="has no stores"):
        add_log(districts.replace(stores=None))


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"area_km2": 0}, "area_km2 must be from 1"),
        ({"area_km2": float("nan")}, "area_km2 must be from 1"),
        ({"seed": -1}, "seed = -1"),
        ({"stores": 0}, "stores must be from 1"),
        ({"stores": 2.5}, "stores must be a whole number"),
        ({"customers": 0}, "customers must be from 1"),
        ({"customers": 4_000_000, "weeks": 100}, "trips is over the limit"),
        ({"land_cell_m": 1}, "over the limit.*larger land_cell_m"),
        ({"land_cell_m": 5000}, "smaller land_cell_m"),
        ({"block_m": 5000}, "smaller block_m"),
        ({"years": (2020, 2010)}, "different years in order"),
        ({"years": (2000.5, 2010)}, "years must be a whole number"),
        ({"within": "toledo"}, r"load_city\('toledo'\)"),
        ({"people": 1000, "newcomers": 500}, "fewer newcomers"),
    ],
)
def test_impossible_sizes_are_refused(sizes, message):
    with pytest.raises(tl.InputError, match=message):
        tl.generate_city(**sizes)


@pytest.mark.slow
def test_shenzhens_size():
    land = tl.generate_city(area_km2=2000, people=10_800_000, newcomers=830_000, log=False).land
    assert ((land.maps[2024] != NO_CLASS) & (land.maps[2024] != WATER)).sum() > 790_000
    before, after = (sum(land.population[year].values()).sum(dtype=float) for year in (2019, 2024))
    assert after - before == pytest.approx(830_000, abs=5)


@pytest.mark.slow
def test_the_store_choice_papers_customers():
    log = tl.generate_city(customers=295_631, weeks=44, land=False).transactions
    assert len(log) > 20_000_000
    assert log["customer"].nunique() == 295_631

import itertools
import json
import shutil

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import townlab as tl
from townlab.city import coordinates
from townlab.files import bundled
from townlab.studies.fingerprints import fingerprint

SAMPLES = bundled("data_samples")


@pytest.mark.parametrize("name", tl.city.samples())
def test_a_sample_loads_with_its_credit_and_a_line_on_every_layer(name):
    city = tl.load_city(name)
    assert city.credits
    assert set(city.imputed) <= {"customers.income"}
    readme = (SAMPLES / name / "README.md").read_text(encoding="utf-8")
    for layer in city.layers:
        [line] = [line for line in readme.splitlines() if line.startswith(f"| `{layer}` |")]
        assert ("| Generated |" in line) == (layer in city.generated)


def test_a_city_knows_its_files_and_is_the_same_city_when_moved(tmp_path):
    folder = shutil.copytree(SAMPLES / "toledo", tmp_path.resolve() / "moved")
    moved = tl.load_city(folder)
    assert set(moved.inputs) == set(folder.iterdir()) - {folder / "README.md"}
    assert fingerprint(moved) == fingerprint(tl.load_city("toledo"))


def test_the_samples_are_small():
    sizes = [file.stat().st_size for file in SAMPLES.rglob("*") if file.is_file()]
    assert sum(sizes) < 15e6
    assert max(sizes) < 2e6


def test_four_stores_cover_the_published_optimum_in_san_francisco():
    city = tl.load_city("san_francisco")
    people = city.population.set_index("id")["count"]
    assert (len(people), people.sum(), len(city.candidates)) == (205, 955_113, 16)
    assert "060816029.00" in people.index
    metres = city.distances.pivot(index="destination", columns="origin", values="metres")
    reach, counts = metres[people.index].to_numpy() <= 5000, people.to_numpy()
    best = max(counts @ np.any(four, axis=0) for four in itertools.combinations(reach, 4))
    assert best == 875_247


def test_complete_journey_has_one_trip_for_each_household_store_and_day():
    city = tl.load_city("complete_journey")
    log = city.transactions
    assert (len(log), len(city.stores), len(city.customers)) == (122_719, 112, 2450)
    assert not log.assign(time=log["time"].dt.date).duplicated(["customer", "store", "time"]).any()
    assert (city.promotions["week"].dt.day_of_week == 0).all()
    assert not city.has_map


def test_toledo_keeps_every_home_in_three_price_groups():
    city = tl.load_city("toledo")
    land = city.land
    assert (land.years, land.grid.cell_width_m, city.generated) == ([1958, 1978, 1998], 100, ())
    homes = [group.sum() for group in land.population[1998].values()]
    assert sum(homes) == city.population["count"].sum() == 25_357
    assert "25,357 homes" in tl.city.describe(city)
    assert homes == pytest.approx([25_357 / 3] * 3, rel=0.02)
    for year in land.years:
        assert np.array_equal(sum(land.population[year].values()) > 0, land.is_residential(year))
    for before, after in itertools.pairwise(land.years):
        assert land.is_residential(after)[land.is_residential(before)].all()


def test_montreal_has_real_districts_and_labels_the_rest(teaching_city):
    city = teaching_city
    assert (len(city.population), city.population["count"].sum()) == (58, 4 * 391_166)
    assert set(city.generated) == {"population.income", *city.layers} - {"population"}
    assert (city.stores["own"].sum(), len(city.customers)) == (37, 3000)
    assert (city.land.grid.cell_width_m, len(city.land.years)) == (50, 3)
    assert "stations" in city.land.features
    truth = json.loads((SAMPLES / "montreal" / "truth.json").read_text(encoding="utf-8"))
    assert len(truth["clusters"]) == 3000
    assert truth["driver_weights"]["low"].keys() == city.land.drivers.keys()


@pytest.mark.parametrize("cell_m", [500, 1000])
def test_montreal_leaves_room_for_new_stores_and_grows_where_they_are_missing(
    teaching_city, cell_m
):
    city, land, grid = teaching_city, teaching_city.land, teaching_city.grid(cell_m)
    ours = coordinates(city.stores[city.stores["own"]])

    def unserved(people, grid):
        cells = np.flatnonzero(people)
        far = cdist(grid.centres(cells), ours).min(axis=1) > 2000
        return np.average(far, weights=people.ravel()[cells])

    now = unserved(grid.spread(city.population.geometry, city.population["count"]), grid)
    estates = sum(land.population[2024].values()) * ~land.is_residential(2019)
    assert 0.15 < now < 0.35
    assert unserved(estates, land.grid) > 1.5 * now

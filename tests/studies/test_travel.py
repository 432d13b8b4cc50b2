"""One table of distances serves siting, store choice and the what-if."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import townlab as tl
from townlab.shopping.data.tables import Agents
from townlab.shopping.data.travel import Travel

X, Y = 500_000, 5_000_000


def layer(shapes):
    moved = [shapely.transform(shape, lambda xy: np.add(xy, [X, Y])) for shape in shapes.values()]
    return gpd.GeoDataFrame({"id": list(shapes)}, geometry=moved, crs=32618)


def agents(**places):
    return Agents(np.array(list(places), dtype=object), np.add(list(places.values()), [X, Y]) * 1.0)


@pytest.fixture(scope="module")
def travel():
    """Two zones with centres at x = 0 and 2 km. Every listed trip is twice the straight line."""
    zones = {
        "west": shapely.box(-1000, -1000, 1000, 1000),
        "east": shapely.box(1e3, -1e3, 3e3, 1e3),
    }
    pairs = [("west", "old", 0), ("west", "plot", 5000), ("east", "old", 4000)]
    city = tl.make_city(
        population=layer(zones).assign(count=100),
        stores=layer({"old": shapely.Point(0, 0), "unlisted": shapely.Point(0, 500)}),
        candidates=layer({"plot": shapely.Point(2500, 0)}),
        distances=pd.DataFrame(pairs, columns=["origin", "destination", "metres"]),
    )
    return Travel.of(city)


def test_a_home_takes_the_distances_of_its_zone(travel):
    km = travel.km(agents(a=(900, 900), b=(1100, 0)), agents(old=(0, 0)))
    assert km.tolist() == [[0], [4]]
    assert "zone" in travel.notes[0]


def test_a_new_store_takes_the_distances_of_its_candidate(travel):
    assert travel.km(agents(a=(900, 900)), agents(new=(2500, 0))).item() == 5


def test_a_site_that_the_table_lacks_is_stretched_by_the_usual_detour(travel):
    km = travel.km(agents(a=(900, 900)), agents(unlisted=(0, 500), plot=(0, -250)))
    assert km.tolist() == [[1, 0.5]]  # the second only has a candidate's name


def test_a_pair_that_a_zone_leaves_out_is_beyond_its_listed_sites(travel):
    assert travel.km(agents(b=(2400, 0)), agents(new=(2500, 0))).item() == 4


def test_an_id_that_names_two_places_is_refused():
    def city(candidate_x):
        return tl.make_city(
            population=layer({"west": shapely.box(-1e3, -1e3, 1e3, 1e3)}).assign(count=100),
            stores=layer({"1": shapely.Point(0, 0)}),
            candidates=layer({"1": shapely.Point(candidate_x, 0)}),
            distances=pd.DataFrame({"origin": ["west"], "destination": ["1"], "metres": [700]}),
        )

    assert len(city(0).distances) == 1
    with pytest.raises(tl.InputError, match="both a candidate and a store"):
        city(900)

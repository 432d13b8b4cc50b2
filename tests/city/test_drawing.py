"""What `townlab check` draws of individuals follows the pooling rule."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import townlab as tl

SQUARE = gpd.GeoSeries([shapely.box(600_000, 5_000_000, 604_000, 5_004_000)], crs=32618)


def places(east_m, **columns):
    shapes = shapely.points(600_000 + np.array(east_m), 5_000_100)
    ids = [f"p{number}" for number in range(len(shapes))]
    return gpd.GeoDataFrame({"id": ids, **columns}, geometry=shapes, crs=32618)


# Ninety neighbours, one person far from them, and a household of six.
HOMES = places([*range(10, 100), 2100, *[3100] * 6], count=1)


def panel(city, title):
    [ax] = [ax for ax in tl.city.draw_layers(city).axes if ax.get_title().startswith(title)]
    return ax


def drawn(ax):
    return [value for image in ax.images for value in image.get_array().compressed()]


@pytest.mark.parametrize("layer", ["customers", "population"])
def test_a_cell_needs_five_homes(layer):
    ax = panel(tl.make_city(boundary=SQUARE, **{layer: HOMES}), layer)
    assert drawn(ax) == [90 / 0.5**2]
    assert "7.2% of homes" in ax.texts[0].get_text()


def test_four_customers_are_not_drawn():
    assert not drawn(panel(tl.make_city(boundary=SQUARE, customers=HOMES[:4]), "customers"))


def test_individuals_distances_are_means_over_cells():
    metres = {"origin": HOMES["id"], "destination": "p0", "metres": np.arange(97) * 100}
    layers = {"population": HOMES, "candidates": places([50]), "distances": pd.DataFrame(metres)}
    ax = panel(tl.make_city(boundary=SQUARE, **layers), "network distance")
    assert drawn(ax) == [pytest.approx(4.45)]
    assert len(ax.collections) == 1  # the outline, and no dots


def test_a_store_needs_five_customers():
    trips = {"customer": [*HOMES["id"][:5], *["p0"] * 9], "store": ["p0"] * 5 + ["p1"] * 9}
    log = pd.DataFrame({**trips, "time": pd.date_range("2024-01-01 10:00", periods=14), "spend": 1})
    city = tl.make_city(boundary=SQUARE, customers=HOMES, stores=places([0, 9]), transactions=log)
    assert panel(city, "trips").collections[0].get_array().tolist() == [5]

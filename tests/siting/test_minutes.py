"""Travel times in minutes: from the file to every output, which must never call them metres."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from matplotlib.text import Text

import townlab as tl
from townlab.city.drawing import draw_layers

LONG = {"origin": "from", "destination": "to", "minutes": "time"}
TABLES = {
    "long": ("from,to,time\n01,A,2\n02,A,9.5\n03,A,Inf\n01,B,\n02,B,12\n03,B,0\n", LONG),
    "lost zeros": ("from,to,time\n1,A,2\n2,A,9.5\n3,A,-999\n1,B,NA\n2,B,12\n3,B,0\n", LONG),
    "reversed": ("to,from,time\n1,A,2\n2,A,9.5\n2,B,12\n3,B,0\n", LONG),
    "wide": ("B,id,A\nNA,01,2\n12,02,9.5\n0,03,inf\n", {"wide": "minutes", "origin": "id"}),
    "wide, no heading": (";A;B\n1;2;\n2;9,5;12\n3;;0\n", {"wide": "minutes"}),
    "wide, reversed": ("site,1,2,3\nA,2,9.5,\nB,,12,0\n", {"wide": "minutes"}),
}


def places(ids, **columns):
    xy = [(500_000 + 1000 * at, 5_000_000 + 100 * at) for at in range(len(ids))]
    return gpd.GeoDataFrame({"id": ids, **columns}, geometry=shapely.points(xy), crs=32618)


@pytest.fixture
def read(tmp_path):
    def read(text, keys):
        (tmp_path / "times.csv").write_text(text)
        return tl.make_city(
            population=places(["01", "02", "03"], count=[100, 200, 400]),
            candidates=places(["A", "B"]),
            distances={"file": tmp_path / "times.csv", **keys},
        )

    return read


@pytest.fixture
def timed(read):
    return read(*TABLES["long"])


@pytest.mark.parametrize("form", TABLES)
def test_every_form_gives_the_same_pairs(read, form):
    assert read(*TABLES[form]).distances.to_dict("list") == {
        "origin": ["01", "02", "02", "03"],
        "destination": ["A", "A", "B", "B"],
        "minutes": [2, 9.5, 12, 0],
    }


def test_a_wide_table_of_metres(read):
    city = read("id,A,B\n01,200,\n", {"wide": "metres"})
    assert city.distances["metres"].tolist() == [200]
    assert "left out 1 of 2 pairs, which have no route" in "".join(city.notes)
    with pytest.raises(tl.InputError, match="minutes needs travel times"):
        tl.siting.make_problem(city, minutes=10)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("id,A,B\n01,2,soon\n", {"wide": "minutes"}, r"row 2 under 'B' \('soon'\)"),
        ("id,A,C\n01,2,3\n", {"wide": "minutes"}, r"'C'.*no such id"),
        ("id,A,B\n01,,\n", {"wide": "minutes"}, "no pair has"),
        ("from,to,time\n01,A,-2\n", LONG, "negative"),
        ("from,to,time_s\n01,A,60\n", LONG | {"minutes": "time_s"}, "is in s, and is read as min"),
        ("from,to,time\n01,A,2\n1,A,2\n", LONG, r"'1'.*no such id"),
        ("from,to,time\n01,A,2\n", LONG | {"metres": "time"}, "needs one of"),
    ],
)
def test_a_faulty_table_is_named(read, text, keys, message):
    with pytest.raises(tl.InputError, match=message):
        read(text, keys)


def test_minutes_survive_saving_and_frames(timed, tmp_path):
    again = tl.load_city(tl.city.write_city(timed, tmp_path / "saved"))
    pd.testing.assert_frame_equal(again.distances, timed.distances)
    layers = {"population": timed.population, "candidates": timed.candidates}
    assert tl.make_city(**layers, distances=timed.distances).has_minutes
    assert not tl.make_city(**layers, distances=timed.distances.assign(metres=5)).has_minutes


@pytest.mark.parametrize(("minutes", "people"), [(1, 400), (10, 400), (12, 600)])
def test_coverage_within_minutes(timed, minutes, people):
    result = tl.siting.run(timed, stores=1, minutes=minutes)
    assert (result.sites["id"].tolist(), result.summary["covered_demand"]) == (["B"], people)


def labels(figure):
    return " | ".join(text.get_text() for text in figure.findobj(Text))


def test_outputs_say_minutes(timed):
    result = tl.siting.run(timed, stores=2, minutes=10)
    assert result.tables["served"]["minutes"].tolist() == [2, 9.5, 0]
    assert result.tables["access"]["minutes_after"].tolist() == [(200 + 1900) / 700]
    columns = [name for table in result.tables.values() for name in table]
    assert [name for name in columns if "km" in name or name.endswith("_m")] == []
    assert "within 10 minutes" in labels(result.plot("plan"))
    assert "Mean minutes" in labels(result.plot("access"))
    assert "travel time" in labels(draw_layers(timed)).lower()


@pytest.mark.slow
def test_the_curriculum_shrinks_minutes(timed):
    settings = {"episodes": 16, "batch_episodes": 4, "curriculum_share": 0.5, "baselines": False}
    result = tl.siting.run(timed, preset="paper", stores=1, minutes=10, demand="people", **settings)
    assert result.tables["learning"]["minutes"].tolist() == [20, 15, 10, 10]
    assert "Training radius (minutes)" in labels(result.plot("learning"))


def test_what_cannot_use_minutes_says_so(timed):
    for settings, message in [
        ({}, "holds minutes"),
        ({"minutes": 5, "radius_m": 500}, "Give only one"),
        ({"minutes": 5, "objective": lambda layout: 0}, "cannot be used with minutes"),
        ({"minutes": 5, "method": lambda task, rng: task.radius_m}, "no value with minutes"),
    ]:
        with pytest.raises(tl.InputError, match=message):
            tl.siting.run(timed, stores=1, **settings)
    with pytest.raises(tl.InputError, match="holds minutes"):
        tl.siting.make_problem(timed, stores=1, minutes=5).replace(minutes=None)
    assert tl.siting.make_problem(timed, straight_lines=True).candidates.listed is None

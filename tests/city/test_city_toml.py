"""city.toml, the rules of each layer, and the report of every problem at once."""

import pytest

import townlab as tl

PLACES = 'file = "data/places.csv"\nx = "x"\ny = "y"\ncrs = 32618\n'
POPULATION = f'[population]\n{PLACES}count = "people"\n'


@pytest.fixture
def load(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "places.csv").write_text(
        "id,x,y,people,income,brand,area,must\n"
        "1,611000,5040000,10,100,IGA ,900,yes\n"
        "2,612000,5040000,20,,Metro,,\n"
        "3,612000,5041000,30,300,iga,100,no\n"
    )

    def load(text, encoding="utf-8"):
        (tmp_path / "city.toml").write_bytes(text.encode(encoding))
        return tl.load_city(tmp_path)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_as_notepad_saves_it(load, encoding):
    windows = POPULATION.replace('"data/places.csv"', r"'data\places.csv'").replace("[p", "[P")
    city = load(f'name = "Montréal"\n{windows}'.replace("\n", "\r\n"), encoding)
    assert (city.name, city.population["count"].sum()) == ("Montréal", 60)


def test_gaps_are_filled_with_the_median_and_reported(load):
    stores = f'[stores]\n{PLACES}floor_area_m2 = "area"\nown = {{ Brand = "IGA" }}'
    city = load(f'{POPULATION}income = "income"\n{stores}')
    assert city.population["income"].tolist() == [100, 200, 300]
    assert city.stores["floor_area_m2"].tolist() == [900, 500, 100]
    assert city.stores["own"].tolist() == [True, False, True]
    assert city.imputed == ("population.income", "stores.floor_area_m2")


def test_writing_keeps_every_label(load, tmp_path):
    keys = 'income = "income"\nunit = "homes"\ncredit = "Census"\ngenerated = ["count"]'
    city = load(f'credit = "Me"\n{POPULATION}{keys}\n[stores]\n{PLACES}')
    again = tl.load_city(tl.city.write_city(city, tmp_path / "copy"))
    assert again.imputed == ("population.income", "stores.floor_area_m2")
    assert (again.generated, again.credits) == (("population.count",), ("Me", "Census"))
    assert "3 rows, 60 homes" in tl.city.describe(again)
    assert "filled in\n  population.income, stores.floor_area_m2" in tl.city.describe(again)


@pytest.mark.parametrize("required", ['"must"', "[1]"])
def test_required_is_a_column_or_a_list_of_ids(load, required):
    city = load(f'[candidates]\n{PLACES}id = "id"\nrequired = {required}')
    assert city.candidates["required"].tolist() == [True, False, False]


def test_unlisted_classes_of_interest_weigh_one(load):
    city = load(f'[pois]\n{PLACES}class = "brand"\nweights = {{ iga = 0.5 }}')
    assert city.pois["weight"].tolist() == [0.5, 1, 0.5]


def test_labels_and_credits_travel_with_the_city(load):
    city = load(f'{POPULATION}generated = ["count"]\ncredit = "A census"\n')
    assert (city.generated, city.credits) == (("population.count",), ("A census",))
    assert "Generated, not real\n  population.count" in tl.city.describe(city)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (POPULATION.replace("count", "cuont"), "population.cuont.*Did you mean 'count'"),
        (POPULATION.replace("[population]", "[populaton]"), "Did you mean 'population'"),
        (POPULATION.replace("32618", '"metres"'), "not a CRS"),
        (POPULATION.replace("places", "Place"), "Did you mean 'places.csv'"),
        (POPULATION.replace("/", "\\"), "not valid TOML.*line 2.*/ between folders"),
        (POPULATION.replace("/places", "\\tracts"), r"backslash.*data\\tracts.csv.*/ between"),
        ('[land.maps]\n2001 = "maps\\before.tif"', "backslash.*/ between folders"),
        (f'[stores]\n{PLACES}own = {{ brand = "Aldi" }}', "no store has 'Aldi'.*'Metro'"),
        ("", "no layer"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(tl.InputError, match=message):
        load(text)


def test_every_problem_is_reported_at_once(load):
    text = POPULATION.replace('"people"', '"income"') + 'id = "x"\n[roads]\nfile = "roads.gpkg"\n'
    with pytest.raises(tl.InputError) as caught:
        load(text + f'[stores]\n{PLACES}floor_area_m2 = "brand"')
    assert len(caught.value.problems) == 4
    for part in ("repeated", "no value", "no file", "not a number"):
        assert part in str(caught.value)


def test_an_unknown_city_lists_the_samples():
    with pytest.raises(tl.InputError, match="montreal, san_francisco, toledo"):
        tl.load_city("atlantis")


def test_real_montreal(field_data):
    city = tl.load_city(field_data / "montreal")
    assert city.population["count"].sum() == 1_762_949
    assert (len(city.stores), city.stores["own"].sum(), len(city.pois)) == (311, 35, 7283)
    by_class = city.roads.groupby("class")["weight"].first()
    assert by_class[["autoroute", "avenue", "pont"]].tolist() == [0.9, 0.7, 0.6]


def test_writing_keeps_stores_dates(tmp_path):
    stores = tl.generate_city(area_km2=10, stores=2, rivals=0, land=False, log=False).stores
    dated = stores.assign(opened=["03/04/2020", None], closed=[None, "2021-05-06"])
    city = tl.make_city(stores={"data": dated, "day_first": True})
    assert str(city.stores["opened"][0]).startswith("2020-04-03")
    assert tl.load_city(tl.city.write_city(city, tmp_path)).stores.equals(city.stores)

"""Tables as people save them give the clean file's values, or a message that names the cause."""

import zipfile

import geopandas as gpd
import pandas as pd
import pytest

import townlab as tl

CLEAN = "id,x,y,people\n007,611000.5,5040000,4135\nÉ2,612000,5041000.25,831\n"
KEYS = {"id": "id", "x": "x", "y": "y", "count": "people", "crs": 32618}
EXPECTED = [("É2", 612000, 5041000.25, 831), ("007", 611000.5, 5040000, 4135)]


def records(city):
    people = city.population
    return list(
        zip(people["id"], people.geometry.x, people.geometry.y, people["count"], strict=True)
    )


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **keys):
        (tmp_path / "people.csv").write_bytes(content.encode(encoding))
        return tl.make_city(population={"file": tmp_path / "people.csv", **KEYS, **keys})

    return read


UNTIDY = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "title": "People, by tract\n\n" + CLEAN,
    "padded title": "people,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "header case": CLEAN.replace("id,x,y,people", " ID,X,Y,People "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("4135", "4135,").replace("831", "831,"),
    "quoted thousands": CLEAN.replace("4135", '"4,135"'),
    "spaced thousands": CLEAN.replace("4135", "4\u202f135"),
    "point thousands": "id;x;y;people\n007;611.000,5;5.040.000;4.135\nÉ2;612.000;5.041.000,25;831",
    "units row": CLEAN.replace("people", "people\n,m,m,persons"),
    "bracketed units": CLEAN.replace("people", "people\ncode,[m],(metres),-"),
    "rule of dashes": CLEAN.replace("people", "people\n--,-,-,------"),
    "total row": CLEAN + "Total,,,4966\n",
    "footnote": CLEAN + "Source: the 2021 census\n",
    "decomposed accent": CLEAN.replace("É", "E\u0301"),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_untidy_text_reads_like_the_clean_file(read, form):
    assert records(read(UNTIDY[form])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_that_windows_writes(read, encoding):
    assert records(read(CLEAN, encoding)) == EXPECTED


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "p.csv").write_bytes(CLEAN.replace("É2", "Łódź").encode("cp1250"))
    city = tl.make_city(population={"file": tmp_path / "p.csv", "encoding": "cp1250", **KEYS})
    assert set(city.population["id"]) == {"007", "Łódź"}


def test_what_is_left_out_is_reported(read):
    assert "footnotes in row 4" in read(UNTIDY["total row"]).notes[0]
    assert "units in row 2" in read(UNTIDY["units row"]).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("4135", "4.135"), r"'people', row 2 \('4.135'\).*thousands"),
        ("id;x;y;people\n1;611000;5040000;4,135\n", r"row 2 \('4,135'\).*decimal"),
        (CLEAN.replace("831", "8 people"), r"'people', row 3 \('8 people'\): not a number"),
        (CLEAN.replace("people", "people\n,m,m,thousands"), r"row 2 \('thousands'\)"),
        (CLEAN.replace("people", "people\nZ,unknown,unknown,n/a"), r"row 2 \('unknown'\)"),
        (CLEAN.replace("831", "-831"), r"row 3 .*negative"),
        (CLEAN.replace("831", ""), r"'people', row 3: there is no value"),
        (CLEAN.replace("É2", "007"), r"rows 2, 3 \('007'\): the id is repeated"),
        (CLEAN.replace("611000.5", "611000,5"), r"row 2 .*header has 4 columns"),
        (CLEAN.replace("people", "peopel"), r"no column 'people'.*Did you mean 'peopel'"),
        (CLEAN.replace("id,x", "people,x"), r"2 columns are called 'people'"),
        ("id,x,y,people\n", "no rows"),
        ("", "empty"),
        ("Title\n\n" + CLEAN.replace("\nÉ2", "\n\nÉ2").replace("831", "?"), "row 6"),
    ],
)
def test_bad_or_ambiguous_text_is_named(read, content, message):
    with pytest.raises(tl.InputError, match=rf"(?s)people\.csv \[population\].*{message}"):
        read(content)


@pytest.mark.parametrize(("mark", "count"), [(".", 4.135), (",", 4135)])
def test_decimal_settles_an_ambiguous_number(read, mark, count):
    city = read("id;x;y;people\n1;611000;5040000;4.135\n", decimal=mark)
    assert city.population["count"].tolist() == [count]


def test_ids_are_kept_as_written(read):
    ids = ["007", "7", "4620001.00", "4620001.0", "NA", "1e3", "a b"]
    lines = [f"{name},{611000 + at},5040000,1" for at, name in enumerate(ids)]
    assert set(read("\n".join(["id,x,y,people", *lines])).population["id"]) == set(ids)


@pytest.fixture
def table():
    return pd.DataFrame(EXPECTED, columns=["id", "x", "y", "people"])


def test_a_workbook_with_a_cover_sheet_a_title_and_numbers_as_text(tmp_path, table):
    with pd.ExcelWriter(tmp_path / "p.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"About": ["The census"]}).to_excel(book, sheet_name="Cover")
        table.assign(people=[831, "4135"]).to_excel(book, sheet_name="Data", startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "People by tract"
    assert records(tl.make_city(population={"file": tmp_path / "p.XLSX", **KEYS})) == EXPECTED


def test_two_sheets_that_fit_need_a_choice(tmp_path, table):
    with pd.ExcelWriter(tmp_path / "p.xlsx") as book:
        table.assign(people=1).to_excel(book, sheet_name="2016")
        table.to_excel(book, sheet_name="2021")
    keys = {"file": tmp_path / "p.xlsx", **KEYS}
    with pytest.raises(tl.InputError, match=r"'2016', '2021'.*layer"):
        tl.make_city(population=keys)
    assert records(tl.make_city(population=keys | {"layer": 2021})) == EXPECTED


@pytest.fixture
def points(table):
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.x, table.y), crs=32618)


def test_a_zipped_folder_from_a_mac(tmp_path, points):
    points.to_file(tmp_path / "tracts.shp")
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        for part in tmp_path.glob("tracts.*"):
            archive.write(part, f"my data/{part.name}")
        archive.writestr("__MACOSX/my data/._tracts.shp", "junk")
    city = tl.make_city(population={"file": tmp_path / "p.zip", "id": "id", "count": "people"})
    assert records(city) == EXPECTED


def test_a_geopackage_with_two_layers_needs_a_choice(tmp_path, points):
    points.assign(people=1).to_file(tmp_path / "p.gpkg", layer="old")
    points.to_file(tmp_path / "p.gpkg", layer="new")
    keys = {"file": tmp_path / "p.gpkg", "id": "id", "count": "people"}
    with pytest.raises(tl.InputError, match="'old', 'new'"):
        tl.make_city(population=keys)
    assert records(tl.make_city(population=keys | {"layer": "new"})) == EXPECTED


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "gpkg", "geojson", "zip", "shp", "tif"])
def test_a_broken_file_gets_a_message(tmp_path, ending):
    (tmp_path / f"p.{ending}").write_bytes(b"not what it claims to be")
    with pytest.raises(tl.InputError, match=rf"p\.{ending} \[population\].*read"):
        tl.make_city(population={"file": tmp_path / f"p.{ending}", **KEYS})

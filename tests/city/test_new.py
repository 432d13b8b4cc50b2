"""`townlab new`: drafts from a folder, and from a stand-in for OpenStreetMap on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote_plus

import geopandas as gpd
import numpy as np
import osmnx
import pandas as pd
import pytest
import shapely
from pyproj import CRS

import townlab as tl
from townlab.city import Grid, Raster, new_city
from townlab.city.geotiff import write_geotiff


def test_a_draft_of_plain_files_loads_as_it_is(tmp_path):
    (tmp_path / "Census 2021.csv").write_text(
        "Census of 2021\nGEOID;Longitude;Latitude;Population\n01;-73,57;45,5;120\n02;-73,56;45,5;80"
    )
    (tmp_path / "stores.csv").write_text('store_id,lon,lat,"odd\nname"\nA,-73.565,45.51,x\n')
    (tmp_path / "mystery.csv").write_text("a,b\n1,2\n")
    (tmp_path / "broken.xlsx").write_text("?")
    assert "population, stores" in new_city(tmp_path)
    city = tl.load_city(tmp_path)
    assert city.population[["id", "count"]].to_numpy().tolist() == [["01", 120], ["02", 80]]
    assert city.stores["id"].tolist() == ["A"]
    draft = (tmp_path / "city.toml").read_text()
    assert "# - mystery.csv (columns: a, b)" in draft
    assert "# - broken.xlsx" in draft
    with pytest.raises(tl.InputError, match=r"already holds 'city\.toml'"):
        new_city(tmp_path)


def test_a_draft_leaves_land_classes_to_the_user(tmp_path):
    raster = Raster(np.eye(4, dtype=np.uint8), Grid(CRS(32618), 610_000, 5_041_000, 50, 50, (4, 4)))
    for name in ("landuse_2000", "landuse_2010", "pop_low_2000", "pop_high_2000", "slope"):
        write_geotiff(raster, tmp_path / f"{name}.tif")
    assert "marked TO DO (2)" in new_city(tmp_path)
    with pytest.raises(tl.InputError, match="residential is missing"):
        tl.load_city(tmp_path)
    draft = tmp_path / "city.toml"
    assert "0 (12 cells), 1 (4 cells)" in draft.read_text()
    draft.write_text(draft.read_text().replace("[land]", "[land]\nresidential=1\nconvertible=0"))
    land = tl.load_city(tmp_path).land
    assert (land.years, list(land.drivers)) == ([2000, 2010], ["slope"])
    assert set(land.population[2000]) == {"low", "high"}


def test_a_draft_takes_the_latest_people_raster_and_joins_dates_to_times(tmp_path):
    grid = Grid(CRS(32618), 610_000, 5_041_000, 50, 50, (4, 4))
    for year, people in ((2010, 1.0), (2020, 2.0)):
        write_geotiff(Raster(np.full(grid.shape, people), grid), tmp_path / f"pop_{year}.tif")
    for name in ("stores", "customers"):
        (tmp_path / f"{name}.csv").write_text("id,lon,lat\n1,-73.59,45.513\n")
    (tmp_path / "sales.csv").write_text("card,shop,Sale date,Time,total\n1,1,14/03/2020,17:30,9\n")
    new_city(tmp_path)
    city = tl.load_city(tmp_path)
    assert city.population["count"].sum() == 32
    assert str(city.transactions["time"][0]) == "2020-03-14 17:30:00"
    assert "# - pop_2010.tif (no land map" in (tmp_path / "city.toml").read_text()


def test_a_draft_sees_past_decimal_commas_and_cover_sheets(tmp_path):
    (tmp_path / "members.csv").write_text("lon;lat\n-73,57;45,5\n-73,56;45,5\n")
    with pd.ExcelWriter(tmp_path / "stores.xlsx") as book:
        pd.DataFrame({"Read me": ["Our shops"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"id": ["A"], "lon": -73.5, "lat": 45.5}).to_excel(book, index=False)
        pd.DataFrame().to_excel(book, sheet_name="Sheet2")
    new_city(tmp_path)
    city = tl.load_city(tmp_path)
    assert (len(city.customers), city.stores["id"].tolist()) == (2, ["A"])


RING = [[-73.6, 45.5], [-73.5, 45.5], [-73.5, 45.6], [-73.6, 45.6], [-73.6, 45.5]]
TOWN = {
    "display_name": "Town",
    "importance": 0.5,
    "boundingbox": ["45.5", "45.6", "-73.6", "-73.5"],
    "lat": "45.55",
    "lon": "-73.55",
    "geojson": {"type": "Polygon", "coordinates": [RING]},
}


def node(number, **tags):
    return {"type": "node", "id": number, "lat": 45.53, "lon": -73.59 + number / 1000, "tags": tags}


@pytest.fixture
def replies(monkeypatch):
    """What the server answers to a request that holds each word. A number is an HTTP status."""
    way = {"type": "way", "id": 9, "nodes": [1, 2], "tags": {"highway": "primary"}}
    replies = {
        "/search": [TOWN],
        "supermarket": {"elements": [node(3, shop="supermarket", brand="A", phone="555")]},
        "highway": {"elements": [node(1), node(2), way]},
        "amenity": {"elements": [node(4, amenity="school")]},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            reply = next(
                replies[word] for word in replies if word in self.path + unquote_plus(body)
            )
            self.send_response(reply if isinstance(reply, int) else 200)
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("nominatim_url", "overpass_url"):
            monkeypatch.setattr(osmnx.settings, name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(osmnx.settings, "overpass_rate_limit", False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        monkeypatch.setattr(socket, "getaddrinfo", socket.getaddrinfo)  # OSMnx swaps it for good
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield replies
        server.shutdown()


def test_openstreetmap_gives_four_credited_layers(replies, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "must add a [population]" in new_city("town", osm="Town")
    city = tl.load_city("town")
    assert city.stores["id"].tolist() == ["node/3"]
    assert city.roads[["class", "weight"]].to_numpy().tolist() == [["primary", 0.8]]
    assert city.pois["class"].tolist() == ["school"]
    assert city.credits == ("© OpenStreetMap contributors (ODbL)",)
    assert "phone" not in (tmp_path / "town" / "city.toml").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["town"]


def test_real_replies_for_montreal(replies, tmp_path, field_data):
    replies["/search"] = (field_data / "osm_replies/nominatim_montreal.json").read_bytes()
    replies["supermarket"] = (field_data / "osm_replies/overpass_supermarkets.json").read_bytes()
    new_city(tmp_path, osm="Montreal")
    # The reply lists the island's 311 supermarkets; the place found is the city, which has 298.
    island = gpd.read_file(field_data / "montreal/supermarkets.geojson")
    outline = shapely.geometry.shape(json.loads(replies["/search"])[0]["geojson"])
    inside = set(island["osm_id"][island.intersects(outline)])
    assert set(tl.load_city(tmp_path).stores["id"]) == inside
    assert len(inside) == 298


def test_a_place_with_no_supermarkets(replies, tmp_path):
    replies["supermarket"] = {"elements": []}
    assert "has no stores there" in new_city(tmp_path, osm="Town")
    assert tl.load_city(tmp_path).layers == ["roads", "pois"]


@pytest.mark.parametrize(
    ("word", "reply", "message"),
    [
        ("/search", [], "no outline for 'Town'"),
        ("/search", [TOWN | {"geojson": {"type": "Point", "coordinates": RING[0]}}], "no outline"),
        ("/search", 429, "too busy"),
        ("/search", b"<html>Sign in to this network</html>", "could not be reached"),
        ("highway", 429, "too busy"),
        ("highway", 500, "could not be reached"),
        ("highway", b"<html>", "could not be reached"),
        ("amenity", {"elements": [], "remark": "runtime error: Query timed out"}, "too busy"),
    ],
)
def test_a_failed_download_writes_nothing(replies, tmp_path, word, reply, message):
    replies[word] = reply
    with pytest.raises(tl.InputError, match=message):
        new_city(tmp_path, osm="Town")
    assert not list(tmp_path.iterdir())


def test_no_network(replies, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(osmnx.settings, "nominatim_url", address)
        with pytest.raises(tl.InputError, match="Check the network"):
            new_city(tmp_path, osm="Town")


@pytest.mark.parametrize("name", ["export (3).csv", "sites.csv", "sales.csv", "数据.csv"])
def test_a_lone_table_of_people_may_have_any_name(tmp_path, name):
    (tmp_path / name).write_text("latitude,longitude,population\n45.5,-73.57,120\n45.5,-73.56,80")
    new_city(tmp_path)
    assert tl.load_city(tmp_path).population["count"].tolist() == [120, 80]


def test_a_draft_reads_minutes_and_an_unnamed_population(tmp_path):
    (tmp_path / "data.csv").write_text("id,lat,lon,population\n1,45.5,-73.57,120\n")
    (tmp_path / "sites.csv").write_text("id,lat,lon,point\nA,45.5,-73.56,POINT (-73.56 45.5)\n")
    (tmp_path / "times.csv").write_text("from_id,to_id,minutes\n1,A,4\n")
    new_city(tmp_path)
    assert tl.load_city(tmp_path).distances["minutes"].tolist() == [4]


@pytest.mark.parametrize("stem", ["", "nlcd_"])
@pytest.mark.parametrize(("later", "is_clear"), [([7, 7, 7, 3, 9], True), ([7, 7, 3, 9, 9], False)])
def test_rasters_named_by_their_years(tmp_path, stem, later, is_clear):
    grid = Grid(CRS(32618), 610_000, 5_041_000, 50, 50, (1, 5))
    for year, row in {2001: [7, 2, 3, 3, 9], 2011: later}.items():
        write_geotiff(Raster(np.array([row], np.uint8), grid), tmp_path / f"{stem}{year}.tif")
    assert ("Class 7 is taken as residential" in new_city(tmp_path)) == is_clear
    if is_clear:
        land = tl.load_city(tmp_path).land
        assert (land.years, land.residential, land.convertible) == ([2001, 2011], (7,), (2, 3))
    else:  # two classes grow
        with pytest.raises(tl.InputError, match="residential is missing"):
            tl.load_city(tmp_path)

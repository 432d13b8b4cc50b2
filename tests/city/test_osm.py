"""`townlab new --osm`, against a stand-in for OpenStreetMap on loopback."""

import itertools
import json
import socket
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote_plus

import geopandas as gpd
import osmnx
import pytest
import shapely

import townlab as tl
from townlab.city import new_city

RING = [[-73.6, 45.5], [-73.5, 45.5], [-73.5, 45.6], [-73.6, 45.6], [-73.6, 45.5]]
TOWN = {
    "display_name": "Town",
    "importance": 0.5,
    "boundingbox": ["45.5", "45.6", "-73.6", "-73.5"],
    "lat": "45.55",
    "lon": "-73.55",
    "geojson": {"type": "Polygon", "coordinates": [RING]},
    "class": "boundary",
    "type": "administrative",
}
HOTEL = TOWN | {"display_name": "Hotel Town", "class": "tourism", "type": "hotel", "importance": 1}
POINT = TOWN | {"class": "place", "geojson": {"type": "Point", "coordinates": RING[0]}}


def node(number, **tags):
    return {"type": "node", "id": number, "lat": 45.53, "lon": -73.59 + number / 1000, "tags": tags}


@pytest.fixture
def heard():
    """The word and the User-Agent of each request."""
    return []


@pytest.fixture
def replies(monkeypatch, heard):
    """What the server answers to a request that holds each word.

    A number is an HTTP status, and an iterator gives one answer after another.
    """
    way = {"type": "way", "id": 9, "nodes": [1, 2], "tags": {"highway": "primary"}}
    replies = {
        "/search": [TOWN],
        "/status": b"\n\n\n\n2 slots available now.",
        "supermarket": {"elements": [node(3, shop="supermarket", brand="A", phone="555")]},
        "highway": {"elements": [node(1), node(2), way]},
        "amenity": {"elements": [node(4, amenity="school")]},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            word = next(word for word in replies if word in self.path + unquote_plus(body))
            heard.append((word, self.headers["User-Agent"]))
            reply = next(replies[word]) if isinstance(replies[word], Iterator) else replies[word]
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


def test_streets_can_be_walked_and_driven(replies, tmp_path):
    """Nodes 1 and 2 are 78 m apart. The one-way street between them has a way round by node 7."""
    ways = [
        ([1, 2], {"highway": "residential", "oneway": "-1", "name": "Short Street"}),
        ([1, 7, 2], {"highway": "tertiary", "junction": "roundabout"}),
        ([1, 2], {"highway": "service", "access": "private"}),
    ]
    replies["highway"] = {"elements": [node(1), node(2), node(7) | {"lat": 45.531}]}
    for number, (nodes, tags) in enumerate(ways):
        replies["highway"]["elements"] += [
            {"type": "way", "id": number, "nodes": nodes, "tags": tags}
        ]
    assert "--streets" in new_city(tmp_path / "main", osm="Town")
    assert tl.load_city(tmp_path / "main").roads["class"].tolist() == ["tertiary"]
    new_city(tmp_path / "all", osm="Town", streets=True)
    city = tl.load_city(tmp_path / "all")
    ends = shapely.get_coordinates(city.roads.query("name == 'Short Street'").geometry)
    walk, drive = (tl.spatial.Travel.of(city, way).metres(ends, ends) for way in ("walk", "drive"))
    assert (walk[1, 0], drive[0, 1], drive[1, 0]) == pytest.approx((78, 78, 888), abs=3)
    with pytest.raises(tl.InputError, match="add --osm"):
        new_city(tmp_path, streets=True)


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


def test_every_request_names_townlab_and_osmnx_is_left_as_it_was(replies, heard, tmp_path):
    before = dict(vars(osmnx.settings))
    new_city(tmp_path, osm="Town")
    assert {word for word, agent in heard if agent.startswith("townlab/")} == set(replies)
    assert len({agent for _, agent in heard}) == 1
    assert vars(osmnx.settings) == before


def test_the_town_is_taken_before_a_better_known_hotel(replies, tmp_path):
    replies["/search"] = [HOTEL, TOWN | {"display_name": "Hamlet", "importance": 0.1}, TOWN]
    assert "Found Town." in new_city(tmp_path, osm="Town")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ([], "no outline for 'Town'"),
        ([POINT], "no outline"),
        ([POINT, HOTEL], r"no outline.*only 'Hotel Town \(hotel\)'"),
        ([TOWN | {"class": "place", "type": "house"}], "no outline"),
        ([TOWN | {"type": "national_park"}], "no outline"),
        (429, "too busy"),
        (403, r"refused the request \(HTTP 403"),
        (b"<html>Sign in to this network</html>", "asks you to sign in"),
    ],
)
def test_without_an_outline_nothing_is_written(replies, tmp_path, reply, message):
    replies["/search"] = reply
    with pytest.raises(tl.InputError, match=message):
        new_city(tmp_path, osm="Town")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (429, "too busy"),
        (406, "refused"),
        (500, "server failed"),
        (b"<html>", "not its data"),
        ({"elements": [], "remark": "runtime error: Query timed out"}, "too busy"),
    ],
)
def test_finished_layers_are_kept_and_not_asked_for_again(replies, heard, tmp_path, reply, message):
    roads, replies["highway"] = replies["highway"], reply
    with pytest.raises(tl.InputError, match=f"Not downloaded: roads, pois.*{message}"):
        new_city(tmp_path, osm="Town")
    assert tl.load_city(tmp_path).layers == ["stores"]
    replies["highway"] = roads
    new_city(tmp_path, osm="Town", overwrite=True)
    assert tl.load_city(tmp_path).layers == ["stores", "roads", "pois"]
    assert [word for word, _ in heard].count("supermarket") == 1
    assert not (tmp_path / ".townlab-osm").exists()


def test_only_busy_replies_in_a_row_count(replies, heard, tmp_path, monkeypatch):
    monkeypatch.setattr(osmnx.settings, "max_query_area_size", 50e6)  # several requests a layer
    for word in ("/search", "supermarket", "highway", "amenity"):
        replies[word] = itertools.cycle([429, 504, replies[word]])
    new_city(tmp_path, osm="Town")
    assert tl.load_city(tmp_path).layers == ["stores", "roads", "pois"]
    assert [word for word, _ in heard].count("highway") > 3


def test_no_network(replies, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(osmnx.settings, "nominatim_url", address)
        with pytest.raises(tl.InputError, match="Check the network"):
            new_city(tmp_path, osm="Town")

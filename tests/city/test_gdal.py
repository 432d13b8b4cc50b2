"""The formats that GDAL reads, land use as polygons, and files that point at a server."""

import json
import os
import shutil
import socket
import threading
from contextlib import suppress

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine

import townlab as tl

CLASSES = np.array([[1, 2, 2], [1, 1, 2]], np.uint8)
LAND = {"residential": 1, "convertible": 2}
STORES = gpd.GeoDataFrame(
    {"Name": ["A", "B"]}, geometry=shapely.points([(-75, 45.1), (-75, 45.11)]), crs=4326
)


def write_raster(path, driver):
    place = {"crs": "EPSG:32618", "transform": Affine(100, 0, 500_000, 0, -100, 5_000_000)}
    with rasterio.open(path, "w", driver, 3, 2, 1, dtype="uint8", **place) as file:
        file.write(CLASSES, 1)
    return path


@pytest.mark.parametrize(
    ("driver", "ending"),
    [("AAIGrid", "asc"), ("AAIGrid", "txt"), ("HFA", "img"), ("RST", "rst"), ("ENVI", "dat")],
)
def test_rasters(tmp_path, driver, ending):
    path = write_raster(tmp_path / f"map.{ending}", driver)
    city = tl.make_city(population=path, land={"maps": {2000: path}, **LAND})
    assert city.land.maps[2000].tolist() == CLASSES.tolist()
    assert city.land.grid.bounds == (500_000, 4_999_800, 500_300, 5_000_000)
    assert city.population["count"].sum() == 9


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("driver", "ending"),
    [
        *[("KML", "kml"), ("GML", "gml"), ("MapInfo File", "tab"), ("MapInfo File", "mif")],
        *[("OpenFileGDB", "gdb"), ("GeoJSONSeq", "geojsonl")],
    ],
)
def test_shapes(tmp_path, driver, ending, is_zipped):
    (folder := tmp_path / "data").mkdir()
    STORES.to_file(path := folder / f"stores.{ending}", driver=driver)
    if is_zipped:
        path = shutil.make_archive(tmp_path / "all", "zip", folder)
    stores = tl.make_city(stores={"file": path, "id": "Name"}).stores
    assert stores["id"].tolist() == ["A", "B"]
    assert stores.distance(STORES.to_crs(stores.crs)).max() < 0.2


def test_reading_gml_leaves_no_file_behind(tmp_path):
    STORES.to_file(tmp_path / "stores.gml")
    (tmp_path / "stores.xsd").unlink()
    assert len(tl.make_city(stores=tmp_path / "stores.gml").stores) == 2
    assert [file.name for file in tmp_path.iterdir()] == ["stores.gml"]


@pytest.fixture
def server(monkeypatch):
    """The address of a listener on loopback, and the list of connections made to it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    calls = []

    def listen():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    calls.append(connection.recv(200))
                    connection.sendall(b"HTTP/1.0 404 Not Found\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=listen, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", calls


RASTER_VRT = (
    '<VRTDataset rasterXSize="3" rasterYSize="2"><Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI>'
    '</Metadata><VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>{}/a.tif'
    "</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
)
REFERRING = {
    "a.vrt": RASTER_VRT,
    "a.tif": RASTER_VRT,
    "a.geojson": '<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{}/a.json'
    "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
    "wfs.xml": "<OGRWFSDataSource><URL>{}/wfs</URL></OGRWFSDataSource>",
    "wmts.xml": "<GDAL_WMTS><GetCapabilitiesUrl>{}/wmts</GetCapabilitiesUrl></GDAL_WMTS>",
}


@pytest.mark.parametrize("name", REFERRING)
def test_a_file_that_only_refers_to_a_server_is_refused(tmp_path, server, name):
    address, calls = server
    (path := tmp_path / name).write_text(REFERRING[name].format(address))
    for tables in ({"population": path}, {"land": {"maps": {2000: path}, **LAND}}):
        with pytest.raises(tl.InputError, match="refers to other files or to a web service"):
            tl.make_city(**tables)
    assert calls == []


def test_addresses_inside_ordinary_files_are_not_followed(tmp_path, server):
    address, calls = server
    link = {"crs": {"type": "link", "properties": {"href": f"{address}/crs", "type": "ogcwkt"}}}
    (tmp_path / "a.geojson").write_text(json.dumps(json.loads(STORES.to_json()) | link))
    STORES.to_file(tmp_path / "a.gml")
    (tmp_path / "a.xsd").unlink()
    schema = f"{address}/wfs?SERVICE=WFS&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=a"
    (tmp_path / "a.gml").write_text((tmp_path / "a.gml").read_text().replace("a.xsd", schema))
    STORES.to_file(tmp_path / "a.kml", driver="KML")
    link = f"<NetworkLink><Link><href>{address}/b.kml</href></Link></NetworkLink></Folder>"
    (tmp_path / "a.kml").write_text((tmp_path / "a.kml").read_text().replace("</Folder>", link))
    for name in ("a.geojson", "a.gml", "a.kml"):
        assert len(tl.make_city(stores=tmp_path / name).stores) == 2
    for prefix in ("", "/vsicurl/"):
        (tmp_path / "a.tif.msk").write_text(RASTER_VRT.format(prefix + address))
        with suppress(tl.InputError):
            tl.make_city(
                population=write_raster(tmp_path / "b.tif", "GTiff").replace(tmp_path / "a.tif")
            )
    assert calls == []

    # Outside townlab, GDAL is as it was, and does follow the link.
    assert os.environ["no_proxy"] == "127.0.0.1"
    pyogrio.read_info(tmp_path / "a.geojson")
    assert calls


def uses(*parts):
    """Strips 200 m tall, each as its class and its western and eastern edges."""
    boxes = [shapely.box(500_000 + a, 5_000_000, 500_000 + b, 5_000_200) for _, a, b in parts]
    return gpd.GeoDataFrame({"use": [part[0] for part in parts]}, geometry=boxes, crs=32618)


NAMED = {"class": "use", "cell_m": 100, "residential": "Homes", "convertible": ["Farm", "Wood"]}


def test_polygons_with_named_classes(tmp_path):
    before = uses(("Homes", 0, 100), ("Farm", 100, 400), ("Lake", 500, 600))
    after = uses(("HOMES", 0, 260), ("Farm", 0, 400), (None, 400, 500), ("Lake", 500, 600))
    after = {"data": after.rename(columns={"use": "kind"}).to_crs(4326), "class": "kind"}
    city = tl.make_city(land={"maps": {2000: before, 2010: after}, **NAMED})
    assert city.land.maps[2000].tolist() == [[1, 2, 2, 2, -1, 4]] * 2
    assert city.land.maps[2010].tolist() == [[1, 1, 1, 2, -1, 4]] * 2
    notes = "\n".join(city.notes)
    for note in ("4 is 'Lake'", "no map has the class 'Wood'", "overlap in 6", "1 polygons that"):
        assert note in notes
    again = tl.load_city(tl.city.write_city(city, tmp_path)).land
    assert (again.is_residential(2010) == city.land.is_residential(2010)).all()


def test_polygons_with_numbered_classes_mix_with_rasters(tmp_path):
    later = uses(("1", 0, 300)).translate(0, -200).to_frame("geometry").assign(use="1")
    maps = {2000: write_raster(tmp_path / "a.tif", "GTiff"), 2010: later}
    assert (tl.make_city(land={"maps": maps, "class": "use", **LAND}).land.maps[2010] == 1).all()
    with pytest.raises(tl.InputError, match="a raster's classes are numbers"):
        tl.make_city(land={"maps": maps, **NAMED})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"class": None}, "For polygons, add class"),
        ({"cell_m": None}, "cell_m = 100"),
        ({"residential": "Houses"}, r"residential class \('Houses'\). It has 'Farm', 'Homes'"),
        (LAND, "its classes have names"),
        ({"convertible": "homes"}, "'Homes' is both"),
    ],
)
def test_faulty_polygons_are_named(keys, message):
    with pytest.raises(tl.InputError, match=message):
        tl.make_city(
            land={"maps": {2000: uses(("Homes", 0, 100), ("Farm", 100, 400))}} | NAMED | keys
        )

"""Read users' files into checked layers. `townlab.city.load` calls these steps in order.

1. Find the files:
    city_toml.py   a city.toml; spec.py and land_spec.py have the keys of its tables
    sources.py     the file behind each of its tables; packing.py unpacks it
    gdal.py        what keeps GDAL to local files
2. Find the table in each file:
    tables.py      one reader, which calls delimited.py for text and formats.py for the rest
    layout.py      header rows, rows of units, totals and footnotes
    wkt.py         shapes that are written as text
3. Convert and check the values:
    schemas.py     the type and rules of each column
    values.py      ids, numbers and flags; times.py for dates and times
    marks.py       marks for missing, suppressed and top-coded values
    joining.py     a table that is joined to shapes; ids.py matches their ids
4. Put them on one map:
    features.py    points, lines and polygons
    rasters.py     raster files and arrays
    projection.py  the choice of CRS, and the check that all layers are in one place
5. Apply each layer's own rules:
    layers.py      population, stores, roads and the other vector layers
    land.py        land maps, residents and drivers; polygons.py for maps of polygons
    roads.py       speeds and one-way streets
    links.py       purchases, promotions and distances, which refer to other layers by id
    unlocated.py   a log's customers and stores that have no coordinates
    outline.py     a boundary for a city that gives none

findings.py collects problems and notes. text.py and words.py decode text and compare names.
"""

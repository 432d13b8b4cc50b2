"""Reading, checking, projecting and gridding a city.

What a city is:
    city.py         `City`: checked layers that share one CRS in metres
    grid.py         `Grid` and `Raster`
    land.py         `Land`: land use, residents and drivers by year
    periods.py      the days on which the log was recorded, and each store was open
    income.py       residents in thirds by income
    individuals.py  pooling homes, so that no output shows one

Where it comes from:
    load.py         `load_city` and `make_city`, with the readers in reading/
    generator/      `generate_city`: an invented city from a seed
    drafting.py     `new_city`: a draft city.toml, with guessing/ and osm.py

What is made of it:
    description.py  the text of `townlab check`
    drawing.py      its figure
    write.py        `write_city`, with geopackage.py and geotiff.py
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

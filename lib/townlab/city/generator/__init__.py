"""Seeded cities of any size, whose ground truth is known.

generate.py calls the others in this order:
    limits.py     the sizes that are accepted
    terrain.py    outline, water, hills and parks
    layout.py     centres, corridors, density and income
    transport.py  roads and stations
    streets.py    junctions and bridges, which make the roads one network
    places.py     residents, stores, points of interest and candidate sites
    history.py    land use and residents by year, with the preferences in drivers.py
    log.py        a purchase log, with homes from customers.py and habits from habits.py

sampling.py has the random surfaces and points that they share.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

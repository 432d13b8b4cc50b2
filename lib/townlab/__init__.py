"""Teach and analyse how learning agents shape a city.

    import townlab as tl

    city = tl.load_city("montreal")
    tl.siting.run(city, stores=20).plot()

Names load on first use, so importing is instant. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

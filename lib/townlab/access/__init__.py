"""Who can reach a store today, and who could with a plan. Everyone's stores count.

    result = tl.access.run(city, travel="walk", minutes=15)

settings.py   what can be set
measures.py   the nearest store, stores within reach, and floating catchments (2SFCA)
stores.py     the stores of today and of the plan
zones.py      the residents, and their measures by zone and by income
running.py    `run`
result.py     `AccessResult`, with its figures in drawing.py and their phrases in words.py
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

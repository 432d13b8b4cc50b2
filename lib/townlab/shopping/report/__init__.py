"""What a run returns.

result.py     `ShoppingResult`
outcome.py    the measures, tables and notes that fill it
sentences.py  the question, the answer and the caveat
charts.py     reward, baselines, stores' strategies and habits
maps.py       which store leads where, and by how much
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["charts", "maps"])

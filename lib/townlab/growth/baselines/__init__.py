"""Simple rules that pick as many cells as the agents do, for comparison.

ranking.py has each rule's score for every cell, and `top_cells`, which takes the highest.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Fit Huff's model to the best evidence that a city has: a log, store totals, or none.

evidence.py     `calibrate`, which picks the evidence
market.py       residents, stores, and the sales that Huff's model expects
priors.py       what is assumed before any data
totals.py       store totals as observations, and the error with each store left out
log.py          a purchase log as observations
posterior.py    the Bayesian fit, which is the same for all observations
result.py       `Calibration`
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

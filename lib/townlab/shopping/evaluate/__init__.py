"""Measuring a run, and the simpler rules that it is compared with.

history.py    what a run records at each step
scoring.py    reward against the optimum, and habits against the log (the paper's Table 2)
optimum.py    the highest reward that a customer can earn
baselines.py  nearest store, Huff's model, behaviour cloning and random pricing
held_out.py   the simulated policy's predictions of the held-out trips
predictors.py the simple predictions beside them, and XGBoost's
estimates.py  the estimated reward's coefficients, and what it assumed
huff.py       fitting Huff's model
hexagons.py   which store leads where (the paper's Figures 2 and 3, and Table 3)
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["baselines", "hexagons"])

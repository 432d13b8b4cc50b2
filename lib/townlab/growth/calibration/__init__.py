"""The probability that each cell is really built on, and how good that probability is.

probability.py  a run's map, over the demands that may occur; extensions/odds.py has the formula
reliability.py  Brier skill, the reliability diagram and the total operating characteristic
"""

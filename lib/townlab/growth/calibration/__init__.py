"""The probability that each cell is really built on, and how good that probability is.

probability.py  from log-odds and an uncertain demand to the map
reliability.py  Brier skill, the reliability diagram and the total operating characteristic
"""

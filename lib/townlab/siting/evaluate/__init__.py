"""How good a plan is.

scoring.py     the one scorer of every method's plan
plan.py        a scored plan, with its bound if one was proved
baselines.py   the plans that a result is compared with
access.py      who is served by which store, and distances by income
training.py    a learner's history and snapshots
"""

"""Named scenarios: one fit on the past, and the same seeds for each.

reading.py     `with_scenarios` reads a file of them into the city's land
comparing.py   `compare` runs them all
accounts.py    hectares, people and land lost in each, and their differences from the baseline

`extensions/plan.py` applies a scenario in a run.
"""

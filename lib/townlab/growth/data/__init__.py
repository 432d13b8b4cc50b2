"""What is measured on a city's land maps.

cells.py     windows, distances and neighbours on a grid
land.py      one year's drivers, people and income groups
demand.py    the years of a run, and how much growth it has to place
training.py  the targets and features that the trees are trained on
"""

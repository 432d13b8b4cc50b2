"""What is measured on a city's land maps.

cells.py    windows, distances and neighbours on a grid
land.py     one year's drivers, people and income groups
targets.py  the densities that the preference trees are trained to predict
demand.py   the years of a run, and how much growth it has to place
past.py     the period before the start year, and the features that describe growth in it
"""

"""What townlab adds to the paper. docs/growth.md gives the reason for each addition.

rules.py        picks a round's newcomers, offers and developers from the settings
offers.py       developers offer fewer cells, so that thin demand does not deadlock
patches.py      they build as many patches as before, some outlying; _kernels.py keeps count
cell_demand.py  a demand in cells, in place of a number of people
utility.py      a utility with a calibrated temperature
blend.py        the default utility, which also learns from past growth
hindcast.py     the weights of its parts, by how well each predicted the period before
odds.py         from its log-odds and a demand to the probability that each cell converts
own_rules.py    a user's function as the utility or as the developers' rule
absorption.py   vacancy and density as measured in the last period
room.py         the capacity that follows, and the cells that a demand needs
levers.py       protected areas, new stations and the newcomers' incomes
plan.py         a scenario's changes in one year
"""

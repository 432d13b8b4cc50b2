"""The methods that do not learn. Each takes a problem and returns its picks.

greedy.py      greedy, randomised greedy and random plans
annealing.py   simulated annealing over swaps
exact.py       the integer programme for HiGHS, and a Lagrangian bound
auto.py        `auto` and `exact`, which combine those three
evolution.py   a genetic algorithm and particle swarm
custom.py      a user's function
covering.py    a coverage problem as the arrays that annealing and HiGHS work on
methods.py     which problems each method accepts
timer.py       time limits, and reports of progress

For the other objectives, and for budgets, capacities and closing:

measured.py    their `auto` and `exact`, and the step from groups of demand to its points
branching.py   interchange, a Lagrangian bound, and branch and bound, on a table
centre.py      the longest trip, by set covering
capacity.py    sites and assignment together
closing.py     our stores as sites that a plan may keep
rules.py       the constraints, as arrays and as rows for HiGHS
"""

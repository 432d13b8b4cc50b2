"""What a plan is judged by: the C in the first term of equation 11.

protocols.py   what the environment, the solvers and the scorer ask of an objective
coverage.py    the share of demand within the radius of a store, which is the paper's
custom.py      a user's function of a plan
choice.py      the one that the settings select

sales.py       what new stores win from rivals (maximum capture)
distance.py    the mean trip (p-median)
worst.py       the longest trip (p-centre)
reach.py       coverage in the same form, for budgets and closing
capacitated.py coverage or distance where stores fill up; assignment.py sends people to them

measured.py    the base of those five: a unit, and what to report
tabled.py      an objective as a table of sites × points or groups
trials.py      a tracker that tries whole plans
programme.py   the call to HiGHS
"""

"""What a plan is judged by: the C in the first term of equation 11.

protocols.py   what the environment, the solvers and the scorer ask of an objective
coverage.py    the share of demand within the radius of a store, which is the paper's
custom.py      a user's function of a plan
"""

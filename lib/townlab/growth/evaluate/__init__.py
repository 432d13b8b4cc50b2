"""How well a run predicts the real map.

scoring.py     the figure of merit, equation 15 and other measures of one predicted map
baselines.py   the agents and the baselines scored alike, for a result and for the app
comparison.py  which method wins, in numbers and in words
"""

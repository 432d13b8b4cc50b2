"""How well a run predicts the real map.

scoring.py     the figure of merit, equation 15 and other measures of one predicted map
comparison.py  the agents beside the rules in `growth.baselines`, for a result and for the app
"""

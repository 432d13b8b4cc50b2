"""What a run keeps and shows.

record.py           snapshots, and the log of passes and rounds
outcome.py          a run's summary, tables and rasters
forecast.py         those on hectares, patches and probability
notes.py            what the run assumed and left out
contents.py         views of what a result holds
sentences.py        its question, answer and caveat
result.py           `GrowthResult`, which adds the figures
charts.py           its charts of the agents
forecast_charts.py  those of probability, patches and scenarios
maps.py             its maps
layout.py           the margins and titles of all these
"""

"""What a run keeps and shows.

record.py    snapshots, and the log of passes and rounds
outcome.py   a run's summary, tables and rasters
notes.py     what the run assumed and left out
contents.py  views of what a result holds
result.py    `GrowthResult`, which adds the figures
charts.py    its charts
maps.py      its maps
layout.py    the margins and titles of both
"""
